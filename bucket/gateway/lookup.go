package gateway

import (
	"context"
	"net/http"
	"strconv"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/s3xml"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/shared/accesskey"
)

// lookupRequest starts a request of the gateway's own about the exchange's object. It may read even if the caller may
// only write, so what it finds must reach the caller only where S3's reply to that write would have it.
func (g *Gateway) lookupRequest(x *exchange, method string) garageRequest {
	return garageRequest{
		key:     g.root.Internal(x.caller.Bucket, x.caller.Grants|accesskey.Read),
		method:  method,
		path:    x.out.path,
		header:  customerKey(x.header),
		payload: noPayload,
	}
}

// describe returns the headers of the exchange's object, with its checksum. The status is 400 if the object is encrypted
// and the request lacks its key.
func (g *Gateway) describe(ctx context.Context, x *exchange) (status int, object http.Header, err error) {
	request := g.lookupRequest(x, http.MethodHead)
	request.header.Set(checksumModeHeader, "ENABLED")
	status, object, _, err = g.s3.head(ctx, request)
	return status, object, err
}

// describePart returns what ListParts says of one part of the exchange's upload, or nothing if there is no such part.
func (g *Gateway) describePart(ctx context.Context, x *exchange, number int) (s3xml.Elements, error) {
	request := g.lookupRequest(x, http.MethodGet)
	request.query = sigv4.Query{{Name: "uploadId", Value: x.target.Query.Get("uploadId")}, {Name: "max-parts", Value: "1"}}
	if number > 0 {
		request.query = append(request.query, sigv4.Param{Name: "part-number-marker", Value: strconv.Itoa(number - 1)})
	}
	list, err := g.s3.call(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, element := range list.Remove("Part") {
		if part, err := element.Children(); err != nil || part.Get("PartNumber") == strconv.Itoa(number) {
			return part, err
		}
	}
	return nil, nil
}

// call makes a request whose reply is a document. A refusal is returned as an error.
func (u *upstream) call(ctx context.Context, request garageRequest) (*s3xml.Document, error) {
	resp, err := u.do(ctx, request)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	document, err := readDocument(resp)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= http.StatusInternalServerError:
		// Not a refusal: the request may have taken effect.
		return nil, &garage.Error{Call: request.method, Status: resp.StatusCode, Code: document.Get("Code"), Message: document.Get("Message")}
	case resp.StatusCode != http.StatusOK:
		return nil, &s3error.Error{Status: resp.StatusCode, Code: document.Get("Code"), Message: document.Get("Message")}
	}
	return document, nil
}

// inspect returns the versions of the exchange's object, in the caller's own bucket. It costs Garage 25 ms of CPU.
func (g *Gateway) inspect(ctx context.Context, x *exchange) ([]garage.InspectedVersion, error) {
	return g.garage.InspectObject(ctx, x.caller.Bucket, x.storedName())
}

// currentOf returns the version that a GET would give, or the zero value if there is no such object.
func currentOf(versions []garage.InspectedVersion) (current garage.InspectedVersion) {
	for _, v := range versions {
		if !v.Uploading && !v.Aborted {
			current = v
		}
	}
	if current.DeleteMarker {
		return garage.InspectedVersion{}
	}
	return current
}

func unfinishedUpload(versions []garage.InspectedVersion, uploadID string) (upload garage.InspectedVersion, found bool) {
	for _, v := range versions {
		if v.ID == uploadID && v.Uploading {
			return v, true
		}
	}
	return garage.InspectedVersion{}, false
}

var errObjectChanged = s3error.SlowDown("The object changed while the request was served. Try again.")
