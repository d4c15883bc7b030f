// Package ledger records the live keys of each bucket, so that their number can be limited exactly, and the revoked
// ones, so that the gateways can be told.
//
// A bucket's ledger is one ConfigMap in the daemon's namespace. Every write names the version that it read, so the API
// server orders all writers, whichever replica they run in. A ledger holds no secret.
package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// Label marks the ConfigMaps that are ledgers.
	Label = "platformd.dev/ledger"
	// MaxLimit is the highest limit for which a full ledger still fits in a ConfigMap.
	MaxLimit = 1500

	dataKey       = "ledger.json"
	formatVersion = 1
)

// Bucket says whose ledger is meant. The id alone selects it, since that is what a key is bound to.
type Bucket struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Entry is one issued key.
type Entry struct {
	KeyID   string    `json:"keyID"`
	Subject string    `json:"subject"`
	Grants  string    `json:"grants"`
	Expires time.Time `json:"expires"`
	// Issuer identifies the root secret behind the key. Keys of an earlier root secret are dead, and hold no slot.
	Issuer string `json:"issuer"`
	// Holder is nil if an older daemon issued the key or has rewritten the ledger since.
	Holder *Holder `json:"holder,omitempty"`
}

// Ledger is the stored form. Revoked entries come first, and then the others in the order of issue. Both include those
// that expired since the last key was issued.
type Ledger struct {
	Version int     `json:"version"`
	Bucket  Bucket  `json:"bucket"`
	Entries []Entry `json:"entries"`
}

// Live returns the entries of one issuer that have not expired.
func (l Ledger) Live(issuer string, now time.Time) []Entry {
	return slices.DeleteFunc(slices.Clone(l.Entries), func(e Entry) bool {
		return e.Issuer != issuer || !e.Expires.After(now)
	})
}

// LatestIssuer returns the issuer of the newest key, for readers that may not see the root secret.
func (l Ledger) LatestIssuer() string {
	if len(l.Entries) == 0 || l.Entries[len(l.Entries)-1].IsRevoked() {
		return ""
	}
	return l.Entries[len(l.Entries)-1].Issuer
}

// LastExpiry returns when no entry will be live any more.
func (l Ledger) LastExpiry() time.Time {
	var last time.Time
	for _, e := range l.Entries {
		if e.Expires.After(last) {
			last = e.Expires
		}
	}
	return last
}

// ConfigMapName returns the name of a bucket's ledger.
func ConfigMapName(bucketID string) string { return "system-s3-keys-" + bucketID }

// Decode reads a ledger from its ConfigMap. It never takes a damaged one for empty, which would lift the limit.
func Decode(cm *corev1.ConfigMap) (Ledger, error) {
	var l Ledger
	if err := json.Unmarshal([]byte(cm.Data[dataKey]), &l); err != nil {
		return Ledger{}, fmt.Errorf("ConfigMap %s/%s is not a ledger of keys (%w); delete it to start the count again", cm.Namespace, cm.Name, err)
	}
	if l.Version != formatVersion {
		return Ledger{}, fmt.Errorf("ConfigMap %s/%s is a ledger of format %d, and this platformd reads format %d; upgrade platformd, or delete it to start the count again",
			cm.Namespace, cm.Name, l.Version, formatVersion)
	}
	return l, nil
}

// Read returns a bucket's ledger, which is empty if no key was ever issued.
func Read(ctx context.Context, configMaps corev1client.ConfigMapInterface, bucketID string) (Ledger, error) {
	cm, err := configMaps.Get(ctx, ConfigMapName(bucketID), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Ledger{Version: formatVersion}, nil
	}
	if err != nil {
		return Ledger{}, err
	}
	return Decode(cm)
}
