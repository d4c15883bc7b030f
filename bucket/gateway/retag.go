package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// retag serves PutObjectTagging and DeleteObjectTagging. Garage cannot edit metadata, so the object is copied onto itself
// with x.tags. The copy shares the object's blocks, and takes nothing of the quota.
func (g *Gateway) retag(ctx context.Context, x *exchange) error {
	status, object, err := g.describe(ctx, x)
	switch {
	case err != nil:
		return err
	case status == http.StatusBadRequest || object.Get(customerKeyPrefix+"Algorithm") != "":
		return s3error.NotImplemented("The tags of an object that is encrypted with a caller's key cannot be changed. Copy it with x-amz-tagging-directive: REPLACE.")
	case status != http.StatusOK:
		return g.s3.objectRefusal(ctx, x.out, status, "The object")
	}
	note, err := objectnote.Read(object)
	if err != nil {
		return err
	}
	version := x.target.Query.Get("versionId")
	if err := g.translator.requireVersion(ctx, x, x.storedName(), version, checkCopiedVersion); err != nil {
		return err
	}
	if !maps.Equal(note.Tags, x.tags) {
		note.Tags = x.tags
		if err := g.storeNote(ctx, x, object, note); err != nil {
			return err
		}
	}

	status = http.StatusOK
	if x.op == deleteTags {
		status = http.StatusNoContent
	}
	x.begin(status)
	x.w.WriteHeader(status)
	return nil
}

// storeNote writes the object again with another note, and checks that Garage has kept it.
func (g *Gateway) storeNote(ctx context.Context, x *exchange, object http.Header, note objectnote.Note) error {
	versions, err := g.inspect(ctx, x)
	if err != nil {
		return err
	}
	if err := checkRetag(versions, object.Get("Etag")); err != nil {
		return err
	}
	peers, err := g.writer.disk.awaitSurvey(ctx)
	if err != nil {
		return err
	}
	reservation, err := g.writer.disk.reserve(0, peers)
	if err != nil {
		return err
	}
	defer reservation.release(0)

	copier := selfCopy{s3: g.s3, target: g.lookupRequest(x, http.MethodPut), object: object, note: note}
	if sum, found := storedChecksum(object, note); found && sum.parts > 0 {
		// The parts count towards the bucket's usage until they are joined.
		defer g.writer.written.record(x.caller.Bucket)
		defer g.writer.quotas.noteDeletion(x.caller.Bucket)
		sizes := currentOf(versions).PartSizes()
		err = copier.inParts(ctx, sum, sizes)
		if refusalCode(err) == checksumMismatch && sum.kind == composite {
			// Release 0.1.0 did not note that an upload had asked for a CRC of the whole object.
			sum.kind = fullObject
			copier.note.FullChecksum = true
			err = copier.inParts(ctx, sum, sizes)
		}
	} else {
		err = copier.whole(ctx)
	}
	if slices.Contains(signsOfAnotherWrite, refusalCode(err)) {
		return errObjectChanged
	}
	if err != nil {
		return err
	}
	return g.confirmTags(ctx, x)
}

// checksumMismatch is Garage's code for a completion whose parts do not give the expected checksum.
const checksumMismatch = "InvalidDigest"

var signsOfAnotherWrite = []string{"PreconditionFailed", "NoSuchKey", "NoSuchUpload"}

// checkRetag refuses to write an object again if that could cost another write. etag is that of the object as it was read.
func checkRetag(versions []garage.InspectedVersion, etag string) error {
	if currentOf(versions).ETag != unquote(etag) {
		return errObjectChanged
	}
	for _, v := range versions {
		// A write that finishes ends every upload of that name which began before it. One that the gateway left behind
		// when it was killed may go.
		if note, _ := objectnote.Read(v.Header()); v.Uploading && !note.Retagged {
			return s3error.Conflict("An upload of this name is unfinished, and a change of tags would end it. Complete or abort it first; ListMultipartUploads has its id.")
		}
	}
	return nil
}

// confirmTags is needed because Garage dates a copy by its node's clock, and acknowledges but drops one that is dated
// before the object.
func (g *Gateway) confirmTags(ctx context.Context, x *exchange) error {
	status, object, err := g.describe(ctx, x)
	if err != nil {
		return err
	}
	if note, err := objectnote.Read(object); err != nil || status != http.StatusOK || !maps.Equal(note.Tags, x.tags) {
		return errObjectChanged
	}
	return nil
}

