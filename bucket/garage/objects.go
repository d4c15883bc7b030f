package garage

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/platformd/platformd/shared/accesskey"
)

// ObjectVersion is one write of an object. Garage keeps the last that finished, and those that began after it.
type ObjectVersion struct {
	// ID is what the write's reply gave as x-amz-version-id.
	ID           string `json:"uuid"`
	Uploading    bool   `json:"uploading"`
	Aborted      bool   `json:"aborted"`
	DeleteMarker bool   `json:"deleteMarker"`
	// Began orders the writes of an object, and ID those that began in the same millisecond.
	Began time.Time `json:"timestamp"`
	// ETag has no quotes.
	ETag string `json:"etag"`
}

// HasContent is false for a deletion, and for the zero value.
func (v ObjectVersion) HasContent() bool { return v.ID != "" && !v.DeleteMarker }

// LatestVersion returns the version that counts among those which one or more nodes gave, or the zero value.
func LatestVersion(versions []ObjectVersion) (latest ObjectVersion) {
	for _, v := range versions {
		finished := !v.Uploading && !v.Aborted
		if finished && cmp.Or(v.Began.Compare(latest.Began), cmp.Compare(v.ID, latest.ID)) > 0 {
			latest = v
		}
	}
	return latest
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
