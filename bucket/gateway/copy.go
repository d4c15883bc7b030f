package gateway

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/s3xml"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

const (
	copySourceHeader = "X-Amz-Copy-Source"
	// maxInlineSource is above the size up to which Garage keeps an object among its metadata. It copies no part from there.
	maxInlineSource = 4 << 10
)

// copy serves CopyObject and UploadPartCopy. The writer calls pinSource for both.
func (g *Gateway) copy(ctx context.Context, x *exchange) error {
	if x.op == copyObject {
		x.mendSuccess = editingDocument(func(result *s3xml.Document) error {
			g.addObjectChecksum(ctx, x, result)
			return nil
		})
		return g.writer.write(ctx, x)
	}
	x.mendSuccess = func(resp *http.Response) error {
		if etag := resp.Header.Get("Etag"); etag != "" {
			// The part was uploaded, by uploadSource.
			result := s3xml.New("CopyPartResult")
			result.Set("ETag", etag)
			setDocument(resp, result)
		}
		return editingDocument(func(result *s3xml.Document) error {
			g.addPartDetails(ctx, x, result)
			return nil
		})(resp)
	}
	return g.writer.write(ctx, x)
}

// addObjectChecksum adds what Garage leaves out. The copy has been made, so a look-up that fails does not fail it.
func (g *Gateway) addObjectChecksum(ctx context.Context, x *exchange, result *s3xml.Document) {
	status, object, err := g.describe(ctx, x)
	if err != nil || status != http.StatusOK || object.Get("Etag") != result.Get("ETag") {
		return
	}
	note, _ := objectnote.Read(object)
	if sum, found := storedChecksum(object, note); found {
		sum.setElements(&result.Elements)
	}
}

// addPartDetails is addObjectChecksum for a part. Garage also gives the source's time in place of the part's.
func (g *Gateway) addPartDetails(ctx context.Context, x *exchange, result *s3xml.Document) {
	number, _ := strconv.Atoi(x.target.Query.Get("partNumber")) // Garage has accepted it.
	part, err := g.describePart(ctx, x, number)
	if err != nil || part.Get("ETag") != result.Get("ETag") {
		return
	}
	result.Set("LastModified", part.Get("LastModified"))
	if a, value := checksumIn(part); a != "" {
		result.Set(a.element(), value)
	}
}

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
		return 0, w.s3.objectRefusal(ctx, probe, status, "The source of the copy")
	}
	if err := w.translator.requireVersion(ctx, x, from.key, from.version, checkCopiedVersion); err != nil {
		return 0, err
	}
	h.Set(copySourceHeader, sigv4.EscapePath(path))
	h.Set(copySourceHeader+"-If-Match", source.Get("Etag"))

	if x.op == copyObject {
		h.Del(copySourceHeader + "-Range")
		return size, chooseMetadata(h, x.header, source)
	}
	copied := size
	if span := h.Get(copySourceHeader + "-Range"); span == "" {
		h.Del(copySourceHeader + "-Range")
	} else if copied, err = rangeSize(span, size); err != nil {
		return 0, err
	}
	if size <= maxInlineSource {
		return copied, w.uploadSource(ctx, x, probe)
	}
	return copied, nil
}

// chooseMetadata edits h, the headers of a copy for Garage. S3 has one directive for the metadata and one for the tags.
// To Garage the tags are metadata.
func chooseMetadata(h, request, source http.Header) error {
	replacesMetadata := request.Get(metadataDirectiveHeader) == "REPLACE"
	replacesTags := request.Get("X-Amz-Tagging-Directive") == "REPLACE"
	if !replacesMetadata && !replacesTags {
		return nil
	}
	note, err := objectnote.Read(source)
	if err != nil {
		return err
	}
	if replacesTags {
		note.Tags = requestedTags(request)
	}
	if !replacesMetadata {
		maps.DeleteFunc(h, func(name string, _ []string) bool { return isMetadata(name) })
		maps.Copy(h, metadataOf(source))
		h.Set(metadataDirectiveHeader, "REPLACE")
	}
	objectnote.Note{Tags: note.Tags}.Write(h)
	return nil
}

// uploadSource turns the copy of a part into an upload of the same bytes.
func (w *writer) uploadSource(ctx context.Context, x *exchange, source garageRequest) error {
	h := x.out.header
	source.method = http.MethodGet
	source.payload = noPayload
	source.header = customerKey(source.header)
	source.header.Set("If-Match", h.Get(copySourceHeader+"-If-Match"))
	if span := h[copySourceHeader+"-Range"]; span != nil {
		source.header["Range"] = span
	}
	resp, err := w.s3.do(ctx, source)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return errObjectChanged
	}
	content, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if unchanged, err := w.s3.checkInline(ctx, source, resp, content); !unchanged {
		return cmp.Or(err, errObjectChanged)
	}
	x.out.header = customerKey(h)
	x.out.payload = payloadOf(content)
	return w.translator.declarations.supplyChecksum(ctx, w.s3, x)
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