// selfCopy copies an object onto itself with another note. Each read of the source requires its ETag.
type selfCopy struct {
	s3 *upstream
	// target has the key and the path.
	target garageRequest
	object http.Header
	note   objectnote.Note
}

func (c selfCopy) request(method string, query sigv4.Query, h http.Header) garageRequest {
	return garageRequest{key: c.target.key, method: method, path: c.target.path, query: query, header: h, payload: noPayload}
}

func (c selfCopy) source() http.Header {
	return http.Header{copySourceHeader: {sigv4.EscapePath(c.target.path)}, copySourceHeader + "-If-Match": {c.object.Get("Etag")}}
}

func (c selfCopy) metadata() http.Header {
	h := metadataOf(c.object)
	if location := c.object[redirectHeader]; location != nil {
		h[redirectHeader] = location
	}
	c.note.Write(h)
	return h
}

// whole reads no content, and keeps the ETag, the checksum and the parts.
func (c selfCopy) whole(ctx context.Context) error {
	h := c.metadata()
	maps.Copy(h, c.source())
	h.Set(metadataDirectiveHeader, "REPLACE")
	return c.commit(ctx, c.request(http.MethodPut, nil, h))
}

// commit sends the request that replaces the object. It waits although the client has hung up, so that the write cannot
// land after retag has returned.
func (c selfCopy) commit(ctx context.Context, request garageRequest) error {
	_, err := c.s3.call(context.WithoutCancel(ctx), request)
	return err
}

// inParts is for a multipart object with a checksum. Garage would make a whole copy of it one part, with another ETag
// and checksum. An upload of the same parts gives the same ones again.
func (c selfCopy) inParts(ctx context.Context, sum objectChecksum, sizes []int64) error {
	c.note.Retagged = true
	h := c.metadata()
	h.Set(algorithmHeader, string(sum.algorithm))
	h.Set(checksumTypeHeader, sum.kind)
	begun, err := c.s3.call(ctx, c.request(http.MethodPost, sigv4.Query{{Name: "uploads"}}, h))
	if err != nil {
		return err
	}
	upload := sigv4.Param{Name: "uploadId", Value: begun.Get("UploadId")}
	parts, err := c.copyParts(ctx, upload, sizes)
	if err != nil {
		return errors.Join(err, c.abort(ctx, upload))
	}

	completion := c.request(http.MethodPost, sigv4.Query{upload}, http.Header{sum.algorithm.header(): {sum.value}, checksumTypeHeader: {sum.kind}})
	completion.payload = payloadOf(parts.encode())
	err = c.commit(ctx, completion)
	// After any other error the completion may be under way, and an abort that met it would remove the object.
	if refusalCode(err) == checksumMismatch {
		return errors.Join(err, c.abort(ctx, upload))
	}
	return err
}

func (c selfCopy) copyParts(ctx context.Context, upload sigv4.Param, sizes []int64) (parts partList, err error) {
	var offset int64
	for i, size := range sizes {
		h := c.source()
		h.Set(copySourceHeader+"-Range", fmt.Sprintf("bytes=%d-%d", offset, offset+size-1))
		copied, err := c.s3.call(ctx, c.request(http.MethodPut, sigv4.Query{upload, {Name: "partNumber", Value: strconv.Itoa(i + 1)}}, h))
		if err != nil {
			return nil, err
		}
		parts = append(parts, listedPart{Number: i + 1, ETag: copied.Get("ETag")})
		offset += size
	}
	// A block that was lost or misread must not become the object.
	if want := unquote(c.object.Get("Etag")); parts.etag() != want {
		return nil, fmt.Errorf("the copied parts give the ETag %s, and the object has %s", parts.etag(), want)
	}
	return parts, nil
}

// abort goes on although the client has hung up, since the parts take room until then.
func (c selfCopy) abort(ctx context.Context, upload sigv4.Param) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	resp, err := c.s3.do(ctx, c.request(http.MethodDelete, sigv4.Query{upload}, nil))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
