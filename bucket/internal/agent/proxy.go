package agent

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	bufferSize = 64 << 10
	// maxFruitlessResumes ends a download that breaks again and again at the same byte.
	maxFruitlessResumes = 3
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// proxy is the handler. httputil.ReverseProxy does not fit: it would hand the store's 100 Continue to a program that did
// not ask for one, and change the case of metadata's names.
type proxy struct {
	bucket   string
	secret   string
	inPod    bool
	store    *storeClient
	log      *slog.Logger
	logLimit *rate.Limiter
}

func newProxy(bucket, secret string, store *storeClient, log *slog.Logger) *proxy {
	return &proxy{bucket: bucket, secret: secret, inPod: runsInPod(), store: store, log: log, logLimit: rate.NewLimiter(2, 20)}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	// Without this, net/http would wait for an unread body before it sends a refusal.
	_ = control.EnableFullDuplex()
	body := newProgramBody(r)

	asked, answer, err := p.forward(r, body)
	if !body.ended.Load() {
		// The rest of the body may never come, and must not be taken for the next request.
		w.Header().Set("Connection", "close")
	}
	if err != nil {
		p.warn(r, "Refused a request", err)
		refuse(w, s3error.From(err))
	} else if err := p.relay(r.Context(), w, asked, answer); err != nil {
		p.warn(r, "A reply was cut short", err)
		// Break the connection. After a normal return, the program would take a chunked reply for complete.
		panic(http.ErrAbortHandler)
	}
	body.discardRest(control)
}

func (p *proxy) forward(r *http.Request, body io.Reader) (request, reply, error) {
	if p.secret == FixedSecret {
		if err := rejectWebPages(r, p.inPod); err != nil {
			return request{}, reply{}, err
		}
	}
	asked, signature, err := authenticate(r, p.bucket, p.secret, time.Now())
	if err != nil {
		return request{}, reply{}, err
	}
	if asked.body, err = openPayload(body, r.ContentLength, asked.header, signature); err != nil {
		return request{}, reply{}, err
	}
	answer, err := p.store.do(r.Context(), asked)
	return asked, answer, err
}

// warn says nothing of a program that hung up. It leaves out the query, since that of a presigned URL is a credential.
func (p *proxy) warn(r *http.Request, message string, err error) {
	if r.Context().Err() == nil && p.logLimit.Allow() {
		p.log.Warn(message, "method", r.Method, "path", r.URL.Path, "error", err)
	}
}

func refuse(w http.ResponseWriter, refusal *s3error.Error) {
	document, _ := xml.Marshal(refusal) // Strings always encode.
	document = append([]byte(xml.Header), document...)
	w.Header().Set(s3error.CodeHeader, refusal.Code)
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(document)))
	w.WriteHeader(refusal.Status)
	_, _ = w.Write(document)
}

// relay streams a reply to the program and closes it. A download that the store breaks off goes on where it stopped.
func (p *proxy) relay(ctx context.Context, w http.ResponseWriter, asked request, answer reply) error {
	copyHeaders(w.Header(), answer.Header)
	w.WriteHeader(answer.StatusCode)
	for fruitless := 0; ; {
		sent, err := copyBody(w, answer.Response)
		answer.close()
		if !errors.Is(err, errStoreBrokeOff) {
			return err
		}
		fruitless++
		if sent > 0 {
			fruitless = 0
		}
		rest, resumable := remainderOf(asked.method, answer.Response, sent)
		if !resumable || fruitless > maxFruitlessResumes {
			return err
		}
		if answer, err = p.store.do(ctx, rest.request(asked)); err != nil {
			return err
		}
		if !rest.isIn(answer.Response) {
			answer.close()
			return fmt.Errorf("%w, and answered %d when asked for the rest", errStoreBrokeOff, answer.StatusCode)
		}
	}
}

func copyHeaders(to, from http.Header) {
	to["Content-Type"] = nil // keeps net/http from guessing one
	removeHeaders(from, connectionHeaders)
	for name, values := range from {
		// Some SDKs hand the names of metadata on as they arrive, and S3's are lower-case.
		if strings.HasPrefix(name, "X-Amz-Meta-") {
			name = strings.ToLower(name)
		}
		to[name] = values
	}
}

var errStoreBrokeOff = errors.New("the store broke off its reply")

func copyBody(w http.ResponseWriter, response *http.Response) (sent int64, _ error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// A reply with no length may come in small pieces, so each is passed on at once.
	trickles := response.ContentLength < 0
	filled := 0
	for {
		n, readErr := response.Body.Read(buffer[filled:])
		filled += n
		// TLS yields 16 KiB at a time. Fewer and larger writes cost less.
		if filled < bufferSize && readErr == nil && !trickles {
			continue
		}
		if filled > 0 {
			if _, err := w.Write(buffer[:filled]); err != nil {
				return sent, err
			}
		}
		sent += int64(filled)
		filled = 0
		switch {
		case errors.Is(readErr, io.EOF):
			return sent, nil
		case readErr != nil:
			return sent, fmt.Errorf("%w: %w", errStoreBrokeOff, readErr)
		case trickles:
			_ = http.NewResponseController(w).Flush() // A failure shows at the next write.
		}
	}
}
