package gateway

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

// upload serves PutObject and UploadPart.
func (g *Gateway) upload(ctx context.Context, x *exchange) (err error) {
	if x.op == putObject {
		objectnote.Note{Tags: requestedTags(x.header)}.Write(x.out.header)
	}
	trailer := x.out.payload.trailer
	if x.out.payload, err = checkUnstoredChecksums(x.out.header, x.out.payload); err != nil {
		return err
	}
	// Garage repeats a checksum that came as a header, but not one that came after the content, as SDKs send it.
	x.mendSuccess = func(resp *http.Response) error {
		sums := checksumHeaders(x.header, trailer)
		sums.Del("Content-Md5")
		maps.Copy(resp.Header, sums)
		if len(sums) > 0 && x.op == putObject {
			resp.Header.Set(checksumTypeHeader, fullObject)
		}
		return nil
	}
	return g.writer.write(ctx, x)
}

// beginUpload serves CreateMultipartUpload.
func (g *Gateway) beginUpload(ctx context.Context, x *exchange) error {
	h := x.out.header
	chosen := algorithm(strings.ToUpper(h.Get(algorithmHeader)))
	full := chosen != "" && h.Get(checksumTypeHeader) == fullObject
	if chosen != "" {
		h.Set(algorithmHeader, string(chosen))
	}
	objectnote.Note{Tags: requestedTags(x.header), FullChecksum: full}.Write(h)

	// The document needs no edit, but gets its Content-Type and has its name escaped.
	rewrite := editingDocument(func(*s3xml.Document) error { return nil })
	x.mendSuccess = func(resp *http.Response) error {
		if chosen != "" {
			resp.Header.Set(algorithmHeader, string(chosen))
			resp.Header.Set(checksumTypeHeader, chosen.typeInParts(full))
		}
		return rewrite(resp)
	}
	return g.writer.write(ctx, x)
}
