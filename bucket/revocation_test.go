package bucket_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/ledger"
)

const revokedOutcome = "403 InvalidAccessKeyId: The key was revoked. Get a new one from STS."

// withNewKey returns a client with one fixed key, which it gets with this token.
func withNewKey(t *testing.T, b *sandboxtest.Bucket, token string) *sandboxtest.Bucket {
	t.Helper()
	key, err := b.Exchange(token, 1800)
	require.NoError(t, err)
	return b.WithKey(*key.AccessKeyId, *key.SecretAccessKey)
}

func tryKey(t *testing.T, b *sandboxtest.Bucket) string {
	return outcome(second(b.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: b.Bucket})))
}

func awaitRevoked(t *testing.T, holders ...*sandboxtest.Bucket) {
	t.Helper()
	for _, b := range holders {
		sandboxtest.Eventually(t, func() error {
			if got := tryKey(t, b); got != revokedOutcome {
				return errors.New(got)
			}
			return nil
		})
	}
}

// liveKeys is what `bucket keys` lists.
func liveKeys(t *testing.T, s *sandboxtest.Space, bucket string) (keys []ledger.Entry) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.Run("bucket", "keys", bucket, "--output=json")), &keys))
	return keys
}

func TestRevokeEndsExactlyTheKeysThatItNames(t *testing.T) {
	s := newSpace(t)
	b, elsewhere := s.Bucket("media", "64Mi"), s.Bucket("elsewhere", "64Mi")
	require.Contains(t, s.Refused("bucket", "revoke", "media", "--all"), "has no ledger of this bucket")
	s.Grant("reader", "media", "read")
	reader := s.Open("media", "reader")
	first, second, third := withNewKey(t, b, b.Token()), withNewKey(t, b, b.Token()), withNewKey(t, b, b.Token())
	readers := []*sandboxtest.Bucket{withNewKey(t, b, reader.Token()), withNewKey(t, b, reader.Token())}
	first.MustWrite("object", hello)
	link, err := s3.NewPresignClient(first.Client).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: b.Bucket, Key: new("object")})
	require.NoError(t, err)

	// The command returns only when the gateway has confirmed, so none of these checks waits.
	printed := regexp.MustCompile(`…\w+`).FindString(s.Run("bucket", "keys", "media"))
	start := time.Now()
	require.Equal(t, "revoked "+printed+" of system:serviceaccount:"+s.Name+":media\n"+
		"gateway system-s3-0-0 refuses every revoked key\n"+
		"an account that still has its grant can get a new key; delete its RoleBinding to stop that\n",
		s.Run("bucket", "revoke", "media", "--key", printed))
	t.Logf("the command took %.2f s", time.Since(start).Seconds())
	require.Equal(t, revokedOutcome, tryKey(t, first))
	require.Equal(t, "ok", tryKey(t, second))
	for _, address := range []string{link.URL, presignV2(first, "object")} {
		code, body := fetch(t, b, http.MethodGet, address, nil, nil)
		require.Regexp(t, "(?s)^403 .*InvalidAccessKeyId.*was revoked", fmt.Sprintf("%d %s", code, body))
	}
	require.Contains(t, s.Run("bucket", "revoke", "media", "--key", first.Key().AccessKeyID), "none was revoked")

	s.Run("bucket", "revoke", "media", "--service-account", "reader")
	require.Equal(t, []string{revokedOutcome, revokedOutcome, "ok"}, []string{tryKey(t, readers[0]), tryKey(t, readers[1]), tryKey(t, second)})
	require.Len(t, liveKeys(t, s, "media"), 2)

	for want, flags := range map[string][]string{
		"exactly one of":       {"--all", "--service-account=reader"},
		"give exactly one":     {},
		"of another bucket":    {"--key", elsewhere.Key().AccessKeyID},
		"no key with that id":  {"--key", "AAAAAAAAAAAA"},
		"too short":            {"--key", "A"},
		"NAME or NAMESPACE/NA": {"--service-account", "a/b/c"},
	} {
		require.Contains(t, s.Refused(append([]string{"bucket", "revoke", "media"}, flags...)...), want)
	}

	s.Run("bucket", "revoke", "media", "--all")
	require.Equal(t, []string{revokedOutcome, revokedOutcome, "ok"}, []string{tryKey(t, second), tryKey(t, third), tryKey(t, elsewhere)})
	require.Empty(t, liveKeys(t, s, "media"))
	withNewKey(t, b, b.Token()).Requires("object", hello)
}

