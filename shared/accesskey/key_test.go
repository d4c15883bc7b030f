package accesskey

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var root, _ = ParseRoot([]byte("v1:" + strings.Repeat("01", 32)))

// Running stores hold keys that were derived like this, so these values can never change.
func TestDerivationsAreStable(t *testing.T) {
	require.Equal(t, "v1:"+strings.Repeat("01", 32), string(root.Encode()))
	require.Equal(t, "52556b7d0082526d", root.Fingerprint())
	require.Equal(t, "46840a5c65edc966f710930570fb8e9b62f1e2d8dcb02af8836149478bf69880", root.RPCSecret())
	require.Equal(t, "2a11435e875e014449c7add14ba1f048491690e19f53b08fcfdb990dc8d5b4c7", root.AdminToken())
	require.Equal(t, "GK32c6a45406dedeedce155857", root.Internal(BucketID{1}, Read).ID)
	for grants, want := range map[Grants]Pair{
		Read:      {"GK05307e71b50f03f3563e6d80", "0b91596840cb2f0cf05d9a224cf030ad78787d675fa4fdfba7e84412f5e75361"},
		Write:     {"GKbc80cc8dcd56e56dbf94b6d7", "505b9772bef7e6c69d421376827f364636d0cf4601c5ad40a8f6297d1166697d"},
		ReadWrite: {"GK444da1aff403df5d1d4cc919", "4ef972d74938877e26e50ac50412213af619d3336981588eff96b712741078cc"},
		Purge:     {"GK3ed9b9231da499ec5cdbadba", "abd3b59766ee2aa548f519ebab06b1cd5d701eaf03d3a8ff9728587a15d97328"},
	} {
		require.Equal(t, want.ID, root.Internal(BucketID{1, 31: 255}, grants).ID, grants)
		require.Equal(t, want.Secret, root.Internal(BucketID{1, 31: 255}, grants).Secret, grants)
	}
}

// Keys that are live during an upgrade were made like this.
func TestTemporaryKeysAreStable(t *testing.T) {
	const id = "PDK1AEAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD7QEADLJHJAA3TPNZRWKLRO"
	claims := Claims{Bucket: BucketID{1, 31: 255}, Grants: Write, Expiry: time.Unix(1_800_000_000, 0).UTC()}
	parsed, err := Parse(id)
	require.NoError(t, err)
	require.Equal(t, claims, parsed)
	require.Equal(t, "05d6cecd253e0414f1d526b69a50b058c3d899bd49442e51c50aa5e89313d6ef", root.Secret(id))
	require.Equal(t, id[:64], root.Mint(claims).ID[:64], "only the nonce may differ")
}

func TestAKeySaysWhatItWasMintedFor(t *testing.T) {
	claims := Claims{Bucket: BucketID{1, 31: 255}, Grants: Write, Expiry: time.Unix(1_800_000_000, 0).UTC()}
	pair := root.Mint(claims)
	parsed, err := Parse(pair.ID)
	require.NoError(t, err)
	require.Equal(t, claims, parsed)
	require.NotEqual(t, pair.ID, root.Mint(claims).ID)
	require.True(t, claims.Expired(claims.Expiry))
	require.False(t, claims.Expired(claims.Expiry.Add(-time.Nanosecond)))
}

func TestSecretsDoNotPrint(t *testing.T) {
	pair := root.Mint(Claims{Grants: Read})
	encoded, err := json.Marshal(pair)
	require.NoError(t, err)
	printed := fmt.Sprintf("%v %+v %#v %x %s", pair, root, root, root, encoded)
	require.NotContains(t, printed, pair.Secret)
	require.NotContains(t, printed, "01010101")
}

func FuzzParse(f *testing.F) {
	f.Add(root.Mint(Claims{Grants: ReadWrite, Expiry: time.Now()}).ID)
	f.Add("GK" + strings.Repeat("0", 24))
	f.Fuzz(func(t *testing.T, id string) {
		if claims, err := Parse(id); err == nil {
			// All but the nonce follows from the claims, so no key has a second spelling.
			const fixed = len(idPrefix) + nonceAt*8/5
			require.Equal(t, root.Mint(claims).ID[:fixed], id[:fixed])
		}
	})
}
