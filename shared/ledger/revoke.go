package ledger

import (
	"slices"
	"time"
)

// revokedIssuer replaces the issuer of a revoked key. A field of its own would not do: an older daemon drops unknown
// fields when it rewrites a ledger, but it keeps the entries of other issuers until they expire, and does not count them.
const revokedIssuer = "revoked"

// IsRevoked reports whether the gateways must refuse the key.
func (e Entry) IsRevoked() bool { return e.Issuer == revokedIssuer }

// Revoked returns the revoked entries that have not expired.
func (l Ledger) Revoked(now time.Time) []Entry { return l.Live(revokedIssuer, now) }

// revoke marks the chosen entries, and returns them as they were. It does not ask the time: the command runs it on a
// machine whose clock may be wrong, and must miss no key for that.
func revoke(l Ledger, chosen func(Entry) bool) (_ Ledger, ended []Entry) {
	var revoked, others []Entry
	for _, e := range l.Entries {
		switch {
		case e.IsRevoked():
			revoked = append(revoked, e)
		case chosen(e):
			ended = append(ended, e)
			// This is shorter than the entry was, so a revocation always fits.
			revoked = append(revoked, Entry{KeyID: e.KeyID, Subject: e.Subject, Expires: e.Expires, Issuer: revokedIssuer})
		default:
			others = append(others, e)
		}
	}
	// Older commands take the last entry's issuer for the present one.
	l.Entries = append(revoked, others...)
	return l, ended
}

// revokeKey is revoke for one key, which the ledger may lack.
func revokeKey(l Ledger, keyID string, expires time.Time) (_ Ledger, ended []Entry) {
	isKey := func(e Entry) bool { return e.KeyID == keyID }
	if !slices.ContainsFunc(l.Entries, isKey) {
		l.Entries = append(slices.Clone(l.Entries), Entry{KeyID: keyID, Expires: expires})
	}
	return revoke(l, isKey)
}
