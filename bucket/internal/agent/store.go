package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

const (
	firstRetryDelay   = 50 * time.Millisecond
	longestRetryDelay = time.Second
	// maxRefusal is as much of an error's body as is searched for its code.
	maxRefusal = 4 << 10
)

// storeClient sends requests to the store under the agent's key.
type storeClient struct {
	endpoint  url.URL
	transport *http.Transport
	keys      *keyring
	retryFor  time.Duration
}

// reply is the store's response. It holds its key until it is closed.
type reply struct {
	*http.Response
	keys *keyring
	key  *key
}

func (r reply) close() {
	if r.Response != nil {
		_ = r.Body.Close()
	}
	r.keys.release(r.key)
}

// do sends a request as often as decideReplay allows. The caller must close the reply.
func (s *storeClient) do(ctx context.Context, r request) (reply, error) {
	deadline := time.Now().Add(s.retryFor)
	wasSilent := false
	for delay := firstRetryDelay; ; delay = min(2*delay, longestRetryDelay) {
		k, err := s.keys.acquire(ctx, deadline)
		if err != nil {
			return reply{}, err
		}
		body := r.body.lend()
		response, outcome, sendErr := s.attempt(ctx, r, body, k)
		answer := reply{Response: response, keys: s.keys, key: k}
		if fault := body.fault.Load(); fault != nil {
			answer.close()
			return reply{}, fault
		}
		if outcome.keyIsDead() {
			s.keys.refused(k, outcome.code)
		} else if !outcome.storeIsAway() {
			s.keys.accepted(k)
		}

		timeIsUp := time.Now().After(deadline)
		if errors.Is(sendErr, errSilent) && !wasSilent {
			// Finding a gateway frozen can take all of the time. Another gateway still gets one try.
			wasSilent = true
			timeIsUp = false
		}
		next := decideReplay(outcome, isRepeatable(r), timeIsUp)
		if next == passOn {
			return answer, nil
		}
		answer.close()
		if next == askToRetry {
			return reply{}, unavailable(outcome, sendErr)
		}
		select {
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-time.After(delay):
		}
	}
}

func unavailable(outcome attempt, sendErr error) error {
	switch {
	case outcome.keyIsDead():
		return s3error.Unavailable("The store refused the agent's key with %s, and the agent is getting another. Try again.", outcome.code)
	case outcome.delivered:
		return s3error.Unavailable("The store did not answer, and may or may not have served the request: %v. Try again.", sendErr)
	default:
		return s3error.Unavailable("The agent cannot reach the store: %v. Try again, or see `platformd status`.", sendErr)
	}
}

func (s *storeClient) attempt(ctx context.Context, r request, body *bodyLoan, k *key) (*http.Response, attempt, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	out := s.sign(traced, r, k)
	// Such a body waits until the gateway has accepted the key. If it never asks, the request can be sent again.
	waitsForContinue := r.body.stream != nil || r.body.length > 0 && !isRepeatable(r)
	switch {
	case waitsForContinue:
		out.Header.Set("Expect", "100-continue")
		out.Body = body
	case r.body.length > 0:
		// net/http sends the headers and the body in one packet only if it knows the reader's type.
		out.Body = io.NopCloser(bytes.NewReader(r.body.buffered))
	}

	var outcome attempt
	response, err := s.roundTrip(out, replySilence(r))
	if err == nil {
		outcome.status = response.StatusCode
		outcome.code = s.errorCode(ctx, response, k)
	}
	if outcome.keyIsDead() || outcome.storeIsAway() {
		withheld := waitsForContinue && body.takeBack()
		outcome.delivered = connected.Load() && (!withheld || ignoresBody(r))
		outcome.bodyLost = r.body.stream != nil && !withheld
	}
	return response, outcome, err
}

// roundTrip gives up on a store that is silent for too long. limit applies to the reply, and to each read of it.
func (s *storeClient) roundTrip(out *http.Request, limit time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(out.Context())
	giveUp := func(cause error) {
		if errors.Is(cause, errSilent) {
			// The idle connections may lead to the same gateway.
			s.transport.CloseIdleConnections()
		}
		cancel(cause)
	}
	sending := &watchdog{cancel: giveUp}
	defer sending.stop()
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sending.start(limit) }}
	out = out.WithContext(httptrace.WithClientTrace(ctx, trace))
	if out.Header.Get("Expect") != "" {
		out.Body = watchedUpload{ReadCloser: out.Body, watchdog: sending}
	}

	sending.start(min(limit, writeSilence))
	response, err := s.transport.RoundTrip(out)
	if err != nil {
		cancel(err)
		return nil, context.Cause(ctx)
	}
	response.Body = watchedReply{ReadCloser: response.Body, watchdog: &watchdog{cancel: giveUp}, limit: limit}
	return response, nil
}

// sign returns the request for the store, without its body.
func (s *storeClient) sign(ctx context.Context, r request, k *key) *http.Request {
	// Without the version, net/http would not wait for 100 Continue.
	out := &http.Request{Method: r.method, URL: new(s.endpoint), ProtoMajor: 1, ProtoMinor: 1, Header: r.header.Clone(), ContentLength: r.body.length}
	sigv4.NewSigner(k.secret, v1alpha1.Region, time.Now()).Sign(out, r.target, k.id, r.body.hash)
	return out.WithContext(ctx)
}

// errorCode returns the code of a 403 or a 503, and leaves the body to be read.
func (s *storeClient) errorCode(ctx context.Context, response *http.Response, k *key) string {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusServiceUnavailable {
		return ""
	}
	if code := response.Header.Get(s3error.CodeHeader); code != "" {
		return code
	}
	// An older gateway has the code only in the body. The reply to a HEAD has none, so ask with a request that gets one.
	if response.Request.Method == http.MethodHead && response.StatusCode == http.StatusForbidden {
		listBuckets := request{method: http.MethodGet, target: sigv4.Target{Path: "/"}, header: http.Header{}, body: noPayload}
		second, err := s.roundTrip(s.sign(ctx, listBuckets, k), readSilence)
		if err != nil {
			return ""
		}
		defer second.Body.Close()
		return cmp.Or(second.Header.Get(s3error.CodeHeader), peekCode(second))
	}
	return peekCode(response)
}

func peekCode(response *http.Response) string {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // An error shows again when the rest is read.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	var refusal s3error.Error
	_ = xml.Unmarshal(start, &refusal) // Any other body has no code.
	return refusal.Code
}
