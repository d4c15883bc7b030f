package gateway

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

var objectAttributes = []string{"ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"}

// maxListedParts is S3's limit on a page of parts.
const maxListedParts = 1000

// attributesRequest is what GetObjectAttributes asks for.
type attributesRequest struct {
	names      []string
	maxParts   int
	partMarker int
}

func parseAttributesRequest(h http.Header) (request attributesRequest, err error) {
	for name := range strings.SplitSeq(strings.Join(h.Values("X-Amz-Object-Attributes"), ","), ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(objectAttributes, name) {
			return request, s3error.InvalidArgument("x-amz-object-attributes has %.40q. It must list some of %s.", name, strings.Join(objectAttributes, ", "))
		}
		request.names = append(request.names, name)
	}
	if request.maxParts, err = countHeader(h, "x-amz-max-parts", maxListedParts); err != nil {
		return request, err
	}
	request.maxParts = min(request.maxParts, maxListedParts)
	request.partMarker, err = countHeader(h, "x-amz-part-number-marker", 0)
	return request, err
}

func countHeader(h http.Header, name string, ifAbsent int) (int, error) {
	if h.Get(name) == "" {
		return ifAbsent, nil
	}
	count, err := strconv.ParseUint(h.Get(name), 10, 31)
	if err != nil {
		return 0, s3error.InvalidArgument("%s must be a whole number, zero or more.", name)
	}
	return int(count), nil
}

func (r attributesRequest) wants(name string) bool { return slices.Contains(r.names, name) }

// getAttributes serves GetObjectAttributes, which Garage lacks.
func (g *Gateway) getAttributes(ctx context.Context, x *exchange) error {
	request, err := parseAttributesRequest(x.header)
	if err != nil {
		return err
	}
	status, object, err := g.describe(ctx, x)
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		return g.s3.objectRefusal(ctx, x.out, status, "The object")
	}
	var partSizes []int64
	if etag := object.Get("Etag"); request.wants("ObjectParts") && partCount(etag) > 0 {
		versions, err := g.inspect(ctx, x)
		if err != nil {
			return err
		}
		current := currentOf(versions)
		if current.ETag != unquote(etag) {
			return errObjectChanged
		}
		partSizes = current.PartSizes()
	}
	x.w.Header().Set("Last-Modified", object.Get("Last-Modified"))
	return x.replyWithDocument(request.answer(object, partSizes))
}

func (r attributesRequest) answer(object http.Header, partSizes []int64) *s3xml.Document {
	answer := s3xml.New("GetObjectAttributesResponse")
	// Here alone, S3 gives the ETag without quotes and a composite checksum without the number of parts.
	if r.wants("ETag") {
		answer.Set("ETag", unquote(object.Get("Etag")))
	}
	note, _ := objectnote.Read(object)
	if sum, found := storedChecksum(object, note); found && r.wants("Checksum") {
		answer.Put(s3xml.Parent("Checksum", s3xml.Text(sum.algorithm.element(), sum.value), s3xml.Text("ChecksumType", sum.kind)))
	}
	if len(partSizes) > 0 {
		answer.Put(s3xml.Parent("ObjectParts", r.pageOfParts(partSizes)...))
	}
	if r.wants("StorageClass") {
		answer.Set("StorageClass", "STANDARD")
	}
	if r.wants("ObjectSize") {
		answer.Set("ObjectSize", object.Get("Content-Length"))
	}
	return answer
}

func (r attributesRequest) pageOfParts(sizes []int64) (page s3xml.Elements) {
	start := min(r.partMarker, len(sizes))
	end := min(start+r.maxParts, len(sizes))
	page.Set("PartsCount", strconv.Itoa(len(sizes)))
	page.Set("PartNumberMarker", strconv.Itoa(r.partMarker))
	page.Set("NextPartNumberMarker", strconv.Itoa(end))
	page.Set("MaxParts", strconv.Itoa(r.maxParts))
	page.Set("IsTruncated", strconv.FormatBool(start < end && end < len(sizes)))
	for i := start; i < end; i++ {
		page = append(page, s3xml.Parent("Part", s3xml.Text("PartNumber", strconv.Itoa(i+1)), s3xml.Text("Size", strconv.FormatInt(sizes[i], 10))))
	}
	return page
}
