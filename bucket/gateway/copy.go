package gateway

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

const copySourceHeader = "X-Amz-Copy-Source"

// pinSource returns how many bytes a copy stores. It checks the caller's
// conditions on the source and replaces them by one on its ETag, so that the
// source cannot be swapped for a larger one once the copy is admitted.
func (w *writer) pinSource(ctx context.Context, x *exchange) (int64, error) {
	h := x.out.header
	from, err := parseCopySource(h.Get(copySourceHeader))
	if err != nil {
		return 0, err
	}
	if from.key, err = w.translator.names.storedName(ctx, x.caller, from.key); err != nil {
		return 0, err
	}
	path := "/" + from.bucket + "/" + from.key
	probe := garageRequest{key: x.out.key, path: path, header: http.Header{}}
	for name, values := range h {
		rest, aboutSource := strings.CutPrefix(name, copySourceHeader+"-")
		if !aboutSource {
			continue
		}
		switch {
		case strings.HasPrefix(rest, "If-"):
			probe.header[rest] = values
			delete(h, name)
		case strings.HasPrefix("X-Amz-"+rest, customerKeyPrefix):
			probe.header["X-Amz-"+rest] = values
		}
	}
	status, source, size, err := w.s3.head(ctx, probe)
	if err != nil {
		return 0, err
	}
	if status != http.StatusOK {
		return 0, headRefusal(status, "The source of the copy")
	}
	if err := w.translator.requireVersion(ctx, x, from.key, from.version, checkCopiedVersion); err != nil {
		return 0, err
	}
	h.Set(copySourceHeader, sigv4.EscapePath(path))
	h.Set(copySourceHeader+"-If-Match", source.Get("Etag"))

	if span := h.Get(copySourceHeader + "-Range"); span != "" {
		return rangeSize(span, size)
	}
	h.Del(copySourceHeader + "-Range")
	return size, nil
}

type copySource struct{ bucket, key, version string }

func parseCopySource(header string) (copySource, error) {
	escaped, version, _ := strings.Cut(header, "?versionId=")
	path, err := url.PathUnescape(escaped)
	bucket, key, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if err != nil || bucket == "" || key == "" {
		return copySource{}, s3error.InvalidArgument("x-amz-copy-source must be bucket/key, percent-encoded.")
	}
	return copySource{bucket, key, version}, nil
}

func rangeSize(header string, objectSize int64) (int64, error) {
	span, inBytes := strings.CutPrefix(header, "bytes=")
	from, to, _ := strings.Cut(span, "-")
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	wellFormed := inBytes && firstErr == nil && lastErr == nil
	if !wellFormed || first > last || int64(last) >= objectSize {
		return 0, s3error.InvalidArgument("x-amz-copy-source-range must be bytes=FIRST-LAST, within the source's %d bytes.", objectSize)
	}
	return int64(last) - int64(first) + 1, nil
}
