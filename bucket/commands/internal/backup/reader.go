package backup

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// maxBreaks is how often in a row a download may break off without a byte.
const maxBreaks = 3

// version is one content of an object.
type version struct {
	place Place
	path  string
	etag  string
	size  int64
}

// reader reads a version to its exact end, or fails. A download that breaks off goes on where it was.
type reader struct {
	ctx context.Context
	version
	offset int64
	body   io.ReadCloser
}

func (v version) open(ctx context.Context, offset int64) *reader {
	return &reader{ctx: ctx, version: v, offset: offset}
}

func (r *reader) Read(p []byte) (int, error) {
	if r.offset >= r.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.size-r.offset)]
	for breaks := 1; ; breaks++ {
		if r.body == nil {
			if err := r.request(); err != nil {
				return 0, sourceError{err}
			}
		}
		n, err := r.body.Read(p)
		r.offset += int64(n)
		if err != nil {
			r.close()
		}
		if n > 0 || err == nil {
			return n, nil
		}
		if breaks == maxBreaks {
			// The cause is not wrapped: an EOF must not pass for the end of the object.
			return 0, sourceError{fmt.Errorf("the download from %s breaks off at byte %d: %s", r.place, r.offset, err.Error())}
		}
	}
}

func (r *reader) request() error {
	input := &s3.GetObjectInput{Bucket: &r.place.Bucket, Key: r.place.key(r.path), IfMatch: new(`"` + r.etag + `"`)}
	if r.offset > 0 {
		input.Range = new(fmt.Sprintf("bytes=%d-", r.offset))
	}
	reply, err := r.place.Client.GetObject(r.ctx, input)
	if isAbsent(err) || statusOf(err) == http.StatusPreconditionFailed {
		return errChanged
	}
	if err != nil {
		return err
	}
	r.body = reply.Body
	if r.offset > 0 && reply.ContentRange == nil {
		r.close()
		return errors.New("the server ignores Range")
	}
	return nil
}

func (r *reader) close() {
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
}

// digests reads the first parts of a version, and returns the MD5 of each.
func (v version) digests(ctx context.Context, parts int) (digests []string, _ error) {
	content := v.open(ctx, 0)
	defer content.close()
	for range parts {
		sum := md5.New()
		if _, err := io.Copy(sum, io.LimitReader(content, partSizeFor(v.size))); err != nil {
			return nil, err
		}
		digests = append(digests, hex.EncodeToString(sum.Sum(nil)))
	}
	return digests, nil
}

// holds reads a version in full, and reports whether it has the bytes that a note describes.
func (v version) holds(ctx context.Context, n note) (bool, error) {
	if v.size != n.Size {
		return false, nil
	}
	digests, err := v.digests(ctx, partCount(v.size))
	return err == nil && slices.Equal(digests, n.Digests), err
}