// presignV2 makes the kind of URL that boto3 makes by default.
func presignV2(b *sandboxtest.Bucket, object string) string {
	key, path, expires := b.Key(), "/"+*b.Bucket+"/"+object, strconv.FormatInt(time.Now().Add(time.Minute).Unix(), 10)
	mac := hmac.New(sha1.New, []byte(key.SecretAccessKey))
	mac.Write([]byte("GET\n\n\n" + expires + "\n" + path))
	query := url.Values{"AWSAccessKeyId": {key.AccessKeyID}, "Expires": {expires}, "Signature": {base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
	return *b.Options().BaseEndpoint + path + "?" + query.Encode()
}

func giveBack(t *testing.T, s *sandboxtest.Space, b *sandboxtest.Bucket, id, secret string) string {
	t.Helper()
	form := url.Values{"Action": {"RevokeKey"}, "AccessKeyId": {id}, "SecretAccessKey": {secret}}
	code, body := fetch(t, b, http.MethodPost, s.STSEndpoint(), []byte(form.Encode()), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	return fmt.Sprintf("%d %s", code, body)
}

func TestAKeyIsGivenBackWithItsSecret(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("media", "64Mi")
	claims := accesskey.Claims{Bucket: idOf(t, s, "media"), Grants: accesskey.Read, Expiry: time.Now().Add(time.Hour)}
	unrecorded := s.Root(t).Mint(claims)
	require.Regexp(t, "^200 ", giveBack(t, s, b, unrecorded.ID, unrecorded.Secret), "the bucket has no ledger yet")
	awaitRevoked(t, b.WithKey(unrecorded.ID, unrecorded.Secret))
	claims.Expiry = time.Now()
	expired := s.Root(t).Mint(claims)
	require.Regexp(t, "^200 ", giveBack(t, s, b, expired.ID, expired.Secret))

	holder := withNewKey(t, b, b.Token())
	key := holder.Key()
	require.Regexp(t, "^403 .*not the secret of that key", giveBack(t, s, b, key.AccessKeyID, expired.Secret))
	require.Regexp(t, "^400 .*not the id of a key", giveBack(t, s, b, "platformd", "platformd"))
	require.Len(t, liveKeys(t, s, "media"), 1)
	for range 2 {
		require.Regexp(t, "^200 <RevokeKeyResponse", giveBack(t, s, b, key.AccessKeyID, key.SecretAccessKey))
	}
	awaitRevoked(t, holder)
	require.Empty(t, liveKeys(t, s, "media"))
	require.NotContains(t, s.SharedDaemon(t).Log(), key.SecretAccessKey)
}

func TestRevokingAKeyCutsItsTransfers(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	b := s.Bucket("media", "128Mi")
	const size = 24 << 20 // More than the sockets between the gateway and this test can buffer.
	b.MustWrite("large", make([]byte, size))
	holder := withNewKey(t, b, b.Token())

	download, err := holder.GetObject(ctx, &s3.GetObjectInput{Bucket: b.Bucket, Key: new("large")})
	require.NoError(t, err)
	defer download.Body.Close()

	link, err := s3.NewPresignClient(holder.Client).PresignPutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("late")})
	require.NoError(t, err)
	body, sender := io.Pipe()
	defer sender.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, link.URL, body)
	require.NoError(t, err)
	request.ContentLength = size + 1
	uploaded := make(chan string, 1)
	go func() {
		response, err := b.HTTP().Do(request)
		if err != nil {
			uploaded <- err.Error()
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		uploaded <- fmt.Sprintf("%d %s", response.StatusCode, text)
	}()
	require.NoError(t, second(sender.Write(make([]byte, size))))

	s.Run("bucket", "revoke", "media", "--key", holder.Key().AccessKeyID)
	_, _ = sender.Write([]byte{0}) // It fails if the refusal has come already.
	require.NoError(t, sender.Close())
	require.Regexp(t, "(?s)^403 .*revoked", <-uploaded)
	require.Equal(t, []string{"large"}, names(t, b))
	received, err := io.Copy(io.Discard, download.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Less(t, received, int64(size))
}

func TestLosingAGrantOrTheAccountRevokesKeysUnasked(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("media", "64Mi")
	rbac := rbacv1.SchemeGroupVersion.WithResource
	accounts := corev1.SchemeGroupVersion.WithResource("serviceaccounts")
	holders, tokens := map[string]*sandboxtest.Bucket{}, map[string]string{}
	hold := func(account string) {
		tokens[account] = s.Open("media", account).Token()
		sandboxtest.Eventually(t, func() error { return second(b.Exchange(tokens[account], 1)) })
		holders[account] = withNewKey(t, b, tokens[account])
	}
	for _, account := range []string{"unbound", "roleless", "narrowed", "deleted", "recreated", "kept"} {
		s.Grant(account, "media", "read", "write")
		hold(account)
	}
	s.Grant("widened", "media", "read")
	hold("widened")

	// This account has its grant through a group, and from a ClusterRole.
	other := s.Space(t)
	other.Put("{apiVersion: v1, kind: ServiceAccount, metadata: {name: grouped}}")
	s.In(t, "").Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
  rules: [{apiGroups: [storage.deckhouse.io], resources: [systembuckets/read], verbs: [get]}]}`, s.Name)
	s.Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: group},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s},
  subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:%s"}]}`, s.Name, other.Name)
	token, err := s.Token(t.Context(), other.Name, "grouped", v1alpha1.Audience)
	require.NoError(t, err)
	sandboxtest.Eventually(t, func() error { return second(b.Exchange(token, 1)) })
	holders["grouped"] = withNewKey(t, b, token)

	start := time.Now()
	s.Delete(accounts, "deleted")
	s.Delete(accounts, "recreated")
	s.Put("{apiVersion: v1, kind: ServiceAccount, metadata: {name: recreated}}")
	awaitRevoked(t, holders["deleted"], holders["recreated"])
	t.Logf("a deleted account's key ended after %.2f s", time.Since(start).Seconds())
	require.Regexp(t, "^400 InvalidIdentityToken", outcome(second(b.Exchange(tokens["deleted"], 60))))

	s.Grant("widened", "media", "read", "write")
	start = time.Now()
	s.Delete(rbac("rolebindings"), "unbound")
	s.Delete(rbac("roles"), "roleless")
	s.Grant("narrowed", "media", "read")
	awaitRevoked(t, holders["unbound"], holders["roleless"], holders["narrowed"])
	t.Logf("a key that lost its grant ended after %.2f s", time.Since(start).Seconds())
	s.AwaitEvent("Warning KeyRevoked: Revoked a key of .*: it no longer has every grant")
	require.Equal(t, "ok", tryKey(t, holders["grouped"]))

	s.In(t, "").Delete(rbac("clusterroles"), s.Name)
	awaitRevoked(t, holders["grouped"])
	require.Equal(t, []string{"ok", "ok"}, []string{tryKey(t, holders["kept"]), tryKey(t, holders["widened"])})
}
