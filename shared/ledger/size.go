package ledger

import (
	"encoding/json"
	"slices"
)

const (
	// maxBytes leaves some of a ConfigMap's 1 MiB for the rest of the ledger, and for revoked keys that it lacked.
	maxBytes = 1_000_000
	// entryOverhead is an entry's JSON without its id, its subject and its Holder.
	entryOverhead = 111
)

// bareSize is the most that entries take without their Holders.
func bareSize(entries ...Entry) (bytes int) {
	for _, e := range entries {
		bytes += entryOverhead + len(e.KeyID) + len(e.Subject)
	}
	return bytes
}

// encode drops the Holders of the oldest entries if the ledger would not fit otherwise. They then count as entries of
// an older daemon do, which is better than a bucket that gets no more keys.
func encode(l Ledger) ([]byte, error) {
	encoded, err := json.Marshal(l)
	excess := len(encoded) - maxBytes
	if err != nil || excess <= 0 {
		return encoded, err
	}
	l.Entries = slices.Clone(l.Entries)
	for i := 0; i < len(l.Entries) && excess > 0; i++ {
		if holder := l.Entries[i].Holder; holder != nil {
			text, _ := json.Marshal(holder) // It has just been encoded.
			excess -= len(text)
			l.Entries[i].Holder = nil
		}
	}
	return json.Marshal(l)
}
