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
	if x.op == uploadPart {
		if err := g.translator.declarations.supplyChecksum(ctx, g.s3, x); err != nil {
			return err
		}
	}
	// Garage repeats a checksum that came as a header, but not one that came after the content, as SDKs send it.
	x.mendSuccess = func(resp *http.Response) error {
		sums := checksumHeaders(x.header, trailer, x.out.payload.trailer)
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
	declared := declaredChecksum{algorithm: algorithm(strings.ToUpper(h.Get(algorithmHeader)))}
	if declared.algorithm != "" {
		declared.kind = declared.algorithm.typeInParts(h.Get(checksumTypeHeader) == fullObject)
		h.Set(algorithmHeader, string(declared.algorithm))
	}
	objectnote.Note{Tags: requestedTags(x.header), FullChecksum: declared.kind == fullObject}.Write(h)

	x.mendSuccess = editingDocument(func(result *s3xml.Document) error {
		g.translator.declarations.remember(result.Get("UploadId"), declared)
		if declared.algorithm != "" {
			x.w.Header().Set(algorithmHeader, string(declared.algorithm))
			x.w.Header().Set(checksumTypeHeader, declared.kind)
		}
		return nil
	})
	return g.writer.write(ctx, x)
}
