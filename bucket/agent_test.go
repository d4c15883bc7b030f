package bucket_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestTheAgentServesAStockClientWithTheFixedKey(t *testing.T) {
	s := newSpace(t)
	direct := s.Bucket("data", "64Mi")
	agent := direct.Agent()
	b, ctx := agent.Bucket, t.Context()

	for _, name := range []string{"plain", "a b+c%/../ü//?#&=", "/leading"} {
		for _, size := range []int{0, 5, 200_000} {
			b.MustWrite(name, noise(name, size))
			b.Requires(name, noise(name, size))
			direct.Requires(name, noise(name, size))
		}
	}
	require.Equal(t, names(t, direct), names(t, b))
	require.NoError(t, copyObject(ctx, b, *b.Bucket+"/plain", "copy"))
	large := noise("large", 6<<20)
	_, err := manager.NewUploader(b.Client).Upload(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("large"), Body: bytes.NewReader(large)}) //nolint:staticcheck // Programs still use it.
	require.NoError(t, err)
	b.Requires("large", large)

	t.Log("Headers and replies pass as they are")
	put, err := b.PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.Bucket, Key: new("meta"), Body: bytes.NewReader(hello), ContentEncoding: new("gzip"), Metadata: map[string]string{"note": "two  spaces"},
	})
	require.NoError(t, err)
	got, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: new("meta")})
	require.NoError(t, err)
	require.Equal(t, "two  spaces gzip", got.Metadata["note"]+" "+*got.ContentEncoding)
	_, err = b.GetObject(ctx, &s3.GetObjectInput{Bucket: b.Bucket, Key: new("meta"), IfNoneMatch: put.ETag})
	require.Regexp(t, "^304", outcome(err))
	_, err = b.Read(ctx, "absent")
	require.Regexp(t, "^404 NoSuchKey", outcome(err))
	require.Regexp(t, "^403 AccessDenied: Bucket size quota", outcome(b.Write(ctx, "too-large", make([]byte, 60<<20))))

	t.Log("Presigned URLs")
	presigned, err := s3.NewPresignClient(b.Client).PresignPutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("presigned")})
	require.NoError(t, err)
	status, reply := fetch(t, b, http.MethodPut, presigned.URL, hello, nil)
	require.Equal(t, http.StatusOK, status, "%s", reply)
	direct.Requires("presigned", hello)
	status, _ = fetch(t, b, http.MethodPut, strings.Replace(presigned.URL, "/presigned", "/other", 1), hello, nil)
	require.Equal(t, http.StatusForbidden, status)

	expires := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	signature := hmac.New(sha1.New, []byte("platformd"))
	fmt.Fprintf(signature, "GET\n\n\n%s\n/%s/presigned", expires, *b.Bucket)
	version2 := url.Values{"AWSAccessKeyId": {"platformd"}, "Expires": {expires}, "Signature": {base64.StdEncoding.EncodeToString(signature.Sum(nil))}}
	_, reply = fetch(t, b, http.MethodGet, "http://"+agent.Address+"/"+*b.Bucket+"/presigned?"+version2.Encode(), nil, nil)
	require.Equal(t, string(hello), string(reply), "boto3 presigns with version 2")

	t.Log("A bucket in the host name")
	b.With(func(o *s3.Options) {
		o.BaseEndpoint = new("http://localhost:9000")
		o.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dialOnly(agent.Address)}}
	}).Requires("/leading", noise("/leading", 200_000))

	t.Log("Other keys")
	require.Regexp(t, "^403 SignatureDoesNotMatch: .*secret key is platformd", outcome(withSecret(b, "other").Write(ctx, "x", large)))
	require.Regexp(t, "^403 InvalidAccessKeyId", outcome(b.WithKey("other", "platformd").Write(ctx, "x", hello)))
	status, reply = fetch(t, b, http.MethodGet, "http://"+agent.Address+"/"+*b.Bucket+"/plain", nil, nil)
	require.Equal(t, http.StatusForbidden, status)
	require.Contains(t, string(reply), "not signed")
	require.Len(t, agent.Keys(), 1, "one key has served all of this")
}

