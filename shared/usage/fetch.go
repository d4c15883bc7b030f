package usage

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/tools/cache"
)

// Key names a claim.
type Key = cache.ObjectName

// Report is what one read found.
type Report struct {
	// Samples have their times on the source's clock.
	Samples map[Key]Sample
	// Skew is how far that clock is ahead of ours, to about a second if the source answered at once.
	Skew time.Duration
	// skewMargin is how far Skew may be off, in either direction.
	skewMargin time.Duration
}

func (r *Report) setSkew(skew skewRange) {
	r.Skew = (skew.least + skew.most) / 2
	r.skewMargin = (skew.most - skew.least) / 2
}

// add keeps the newest of several samples of one claim.
func (r Report) add(key Key, sample Sample) {
	if known, ok := r.Samples[key]; !ok || sample.Time.After(known.Time) {
		r.Samples[key] = sample
	}
}

// Fault is the kind of a failed read.
type Fault string

// The ways in which a read fails.
const (
	// Untrusted means that the certificate did not verify. From a kubelet that mostly means self-signed.
	Untrusted Fault = "Untrusted"
	// Forbidden means that our credentials were not accepted, or lack the right.
	Forbidden Fault = "Forbidden"
	// Unreachable means that no answer came in time.
	Unreachable Fault = "Unreachable"
	// BadAnswer means that the answer was an error, or not what was asked for.
	BadAnswer Fault = "BadAnswer"
)

// Error is a failed read.
type Error struct {
	Fault Fault
	// Summary says what failed. It reads the same for as long as the fault lasts, which Cause need not.
	Summary string
	// Fix says what to do about it.
	Fix   string
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%v); %s", e.Summary, e.Cause, e.Fix) }
func (e *Error) Unwrap() error { return e.Cause }

// maxAnswer stops a source that never ends. A node with 250 pods sends about 1 MiB.
const maxAnswer = 128 << 20

// endpoint is a source of usage over HTTP.
type endpoint struct {
	client *http.Client
	name   string
	fixes  map[Fault]string
}

// newClient follows no redirect, because the transport would send our token along.
func newClient(transport http.RoundTripper, timeout time.Duration) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// get gives the answer to decode, and returns the skew of the server's clock. Its errors are of
// type *Error and quote no response body, which might echo our credentials.
func (e endpoint) get(ctx context.Context, address string, decode func(io.Reader) error) (skewRange, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return skewRange{}, e.fail(Unreachable, withoutURL(err))
	}
	request.Header.Set("Accept", "application/json")
	sent := time.Now()
	response, err := e.client.Do(request)
	if noToken, ok := errors.AsType[*Error](err); ok {
		return skewRange{}, noToken
	} else if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return skewRange{}, e.fail(Untrusted, withoutURL(err))
	} else if err != nil {
		return skewRange{}, e.fail(Unreachable, withoutURL(err))
	}
	defer response.Body.Close()

	if code := response.StatusCode; code != http.StatusOK {
		fault := BadAnswer
		switch code {
		case http.StatusUnauthorized, http.StatusForbidden:
			fault = Forbidden
		case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			fault = Unreachable
		}
		return skewRange{}, e.fail(fault, fmt.Errorf("HTTP %d %s", code, http.StatusText(code)))
	}
	var skew skewRange
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		skew = measureSkew(date, sent, time.Now())
	}
	if err := decode(io.LimitReader(response.Body, maxAnswer)); errors.Is(err, context.DeadlineExceeded) {
		return skewRange{}, e.fail(Unreachable, err)
	} else if err != nil {
		return skewRange{}, e.fail(BadAnswer, fmt.Errorf("decoding it: %.200s", err.Error()))
	}
	return skew, nil
}

func (e endpoint) fail(fault Fault, cause error) error {
	what := map[Fault]string{
		Untrusted:   "has a certificate that is self-signed or otherwise does not verify",
		Forbidden:   "refuses platformd's credentials",
		Unreachable: "does not answer",
		BadAnswer:   "gives an answer that holds no usage figures",
	}[fault]
	return &Error{Fault: fault, Summary: e.name + " " + what, Fix: e.fixes[fault], Cause: cause}
}

// withoutURL drops the address from an error, as it may hold credentials.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// eachElement visits the elements of the array at path one by one, so that a large answer is never
// in memory whole. It is an error if the path is not there.
func eachElement[T any](decoder *json.Decoder, path []string, visit func(T)) error {
	if len(path) == 0 {
		return eachInArray(decoder, visit)
	}
	if open, err := decoder.Token(); err != nil {
		return err
	} else if open != json.Delim('{') {
		return errors.New("found no JSON object")
	}
	found := false
	for decoder.More() {
		field, err := decoder.Token()
		if err != nil {
			return err
		}
		if field == path[0] {
			found = true
			err = eachElement(decoder, path[1:], visit)
		} else {
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("found no field %q", path[0])
	}
	return nil
}

func eachInArray[T any](decoder *json.Decoder, visit func(T)) error {
	if open, err := decoder.Token(); err != nil || open == nil {
		return err
	} else if open != json.Delim('[') {
		return errors.New("found no JSON array")
	}
	for decoder.More() {
		var element T
		if err := decoder.Decode(&element); err != nil {
			return err
		}
		visit(element)
	}
	_, err := decoder.Token()
	return err
}
