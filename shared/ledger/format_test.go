package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
)

func podUser(namespace, account string) authenticationv1.UserInfo {
	const uid = "00000000-0000-0000-0000-000000000000"
	return authenticationv1.UserInfo{
		Username: "system:serviceaccount:" + namespace + ":" + account,
		UID:      uid,
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
		Extra: map[string]authenticationv1.ExtraValue{
			extraPrefix + "pod-name":      {account + "-7d9c8b5f6d-x2x4z"},
			extraPrefix + "pod-uid":       {uid},
			extraPrefix + "node-name":     {"ip-10-0-0-1.eu-west-1.compute.internal"},
			extraPrefix + "node-uid":      {uid},
			extraPrefix + "credential-id": {"JTI=" + uid},
		},
	}
}

func TestTheStoredFormOfALedger(t *testing.T) {
	user := podUser("team", "app")
	l := Ledger{Version: formatVersion, Bucket: Bucket{ID: "id", Namespace: "team", Name: "logs"}}
	for _, id := range []string{"live", "ended"} {
		l.Entries = append(l.Entries, Entry{KeyID: id, Subject: user.Username, Grants: "read", Expires: start, Issuer: "root", Holder: NewHolder(user)})
	}
	l, _ = revokeKey(l, "ended", start)
	encoded, err := encode(l)
	require.NoError(t, err)
	require.JSONEq(t, strings.ReplaceAll(`{"version": 1, "bucket": {"id": "id", "namespace": "team", "name": "logs"}, "entries": [
		{"keyID": "ended", "subject": "system:serviceaccount:team:app", "grants": "", "expires": "2026-01-01T00:00:00Z", "issuer": "revoked"},
		{"keyID": "live", "subject": "system:serviceaccount:team:app", "grants": "read", "expires": "2026-01-01T00:00:00Z", "issuer": "root",
		 "holder": {"uid": "$", "pod": "app-7d9c8b5f6d-x2x4z", "podUID": "$",
		            "node": "ip-10-0-0-1.eu-west-1.compute.internal", "nodeUID": "$", "credential": "JTI=$"}}]}`, "$", user.UID), string(encoded))
	require.Equal(t, "root", l.LatestIssuer())

	l, _ = revokeKey(l, "live", start)
	require.Empty(t, l.Live(l.LatestIssuer(), start.Add(-time.Minute)), "revoked keys are never listed as live")
}

func TestAHolderIsReviewedExactlyAsAtIssue(t *testing.T) {
	groupless := podUser("team", "app")
	groupless.Groups = []string{}
	for name, user := range map[string]authenticationv1.UserInfo{
		"a pod":                     podUser("team", "app"),
		"an account with no groups": groupless,
		"a person": {
			Username: "ada", Groups: []string{"staff"},
			Extra: map[string]authenticationv1.ExtraValue{"scopes": {"a"}, extraPrefix + "pod-name": {"one", "two"}},
		},
	} {
		encoded, err := encode(Ledger{Version: formatVersion, Entries: []Entry{{Subject: user.Username, Holder: NewHolder(user)}}})
		require.NoError(t, err)
		stored, err := Decode(&corev1.ConfigMap{Data: map[string]string{dataKey: string(encoded)}})
		require.NoError(t, err)
		again, known := stored.Entries[0].User()
		require.True(t, known)
		require.Equal(t, user, again, name)
	}
	_, known := Entry{Subject: "system:serviceaccount:team:app"}.User()
	require.False(t, known, "an entry of an older daemon")
}

func TestAFullLedgerFitsItsConfigMap(t *testing.T) {
	for name, test := range map[string]struct {
		user        authenticationv1.UserInfo
		keepsOldest bool
	}{
		"with usual names it keeps every holder":             {podUser("monitoring", "log-shipper"), true},
		"with the longest names it drops the oldest holders": {podUser(strings.Repeat("n", 63), strings.Repeat("a", 253)), false},
	} {
		t.Run(name, func(t *testing.T) {
			key := func(serial int) Entry {
				return Entry{
					KeyID: fmt.Sprintf("%076d", serial), Subject: test.user.Username, Grants: "read,write",
					Expires: start.Add(time.Minute), Issuer: "0123456789abcdef", Holder: NewHolder(test.user),
				}
			}
			requireFits := func(l Ledger) Ledger {
				encoded, err := encode(l)
				require.NoError(t, err)
				require.LessOrEqual(t, len(encoded), corev1.MaxSecretSize)
				stored, err := Decode(&corev1.ConfigMap{Data: map[string]string{dataKey: string(encoded)}})
				require.NoError(t, err)
				return stored
			}
			l := Ledger{Version: formatVersion}
			for serial := range MaxLimit - 1 {
				l.Entries = append(l.Entries, key(serial))
			}
			l, _, err := admit(l, Request{Entry: key(MaxLimit), Limit: MaxLimit}, start)
			require.NoError(t, err)
			stored := requireFits(l)
			require.Equal(t, test.keepsOldest, stored.Entries[0].Holder != nil)
			require.NotNil(t, stored.Entries[MaxLimit-1].Holder)

			l, _ = revoke(l, func(Entry) bool { return true })
			l, _, err = admit(l, Request{Entry: key(0), Limit: MaxLimit}, start)
			require.NoError(t, err, "revoking every key does not stop the bucket")

			// Revoked keys of others now take all bytes but those of one more entry.
			others := Entry{KeyID: key(0).KeyID, Subject: "other", Expires: start.Add(time.Minute), Issuer: revokedIssuer}
			room := maxBytes - bareSize(l.Entries...) - bareSize(key(0))
			l.Entries = append(l.Entries, slices.Repeat([]Entry{others}, room/bareSize(others))...)
			newcomer := Request{Entry: key(0), Limit: MaxLimit}
			newcomer.Entry.Subject = strings.ToUpper(test.user.Username)
			l, _, err = admit(l, newcomer, start)
			require.NoError(t, err)
			requireFits(l)
			_, _, err = admit(l, newcomer, start)
			require.IsType(t, &BacklogError{}, err)
		})
	}
}

func TestTheStoredFormOfAReceipt(t *testing.T) {
	cm := &corev1.ConfigMap{}
	first, second := RequestReceipt(cm), RequestReceipt(cm)
	SetReceipt(cm, first, []GatewayReceipt{{Pod: "a", State: GatewayConfirmed}})
	require.Equal(t, map[string]string{
		"platformd.dev/receipt-request": "2",
		"platformd.dev/receipt":         `{"version":1,"request":1,"gateways":[{"pod":"a","state":"Confirmed"}]}`,
	}, cm.Annotations)
	request, open := OpenRequest(cm)
	require.True(t, open, "an earlier request's receipt does not answer a later one")
	require.Equal(t, second, request)

	SetReceipt(cm, second, nil)
	_, open = OpenRequest(cm)
	require.False(t, open)
}