// putSignedChunks uploads as minio-go and the Java SDK do over plain HTTP. spoil may change the body after it is signed.
func putSignedChunks(t *testing.T, agent *sandboxtest.Agent, name string, content []byte, withTrailer bool, spoil func(string) string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+agent.Address, nil)
	require.NoError(t, err)
	request.Header.Set("Content-Encoding", "aws-chunked")
	request.Header.Set("X-Amz-Decoded-Content-Length", strconv.Itoa(len(content)))
	form := sigv4.SignedChunks
	if withTrailer {
		form = sigv4.SignedTrailer
		request.Header.Set("X-Amz-Trailer", "x-amz-checksum-crc32")
	}
	signer := sigv4.NewSigner("platformd", "anywhere", time.Now())
	signer.Sign(request, sigv4.Target{Path: "/" + *agent.Bucket.Bucket + "/" + name}, "platformd", form)
	_, signature, _ := strings.Cut(request.Header.Get("Authorization"), "Signature=")

	var body strings.Builder
	for rest := content; ; {
		chunk := rest[:min(len(rest), 64<<10)]
		rest = rest[len(chunk):]
		signature = signer.SignChunk(signature, chunk)
		fmt.Fprintf(&body, "%x;chunk-signature=%s\r\n", len(chunk), signature)
		if len(chunk) == 0 {
			break
		}
		fmt.Fprintf(&body, "%s\r\n", chunk)
	}
	if withTrailer {
		sum := sigv4.Param{Name: "x-amz-checksum-crc32", Value: base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(content)))}
		fmt.Fprintf(&body, "%s:%s\r\nx-amz-trailer-signature:%s\r\n", sum.Name, sum.Value, signer.SignTrailer(signature, sum))
	}
	status, _ := fetch(t, agent.Bucket, http.MethodPut, request.URL.String(), []byte(spoil(body.String()+"\r\n")), request.Header)
	return status
}

func TestTheAgentChecksSignedChunksToTheirEnd(t *testing.T) {
	agent := newSpace(t).Bucket("data", "64Mi").Agent()
	intact := func(body string) string { return body }
	spoilLastSignature := func(body string) string {
		at := strings.LastIndex(body, "signature") + len("signature=")
		return body[:at] + "x" + body[at+1:]
	}
	for _, size := range []int{0, 100, 300_000} {
		for _, withTrailer := range []bool{false, true} {
			name := fmt.Sprint(size, "-", withTrailer)
			require.Equal(t, http.StatusForbidden, putSignedChunks(t, agent, name, noise(name, size), withTrailer, spoilLastSignature), name)
			require.NotContains(t, names(t, agent.Bucket), name)
			require.Equal(t, http.StatusOK, putSignedChunks(t, agent, name, noise(name, size), withTrailer, intact), name)
			agent.Bucket.Requires(name, noise(name, size))
		}
	}
}

func TestTheAgentServesTLSWithAKeyOfItsOwnAndKeepsItsCertificate(t *testing.T) {
	s := newSpace(t)
	direct := s.Bucket("data", "64Mi")
	dir := t.TempDir()
	const secret = "0123456789abcdef0123"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key"), []byte(secret+"\n"), 0o600))
	flags := []string{"--tls-dir=" + dir, "--key-file=" + filepath.Join(dir, "key")}
	first := direct.Agent(flags...)
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(ca))
	first.Kill()
	_, stderr, err := s.Platformd(t, "bucket", "agent", "--probe", "--listen="+first.Address)
	require.Error(t, err)
	require.Contains(t, stderr, "does not listen")

	agent := direct.Agent(flags...)
	_, _, err = s.Platformd(t, "bucket", "agent", "--probe", "--listen="+agent.Address)
	require.NoError(t, err)
	fixed := agent.Bucket.With(func(o *s3.Options) {
		o.BaseEndpoint = new("https://" + agent.Address)
		o.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	})
	refusal := outcome(fixed.Write(t.Context(), "x", hello))
	require.Regexp(t, "^403 SignatureDoesNotMatch: .*--key-file", refusal)
	require.NotContains(t, refusal+agent.Log(), secret)
	// Over TLS the SDK sends unsigned chunks and a trailer.
	for _, size := range []int{5, 200_000} {
		withSecret(fixed, secret).MustWrite("x", noise("x", size))
		direct.Requires("x", noise("x", size))
	}
}

