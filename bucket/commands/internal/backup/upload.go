package backup

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// partsAtOnce is how many parts of one object are sent at a time.
const partsAtOnce = 2

// unfinished is an upload that an earlier run left, with the parts that it has from the first on.
type unfinished struct {
	id      string
	parts   []s3types.CompletedPart
	digests []string
}

// upload copies one object. The SDK's transfer manager cuts it into parts and sends them, but cannot go on with an
// earlier upload. So it is given only the rest of the object, and this type as its S3 client.
type upload struct {
	// The manager calls only the methods that are declared below.
	transfermanager.S3APIClient

	from version
	to   Place
	path string
	// exclusive fails with 412 rather than replace an object.
	exclusive bool
	resumed   unfinished

	// headers gives the new object's headers. For an object of one part it is called after approve.
	headers func() map[string]string
	// started is told of a new upload in parts.
	started func(uploadID string) error
	// approve gets the digest of every part before the object comes into being, and may refuse.
	approve func(digests []string) error
	// sent is told of each part's size.
	sent func(bytes int64)

	uploadID string
	parts    []s3types.CompletedPart
	digests  []string
	etag     string
}

// run returns the new object. After a failure its parts stay, for the next run.
func (u *upload) run(ctx context.Context) (version, error) {
	size, partSize := u.from.size, partSizeFor(u.from.size)
	u.uploadID = u.resumed.id
	u.parts, u.digests = make([]s3types.CompletedPart, partCount(size)), make([]string, partCount(size))
	copy(u.parts, u.resumed.parts)
	copy(u.digests, u.resumed.digests)
	offset := min(int64(len(u.resumed.parts))*partSize, size)
	u.sent(offset)

	inParts := size > partSize
	if !inParts || offset < size {
		rest := u.from.open(ctx, offset)
		defer rest.close()
		manager := transfermanager.New(u, func(o *transfermanager.Options) {
			o.PartSizeBytes, o.Concurrency = partSize, partsAtOnce
			// Each request has Content-MD5, which more services check than the newer checksums.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.MultipartUploadThreshold = partSize + 1
			if inParts {
				o.MultipartUploadThreshold = min(partSize, size-offset)
			}
		})
		if _, err := manager.UploadObject(ctx, &transfermanager.UploadObjectInput{Bucket: &u.to.Bucket, Key: u.to.key(u.path), Body: rest}); err != nil {
			return version{}, err
		}
	}
	if inParts {
		if err := u.complete(ctx); err != nil {
			return version{}, err
		}
	}
	return version{u.to, u.path, u.etag, size}, nil
}

// PutObject sends an object of one part.
func (u *upload) PutObject(ctx context.Context, in *s3.PutObjectInput, options ...func(*s3.Options)) (out *s3.PutObjectOutput, err error) {
	if in.ContentMD5, err = u.recordDigest(0, in.Body); err != nil {
		return nil, err
	}
	if err := u.approve(u.digests); err != nil {
		return nil, err
	}
	err = unlessPresent(u.exclusive, func(condition *string) error {
		if _, err := in.Body.(io.Seeker).Seek(0, io.SeekStart); err != nil {
			return err
		}
		in.IfNoneMatch = condition
		out, err = u.to.Client.PutObject(ctx, in, append(slices.Clip(options), withHeaders(u.headers()))...)
		return err
	})
	if err != nil {
		return nil, err
	}
	u.etag = bareETag(out.ETag)
	u.sent(u.from.size)
	return out, nil
}

// CreateMultipartUpload answers with the earlier upload, if there is one.
func (u *upload) CreateMultipartUpload(ctx context.Context, in *s3.CreateMultipartUploadInput, options ...func(*s3.Options)) (*s3.CreateMultipartUploadOutput, error) {
	if u.uploadID != "" {
		return &s3.CreateMultipartUploadOutput{UploadId: &u.uploadID}, nil
	}
	out, err := u.to.Client.CreateMultipartUpload(ctx, in, append(slices.Clip(options), withHeaders(u.headers()))...)
	if err != nil {
		return nil, err
	}
	u.uploadID = aws.ToString(out.UploadId)
	return out, u.started(u.uploadID)
}

