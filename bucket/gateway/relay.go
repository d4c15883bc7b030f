package gateway

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// forward sends the request to Garage, and its reply to the client.
func (x *exchange) forward(ctx context.Context, s3 *upstream) error {
	resp, err := s3.do(ctx, x.out)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return x.relay(resp)
}

// relay mends Garage's reply and streams it to the client.
func (x *exchange) relay(resp *http.Response) error {
	if err := x.mend(resp); err != nil {
		return err
	}
	return x.stream(resp)
}

func (x *exchange) stream(resp *http.Response) error {
	h := x.w.Header()
	h["Content-Type"] = nil // keeps net/http from guessing one
	for name, values := range resp.Header {
		// Some SDKs hand the names of metadata on as they arrive, and S3's are lower-case.
		if strings.HasPrefix(name, "X-Amz-Meta-") {
			name = strings.ToLower(name)
		}
		h[name] = values
	}
	delete(h, "Connection")
	x.begin(resp.StatusCode)
	x.w.WriteHeader(resp.StatusCode)

	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for {
		n, err := resp.Body.Read(buffer[:])
		if n > 0 {
			x.extendWriteDeadline()
			if _, err := x.w.Write(buffer[:n]); err != nil {
				return fmt.Errorf("%w: %w", errReplyBroken, err)
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%w: %w", errReplyBroken, err)
		case resp.ContentLength < 0:
			// A reply of unknown length is passed on as it comes.
			_ = x.control.Flush()
		}
	}
}

// reply sends a document of the gateway's own.
func (x *exchange) reply(status int, document any) {
	x.begin(status)
	writeXML(x.w, status, document)
}

// writeXML sends a whole reply.
func writeXML(w http.ResponseWriter, status int, document any) {
	body, _ := xml.Marshal(document) // The gateway's documents always encode.
	body = append([]byte(xml.Header), body...)
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// begin must be called before the status of a reply is written.
func (x *exchange) begin(status int) {
	x.status = status
	x.extendWriteDeadline()
	if !x.body.ended {
		// The rest of the body may never come, and must not be taken for the next request.
		x.w.Header().Set("Connection", "close")
	}
}

// extendWriteDeadline gives the client one more stall timeout to read the reply.
func (x *exchange) extendWriteDeadline() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.body.timeout))
}