func TestTransfersThroughTheAgentOutlastTheirKey(t *testing.T) {
	direct := newSpace(t).Bucket("data", "64Mi")
	content := noise("slow", 24<<20) // The download must not fit into the sockets' buffers.
	direct.MustWrite("down", content)
	agent := direct.Agent("--key-lifetime=2s")
	b := agent.Bucket

	download, err := b.GetObject(t.Context(), &s3.GetObjectInput{Bucket: b.Bucket, Key: new("down")})
	require.NoError(t, err)
	defer download.Body.Close()
	presigned, err := s3.NewPresignClient(b.Client).PresignPutObject(t.Context(), &s3.PutObjectInput{Bucket: b.Bucket, Key: new("up")})
	require.NoError(t, err)
	afterExpiry := readerFunc(func([]byte) (int, error) {
		// Keys are renewed at half of their life, and STS rounds that up to a second.
		want := len(agent.Keys()) + 4
		sandboxtest.Eventually(t, func() error { return atLeast(len(agent.Keys()), want) })
		return 0, io.EOF
	})
	upload, err := http.NewRequestWithContext(t.Context(), http.MethodPut, presigned.URL,
		io.MultiReader(bytes.NewReader(content[:1<<20]), afterExpiry, bytes.NewReader(content[1<<20:2<<20])))
	require.NoError(t, err)
	upload.ContentLength = 2 << 20
	response, err := b.HTTP().Do(upload)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	b.Requires("up", content[:2<<20])

	downloaded, err := io.ReadAll(download.Body)
	require.NoError(t, err)
	require.True(t, bytes.Equal(content, downloaded))
}

func TestTheAgentReplacesARevokedKeyAndGivesItsKeyBackOnExit(t *testing.T) {
	s := newSpace(t)
	agent := s.Bucket("data", "64Mi").Agent()
	large := noise("large", 200_000)
	agent.Bucket.MustWrite("x", large)
	s.Run("bucket", "revoke", "data", "--key="+agent.Keys()[0])
	sandboxtest.Eventually(t, func() error {
		agent.Bucket.MustWrite("x", hello)
		return atLeast(len(agent.Keys()), 2)
	})
	agent.Bucket.MustWrite("x", large)
	require.Contains(t, s.Run("bucket", "keys", "data"), ":data ")

	agent.Stop(sandboxtest.Patience)
	require.NoError(t, agent.Wait())
	require.NotContains(t, s.Run("bucket", "keys", "data"), ":data ")
}

func TestTheAgentSaysWhatAnAccountLacks(t *testing.T) {
	s := newSpace(t)
	s.Bucket("data", "64Mi")
	s.Grant("app", "data")
	b := s.Open("data", "app").Agent().Bucket
	require.Regexp(t, "^403 AccessDenied: The agent has no key.*platformd bucket grant", outcome(b.Write(t.Context(), "x", hello)))
	s.Grant("app", "data", "write")
	sandboxtest.Eventually(t, func() error { return b.Write(t.Context(), "x", hello) })

	require.Contains(t, s.Refused("bucket", "agent"), "--namespace has no effect")
}

// withSecret changes the region too, since the SDK caches what it derives from a secret by key id and region.
func withSecret(b *sandboxtest.Bucket, secret string) *sandboxtest.Bucket {
	return b.WithKey("platformd", secret).With(func(o *s3.Options) { o.Region = "eu-west-1" })
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func atLeast(got, want int) error {
	if got < want {
		return fmt.Errorf("%d of %d", got, want)
	}
	return nil
}

func dialOnly(address string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}