// UploadPart numbers the part after those of the earlier upload. Calls at the same time write to different indexes.
func (u *upload) UploadPart(ctx context.Context, in *s3.UploadPartInput, options ...func(*s3.Options)) (out *s3.UploadPartOutput, err error) {
	index := len(u.resumed.parts) + int(*in.PartNumber) - 1
	in.PartNumber = new(int32(index + 1))
	if in.ContentMD5, err = u.recordDigest(index, in.Body); err != nil {
		return nil, err
	}
	if out, err = u.to.Client.UploadPart(ctx, in, options...); err != nil {
		return nil, err
	}
	u.parts[index] = s3types.CompletedPart{PartNumber: in.PartNumber, ETag: out.ETag}
	u.sent(partLength(u.from.size, index))
	return out, nil
}

// CompleteMultipartUpload leaves that to run, which also knows the earlier parts.
func (*upload) CompleteMultipartUpload(context.Context, *s3.CompleteMultipartUploadInput, ...func(*s3.Options)) (*s3.CompleteMultipartUploadOutput, error) {
	return &s3.CompleteMultipartUploadOutput{}, nil
}

// AbortMultipartUpload keeps the parts.
func (*upload) AbortMultipartUpload(context.Context, *s3.AbortMultipartUploadInput, ...func(*s3.Options)) (*s3.AbortMultipartUploadOutput, error) {
	return &s3.AbortMultipartUploadOutput{}, nil
}

func (u *upload) complete(ctx context.Context) error {
	if err := u.approve(u.digests); err != nil {
		return err
	}
	err := unlessPresent(u.exclusive, func(condition *string) error {
		out, err := u.to.Client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &u.to.Bucket, Key: u.to.key(u.path), UploadId: &u.uploadID, IfNoneMatch: condition,
			MultipartUpload: &s3types.CompletedMultipartUpload{Parts: u.parts},
		})
		if err == nil {
			u.etag = bareETag(out.ETag)
		}
		return err
	})
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusPreconditionFailed {
		// These parts will never make an object, so the next run must not go on with them.
		_ = u.to.abort(ctx, u.path, u.uploadID) // The first error says more.
	}
	return err
}

// recordDigest returns the Content-MD5 of a part, which the manager holds in memory.
func (u *upload) recordDigest(index int, part io.Reader) (*string, error) {
	sum := md5.New()
	if _, err := io.Copy(sum, part); err != nil {
		return nil, err
	}
	u.digests[index] = hex.EncodeToString(sum.Sum(nil))
	_, err := part.(io.Seeker).Seek(0, io.SeekStart)
	return new(base64.StdEncoding.EncodeToString(sum.Sum(nil))), err
}

// listParts returns false if the upload is over.
func (p Place) listParts(ctx context.Context, path, uploadID string) (parts []s3types.Part, exists bool, _ error) {
	pages := s3.NewListPartsPaginator(p.Client, &s3.ListPartsInput{Bucket: &p.Bucket, Key: p.key(path), UploadId: &uploadID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, false, unlessAbsent(err)
		}
		parts = append(parts, page.Parts...)
	}
	return parts, true, nil
}

// resumable takes the parts up to the first that is missing, and their ETags for their digests.
func resumable(uploadID string, parts []s3types.Part, size int64) unfinished {
	kept := unfinished{id: uploadID}
	for index, part := range parts {
		if index >= partCount(size) || int(aws.ToInt32(part.PartNumber)) != index+1 || aws.ToInt64(part.Size) != partLength(size, index) {
			break
		}
		kept.parts = append(kept.parts, s3types.CompletedPart{PartNumber: part.PartNumber, ETag: part.ETag})
		kept.digests = append(kept.digests, bareETag(part.ETag))
	}
	return kept
}
