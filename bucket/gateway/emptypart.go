package gateway

import (
	"context"
	"maps"
	"net/http"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

// S3 takes a part with no bytes, and programs that stream every file in parts send one for an empty file. Garage refuses
// it. So the gateway acknowledges such a part without storing it, and leaves it out when the upload is completed.

// emptyETag is the MD5 of no bytes.
const emptyETag = "d41d8cd98f00b204e9800998ecf8427e"

// acceptEmptyPart turns Garage's refusal into a success. Garage has checked the bucket, the upload and its key by then.
func (x *exchange) acceptEmptyPart(resp *http.Response) error {
	if err := consumeChecksums(maps.Clone(x.out.header), x.out.payload, nil); err != nil {
		return err
	}
	resp.StatusCode = http.StatusOK
	resp.Header = customerKey(x.out.header)
	resp.Header.Del(customerKeyPrefix + "Key")
	resp.Header.Set("Etag", `"`+emptyETag+`"`)
	setBody(resp, "")
	return nil
}

// completeEmptyUpload stores an empty object with the upload's metadata. In Garage that also ends the upload.
func (g *Gateway) completeEmptyUpload(ctx context.Context, x *exchange) error {
	uploadID := x.target.Query.Get("uploadId")
	versions, err := g.inspect(ctx, x)
	if err != nil {
		return err
	}
	upload, found := unfinishedUpload(versions, uploadID)
	switch {
	case !found:
		return s3error.NoSuchUpload("The upload does not exist. It may have been completed or aborted.")
	case upload.Encrypted:
		return s3error.NotImplemented("An encrypted upload with no bytes is not supported. Use PutObject.")
	}
	h := upload.Header()
	note, err := objectnote.Read(h)
	if err != nil {
		return err
	}
	objectnote.Note{Tags: note.Tags, EmptyUpload: uploadID}.Write(h)
	for _, condition := range []string{"If-Match", "If-None-Match"} {
		if values := x.out.header[condition]; values != nil {
			h[condition] = values
		}
	}

	put := *x
	put.op = putObject
	put.out = garageRequest{key: x.out.key, method: http.MethodPut, path: x.out.path, header: h, payload: noPayload}
	put.mendSuccess = func(resp *http.Response) error {
		resp.Header.Del("X-Amz-Version-Id")
		setDocument(resp, x.completionResult(emptyETag))
		return nil
	}
	err = g.writer.write(ctx, &put)
	x.status = put.status
	return err
}
