package gateway

import (
	"context"
	"net/http"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/listing"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

// readBucket serves every GET of a bucket: the lists of its objects and uploads, and its settings.
func (g *Gateway) readBucket(ctx context.Context, x *exchange) error {
	request := listing.Request{Query: x.target.Query}
	x.out.query = request.ForGarage()
	x.mendSuccess = func(resp *http.Response) error {
		// This one document holds text and no elements.
		if request.Has("location") {
			return nil
		}
		return editingDocument(func(list *s3xml.Document) error { return request.Mend(list, x.owner()) })(resp)
	}
	return x.forward(ctx, g.s3)
}

func (g *Gateway) headBucket(ctx context.Context, x *exchange) error {
	// SDKs find a bucket's region by this header.
	x.w.Header().Set("X-Amz-Bucket-Region", garage.Region)
	return x.forward(ctx, g.s3)
}

func (g *Gateway) listParts(ctx context.Context, x *exchange) error {
	x.mendSuccess = editingDocument(func(list *s3xml.Document) error { return mendPartListing(list, x.owner()) })
	return x.forward(ctx, g.s3)
}

func mendPartListing(list *s3xml.Document, owner s3xml.Elements) error {
	listing.SetOwner(&list.Elements, owner)
	if list.Get("PartNumberMarker") == "" {
		list.Set("PartNumberMarker", "0")
	}
	parts := list.Remove("Part")
	if len(parts) == 0 {
		return nil
	}
	last, err := parts[len(parts)-1].Children()
	if err != nil {
		return err
	}
	list.Set("NextPartNumberMarker", last.Get("PartNumber"))
	// Garage keeps the checksums of parts only for an upload that named their algorithm. It does not tell which type the
	// upload chose, where there is a choice.
	if a, _ := checksumIn(last); a != "" {
		list.Set("ChecksumAlgorithm", string(a))
		if a != "CRC32" && a != "CRC32C" {
			list.Set("ChecksumType", a.typeInParts(false))
		}
	}
	list.Elements = append(list.Elements, parts...)
	return nil
}
