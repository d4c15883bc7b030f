package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3xml"
)

// mend turns Garage's reply into the one that S3 would give. After an error, nothing is left to relay.
func (x *exchange) mend(resp *http.Response) error {
	if resp.StatusCode >= http.StatusBadRequest {
		if err := x.mendError(resp); err != nil {
			return err
		}
	}
	if resp.StatusCode/100 != 2 || x.mendSuccess == nil {
		return nil
	}
	return x.mendSuccess(resp)
}

// editingDocument returns a function for exchange.mendSuccess that edits the reply's XML.
func editingDocument(edit func(*s3xml.Document) error) func(*http.Response) error {
	return func(resp *http.Response) error {
		document, err := readDocument(resp)
		if err != nil {
			return err
		}
		if err := edit(document); err != nil {
			return err
		}
		setDocument(resp, document)
		return nil
	}
}

func readDocument(resp *http.Response) (*s3xml.Document, error) {
	var body strings.Builder
	body.Grow(int(max(resp.ContentLength, 0)))
	if _, err := io.Copy(&body, resp.Body); err != nil {
		return nil, err
	}
	document, err := s3xml.Parse(body.String())
	if err != nil {
		return nil, fmt.Errorf("reading Garage's reply with status %d: %w", resp.StatusCode, err)
	}
	return document, nil
}

// setDocument replaces the body of a reply. Whoever got the reply from Garage still closes the old one.
func setDocument(resp *http.Response, document *s3xml.Document) {
	setBody(resp, document.String())
	resp.Header.Set("Content-Type", "application/xml")
}

func setBody(resp *http.Response, body string) {
	resp.Body = io.NopCloser(strings.NewReader(body))
	resp.ContentLength = int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
}

// replyWithDocument sends a successful reply of the gateway's own.
func (x *exchange) replyWithDocument(document *s3xml.Document) error {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}}
	setDocument(resp, document)
	return x.stream(resp)
}

// owner describes the one user that owns a bucket and everything in it.
func (x *exchange) owner() s3xml.Elements {
	return s3xml.Elements{s3xml.Text("ID", x.caller.Bucket.String()), s3xml.Text("DisplayName", ownerName)}
}

const ownerName = "system-s3"
