package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// head asks Garage about an object.
func (u *upstream) head(ctx context.Context, req garageRequest) (status int, h http.Header, size int64, err error) {
	req.method = http.MethodHead
	req.payload = noPayload
	resp, err := u.do(ctx, req)
	if err != nil {
		return 0, nil, 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header, resp.ContentLength, nil
}

// objectRefusal is headRefusal that also tells a missing bucket from a missing object.
func (u *upstream) objectRefusal(ctx context.Context, req garageRequest, status int, subject string) error {
	if status == http.StatusNotFound {
		bucket, _, _ := strings.Cut(req.path[1:], "/")
		bucketStatus, _, _, err := u.head(ctx, garageRequest{key: req.key, path: "/" + bucket})
		if err == nil && bucketStatus == http.StatusNotFound {
			return s3error.NoSuchBucket("%s is in the bucket %.63q, which does not exist.", subject, bucket)
		}
	}
	return headRefusal(status, subject)
}

// headRefusal puts the failure of a HEAD, which has no body, into words.
func headRefusal(status int, subject string) error {
	switch status {
	case http.StatusNotFound:
		return s3error.NoSuchKey("%s does not exist.", subject)
	case http.StatusForbidden:
		return s3error.AccessDenied("%s is not in a bucket that this key may read.", subject)
	case http.StatusNotModified, http.StatusPreconditionFailed:
		return s3error.FailedCondition("%s does not meet the request's conditions.", subject)
	case http.StatusBadRequest:
		return s3error.InvalidRequest("%s cannot be read with these headers. If it is encrypted, check the key.", subject)
	default:
		return fmt.Errorf("garage answered a HEAD with %d", status)
	}
}
