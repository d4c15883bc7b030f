package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

// complete serves CompleteMultipartUpload. An SDK that has lost the reply sends the request again, and must get the
// same reply, although the upload is gone by then and its own object may fail its condition or fill the quota.
func (g *Gateway) complete(ctx context.Context, x *exchange) error {
	body, err := io.ReadAll(x.out.payload.content)
	if err != nil {
		return err
	}
	if err := checkContentHash(x.out.payload, body); err != nil {
		return err
	}
	x.out.payload.content = bytes.NewReader(body)
	x.mendSuccess = editingDocument(mendCompletionResult)
	listed, understood := parsePartList(body)
	if !understood {
		// Garage says what is wrong with it.
		return g.writer.write(ctx, x)
	}

	err = g.completeParts(ctx, x, listed)
	refusal, refused := errors.AsType[*s3error.Error](err)
	if !refused || refusal.Status == http.StatusServiceUnavailable || x.status != 0 {
		return err
	}
	result, err := g.earlierResult(ctx, x, listed.withoutEmpty())
	switch {
	case err != nil:
		return err
	case result == nil:
		return refusal
	}
	return x.replyWithDocument(result)
}

func (g *Gateway) completeParts(ctx context.Context, x *exchange, listed partList) error {
	parts := listed.withoutEmpty()
	if len(parts) == 0 {
		return g.completeEmptyUpload(ctx, x)
	}
	if parts.hasChecksums() || len(checksumHeaders(x.out.header)) > 0 {
		declared, err := g.translator.declarations.of(ctx, g.s3, x)
		if err != nil {
			return err
		}
		// SDKs send a checksum with each part unasked, and programs repeat it here. It was checked when the part came.
		// Garage keeps only the kind that the upload declared, and refuses a list with another.
		parts = parts.withChecksumsOf(declared.algorithm)
		if err := matchDeclaration(x.out.header, declared); err != nil {
			return err
		}
	}
	trimPartCount(x.out.header, len(parts) < len(listed))
	if !slices.Equal(parts, listed) {
		x.out.payload = payloadOf(parts.encode())
	}
	return g.writer.write(ctx, x)
}

// matchDeclaration checks that the checksum which a completion expects is of the kind that its upload declared. It adds
// the type if the client left it out, since Garage would take a CRC of the whole object for a composite one.
func matchDeclaration(h http.Header, declared declaredChecksum) error {
	for _, a := range storedAlgorithms {
		switch {
		case h[a.header()] == nil:
		case a != declared.algorithm:
			return s3error.InvalidRequest("The upload has no %s checksum to compare. Name that algorithm in CreateMultipartUpload, or leave out %s.",
				a, strings.ToLower(a.header()))
		case h[checksumTypeHeader] == nil:
			h.Set(checksumTypeHeader, declared.kind)
		}
	}
	return nil
}

// trimPartCount takes the "-N" off the composite checksum that the client expects, since Garage cannot read it. One that
// covers empty parts is dropped: Garage computes its own without them.
func trimPartCount(h http.Header, hasEmptyParts bool) {
	for _, a := range storedAlgorithms {
		sum, _, hasCount := strings.Cut(h.Get(a.header()), "-")
		switch {
		case hasCount && hasEmptyParts:
			h.Del(a.header())
		case hasCount:
			h.Set(a.header(), sum)
		}
	}
}

func mendCompletionResult(result *s3xml.Document) error {
	// Garage misspells this one.
	for _, misspelled := range result.Remove("ChecksumCR64NVME") {
		result.Put(s3xml.Element{Name: "ChecksumCRC64NVME", Content: misspelled.Content})
	}
	if a, value := checksumIn(result.Elements); a != "" {
		objectChecksum{a, value, result.Get("ChecksumType"), partCount(result.Get("ETag"))}.setElements(&result.Elements)
	}
	return nil
}

// earlierResult returns the reply to the request that completed this upload, or nil if the object is not from it.
func (g *Gateway) earlierResult(ctx context.Context, x *exchange, parts partList) (*s3xml.Document, error) {
	// This also checks that the path names the key's own bucket, and spares most failures the costly admin call.
	status, object, err := g.describe(ctx, x)
	isEncrypted := status == http.StatusBadRequest
	mayMatch := isEncrypted || (status == http.StatusOK && unquote(object.Get("Etag")) == parts.etag())
	if err != nil || !mayMatch {
		return nil, err
	}
	versions, err := g.inspect(ctx, x)
	if err != nil || !cameFromUpload(currentOf(versions), x.target.Query.Get("uploadId"), parts) {
		return nil, err
	}
	result := x.completionResult(parts.etag())
	note, _ := objectnote.Read(object)
	if sum, found := storedChecksum(object, note); found {
		sum.setElements(&result.Elements)
	}
	return result, nil
}

// cameFromUpload reports whether an object is what this upload made of these parts. Garage keeps the id of an upload as
// that of its version.
func cameFromUpload(object garage.InspectedVersion, uploadID string, parts partList) bool {
	note, _ := objectnote.Read(object.Header())
	return (object.ID == uploadID || note.EmptyUpload == uploadID) && object.ETag == parts.etag()
}

func (x *exchange) completionResult(etag string) *s3xml.Document {
	result := s3xml.New("CompleteMultipartUploadResult")
	result.Set("Location", x.out.path)
	result.Set("Bucket", x.target.Bucket)
	result.Set("Key", x.storedName())
	result.Set("ETag", `"`+etag+`"`)
	return result
}
