package garage

import (
	"context"
	"errors"
	"net/url"

	"github.com/platformd/platformd/shared/accesskey"
)

// ObjectVersion is one write of an object. Garage keeps the last that finished, and those that began after it.
type ObjectVersion struct {
	// ID is what the write's reply gave as x-amz-version-id.
	ID           string `json:"uuid"`
	Uploading    bool   `json:"uploading"`
	Aborted      bool   `json:"aborted"`
	DeleteMarker bool   `json:"deleteMarker"`
}

// ObjectVersions returns an object's versions, oldest first, and none if the name was never written.
func (c *Client) ObjectVersions(ctx context.Context, bucket accesskey.BucketID, key string) ([]ObjectVersion, error) {
	var object struct {
		Versions []ObjectVersion `json:"versions"`
	}
	err := c.get(ctx, "InspectObject", url.Values{"bucketId": {bucket.String()}, "key": {key}}, &object)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == "NoSuchKey" {
		return nil, nil
	}
	return object.Versions, err
}
