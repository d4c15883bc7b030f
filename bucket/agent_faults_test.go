package bucket_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// faultyPath stands between an agent and the real gateway.
type faultyPath struct {
	gateway http.RoundTripper
	ca      []byte

	mu     sync.Mutex
	faults []sandboxtest.Fault
	seen   int
}

// newFaultyPath changes b's Env, so that its agents take the path once they trust ca.
func newFaultyPath(t *testing.T, b *sandboxtest.Bucket) *faultyPath {
	gateway, err := url.Parse(b.Env[v1alpha1.KeyEndpoint])
	require.NoError(t, err)
	path := &faultyPath{gateway: b.HTTP().Transport}
	quiet := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = gateway.Scheme
			r.Out.URL.Host = gateway.Host
		},
		Transport:     path,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	b.Env[v1alpha1.KeyEndpoint] = server.URL
	path.ca = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return path
}

// next gives each of the next requests a fault, and starts counting.
func (p *faultyPath) next(faults ...sandboxtest.Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = faults
	p.seen = 0
}

func (p *faultyPath) requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func (p *faultyPath) RoundTrip(r *http.Request) (*http.Response, error) {
	forward := func() (*http.Response, error) { return p.gateway.RoundTrip(r) }
	p.mu.Lock()
	faults, index := p.faults, p.seen
	p.seen++
	p.mu.Unlock()
	if index < len(faults) {
		return faults[index](r, forward)
	}
	return forward()
}

func dropRequest(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
	return nil, sandboxtest.ErrDropped
}

func dropReply(_ *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
	if response, err := forward(); err == nil {
		_ = response.Body.Close()
	}
	return nil, sandboxtest.ErrDropped
}

// cutReply breaks the connection after some of the body, and calls then just before.
func cutReply(after int64, then func()) sandboxtest.Fault {
	return func(_ *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		response, err := forward()
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		start, err := io.ReadAll(io.LimitReader(response.Body, after))
		then()
		cut := *response
		cut.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), iotest.ErrReader(sandboxtest.ErrDropped)))
		return &cut, err
	}
}

// refuseKey answers as a gateway does. One of an earlier release has the code only in the body.
func refuseKey(code string, inHeader bool) sandboxtest.Fault {
	return func(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
		header := http.Header{}
		if inHeader {
			header.Set(s3error.CodeHeader, code)
		}
		body := fmt.Sprintf("<Error><Code>%s</Code></Error>", code)
		return &http.Response{StatusCode: http.StatusForbidden, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func TestTheAgentHidesFaultsOnlyWhereThatIsSafe(t *testing.T) {
	direct := newSpace(t).Bucket("data", "64Mi")
	path := newFaultyPath(t, direct)
	bundle := direct.Env["AWS_CA_BUNDLE"]
	ctx := t.Context()
	large := noise("large", 300_000)

	t.Log("A CA that the agent does not know is named, and then read from the file")
	impatient := direct.Agent("--retry-for=1s").Bucket
	agent := direct.Agent()
	sandboxtest.Eventually(t, func() error {
		if got := outcome(impatient.Write(ctx, "large", large)); !strings.Contains(got, "503 ServiceUnavailable: The agent cannot reach the store: tls") {
			return fmt.Errorf("the write gave %s", got)
		}
		return nil
	})
	require.NoError(t, os.WriteFile(bundle, append(path.ca, direct.Env[v1alpha1.KeyCACert]...), 0o600))
	b := agent.Bucket
	b.MustWrite("large", large)

	t.Log("A dead key is replaced")
	for _, code := range []string{"ExpiredToken", "InvalidAccessKeyId", "SignatureDoesNotMatch"} {
		path.next(refuseKey(code, code != "ExpiredToken"))
		b.MustWrite(code, large)
		direct.Requires(code, large)
	}
	path.next(refuseKey("ExpiredToken", false), refuseKey("ExpiredToken", false))
	_, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: new("large")})
	require.NoError(t, err)
	require.Len(t, agent.Keys(), 5)

	t.Log("What the store never got, or may get twice, is sent again")
	path.next(dropRequest, dropRequest)
	b.MustWrite("again", large)
	direct.Requires("again", large)
	path.next(dropRequest)
	b.MustWrite("again", hello)
	path.next(dropReply)
	b.Requires("again", hello)

	t.Log("An unlock whose reply is lost does not remove the next holder's lock")
	direct.MustWrite("held", hello)
	path.next(func(r *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		defer func() { _ = direct.Write(ctx, "held", []byte("next")) }()
		return dropReply(r, forward)
	})
	_, err = b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: new("held")})
	require.Regexp(t, "^503 .*may or may not", outcome(err))
	direct.Requires("held", []byte("next"))
	path.next(dropReply)
	require.Regexp(t, "^503 .*may or may not", outcome(b.Write(ctx, "again", hello)))

	t.Log("What cannot be sent again is a 503")
	path.next(dropReply)
	require.Regexp(t, "^503 .*may or may not", outcome(b.Write(ctx, "again", large)))
	path.next(func(r *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
		_, _ = io.Copy(io.Discard, r.Body)
		return nil, sandboxtest.ErrDropped
	})
	_, err = b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("lock"), Body: bytes.NewReader(hello), IfNoneMatch: new("*")})
	require.Regexp(t, "^503 .*may or may not", outcome(err))
	require.Equal(t, 1, path.requests())

	t.Log("A download goes on where it broke, unless the object was replaced")
	path.next(cutReply(100_000, func() {}), dropRequest, cutReply(70_001, func() {}))
	b.Requires("large", large)
	require.Equal(t, 4, path.requests())
	path.next(cutReply(100_000, func() { _ = direct.Write(ctx, "large", noise("other", len(large))) }))
	_, err = b.Read(ctx, "large")
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
