package gateway

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (g *Gateway) forward(ctx context.Context, x *exchange) error {
	resp, err := g.s3.do(ctx, x.out)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return x.relay(resp)
}

// relay streams Garage's reply to the client.
func (x *exchange) relay(resp *http.Response) error {
	if x.op == getObject || x.op == headObject {
		markCompositeChecksums(resp.Header)
	}
	if x.op.repliesWithNames() {
		if err := escapeCarriageReturns(resp); err != nil {
			return err
		}
	}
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
			x.expectReader()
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
			// A long copy sends white space to keep the client from timing out.
			_ = x.control.Flush()
		}
	}
}

// reply sends a document of the gateway's own.
func (x *exchange) reply(status int, document any) {
	x.begin(status)
	writeXML(x.w, status, document)
}

func (x *exchange) begin(status int) {
	x.status = status
	x.expectReader()
	if !x.body.ended {
		// The rest of the body may never come, and must not be taken for the next request.
		x.w.Header().Set("Connection", "close")
	}
}

func (x *exchange) expectReader() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.body.timeout))
}

// head asks Garage about an object.
func (g *Gateway) head(ctx context.Context, req garageRequest) (status int, h http.Header, size int64, err error) {
	req.method, req.payload = http.MethodHead, noPayload
	resp, err := g.s3.do(ctx, req)
	if err != nil {
		return 0, nil, 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header, resp.ContentLength, nil
}

// emptyTags stands in for GetObjectTagging, which Garage lacks and without
// which the AWS CLI does not copy a large object.
func (g *Gateway) emptyTags(ctx context.Context, x *exchange) error {
	status, _, _, err := g.head(ctx, garageRequest{key: x.out.key, path: x.out.path})
	if err != nil {
		return err
	}
	// An object that is encrypted with a caller's key answers 400 without it.
	if status != http.StatusOK && status != http.StatusBadRequest {
		return headRefusal(status, "The object")
	}
	x.reply(http.StatusOK, struct {
		XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ Tagging"`
		TagSet  struct{}
	}{})
	return nil
}

// headRefusal puts the failure of a HEAD, which has no body, into words.
func headRefusal(status int, subject string) error {
	switch status {
	case http.StatusNotFound:
		return noSuchKey("%s does not exist.", subject)
	case http.StatusForbidden:
		return accessDenied("%s is not in a bucket that this key may read.", subject)
	case http.StatusNotModified, http.StatusPreconditionFailed:
		return failedCondition("%s does not meet the request's conditions.", subject)
	case http.StatusBadRequest:
		return invalidRequest("%s cannot be read with these headers. If it is encrypted, check the key.", subject)
	default:
		return fmt.Errorf("garage answered a HEAD with %d", status)
	}
}

type bucketList struct {
	XMLName xml.Name `xml:"ListAllMyBucketsResult"`
	Owner   struct{ ID, DisplayName string }
	Buckets struct {
		Bucket []listedBucket
	}
}

type listedBucket struct{ Name, CreationDate string }

// listBuckets hides the aliases with a dot, in which the daemon keeps its records.
func (g *Gateway) listBuckets(ctx context.Context, x *exchange) error {
	resp, err := g.s3.do(ctx, x.out)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return x.relay(resp)
	}
	var list bucketList
	if err := xml.NewDecoder(resp.Body).Decode(&list); err != nil {
		return fmt.Errorf("reading Garage's list of buckets: %w", err)
	}
	list.Owner.ID, list.Owner.DisplayName = x.caller.Bucket.String(), "system-s3"
	list.Buckets.Bucket = slices.DeleteFunc(list.Buckets.Bucket, func(b listedBucket) bool { return strings.Contains(b.Name, ".") })
	x.reply(http.StatusOK, list)
	return nil
}
