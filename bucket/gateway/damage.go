package gateway

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	// MaxInlineSize is the size below which Garage keeps an object in its database, where no checksum guards it.
	MaxInlineSize = 3072
	// DamagedObjectCode is the S3 error code for such an object whose content is wrong.
	DamagedObjectCode = "ObjectDamaged"
	// UnreadableObjectCode is the one for an object whose first block cannot be had.
	UnreadableObjectCode = "ObjectUnreadable"
)

var (
	errUnreadable = &s3error.Error{Status: http.StatusInternalServerError, Code: UnreadableObjectCode,
		Message: "The store could not read the object's data. If this lasts, the object is lost: see `platformd bucket store verify`."}
	errDamaged = &s3error.Error{Status: http.StatusInternalServerError, Code: DamagedObjectCode,
		Message: "The stored object does not match its ETag. Upload it again, or delete it."}
)

// checkContent is called before the status of a successful GET is sent, which is the last chance to tell the client why it
// gets nothing. It returns false if the object has changed meanwhile.
func (g *Gateway) checkContent(ctx context.Context, x *exchange, resp *http.Response) (unchanged bool, _ error) {
	if resp.ContentLength <= 0 {
		return true, nil
	}
	// Garage sends its status before it looks for the first block.
	start := make([]byte, min(resp.ContentLength, MaxInlineSize))
	if _, err := io.ReadFull(resp.Body, start); err != nil {
		if g.garage.Healthy(ctx) != nil {
			return false, err
		}
		return false, errUnreadable
	}
	resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), resp.Body))
	return g.s3.checkInline(ctx, x.out, resp, start)
}

// checkInline compares a small object with its ETag. resp answers the request, and content is its body if the object is
// that small. It returns false if the object has changed meanwhile.
func (u *upstream) checkInline(ctx context.Context, request garageRequest, resp *http.Response, content []byte) (unchanged bool, _ error) {
	first, size := placeOf(resp)
	etag := unquote(resp.Header.Get("Etag"))
	// The ETag of an encrypted object or of a multipart upload is not the MD5 of its content.
	if size > MaxInlineSize || len(etag) != hex.EncodedLen(md5.Size) || len(customerKey(request.header)) > 0 {
		return true, nil
	}
	whole := content
	if int64(len(content)) < size {
		var err error
		if whole, err = u.readSmall(ctx, request, resp.Header.Get("Etag")); errors.Is(err, errObjectChanged) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	sum := md5.Sum(whole)
	// With three replicas the two reads may have been given different copies.
	if hex.EncodeToString(sum[:]) != etag || !bytes.HasPrefix(whole[min(first, int64(len(whole))):], content) {
		return false, errDamaged
	}
	return true, nil
}

// placeOf returns where in its object the body of a reply starts, and the object's size.
func placeOf(resp *http.Response) (first, size int64) {
	span, total, isRange := strings.Cut(strings.TrimPrefix(resp.Header.Get("Content-Range"), "bytes "), "/")
	if !isRange {
		return 0, resp.ContentLength
	}
	from, _, _ := strings.Cut(span, "-")
	first, _ = strconv.ParseInt(from, 10, 64) // Garage has written these.
	size, _ = strconv.ParseInt(total, 10, 64)
	return first, size
}

// readSmall reads all of the object that a request is about, if it still has this ETag.
func (u *upstream) readSmall(ctx context.Context, about garageRequest, etag string) ([]byte, error) {
	resp, err := u.do(ctx, garageRequest{key: about.key, method: http.MethodGet, path: about.path, header: http.Header{"If-Match": {etag}}, payload: noPayload})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errObjectChanged
	}
	return io.ReadAll(io.LimitReader(resp.Body, MaxInlineSize+1))
}
