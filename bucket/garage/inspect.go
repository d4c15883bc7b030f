package garage

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/platformd/platformd/shared/accesskey"
)

// InspectedVersion is one write of an object, with what Garage stores about its content.
type InspectedVersion struct {
	ObjectVersion
	// Encrypted is set for a write with a caller's key, whose Metadata cannot be read.
	Encrypted bool `json:"encrypted"`
	// Metadata holds the name and value of each stored header.
	Metadata [][2]string `json:"headers"`
	Blocks   []struct {
		Part int   `json:"partNumber"`
		Size int64 `json:"size"`
	} `json:"blocks"`
}

// InspectObject is ObjectVersions with the details of each version.
func (c *Client) InspectObject(ctx context.Context, bucket accesskey.BucketID, key string) ([]InspectedVersion, error) {
	var object struct {
		Versions []InspectedVersion `json:"versions"`
	}
	err := c.get(ctx, "InspectObject", url.Values{"bucketId": {bucket.String()}, "key": {key}}, &object)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == "NoSuchKey" {
		return nil, nil
	}
	return object.Versions, err
}

// Header returns the version's metadata as the headers that stored it.
func (v InspectedVersion) Header() http.Header {
	h := http.Header{}
	for _, field := range v.Metadata {
		h.Add(field[0], field[1])
	}
	return h
}

// PartSizes returns the size of each part of a finished multipart upload, in order.
func (v InspectedVersion) PartSizes() (sizes []int64) {
	for i, block := range v.Blocks {
		if i == 0 || block.Part != v.Blocks[i-1].Part {
			sizes = append(sizes, 0)
		}
		sizes[len(sizes)-1] += block.Size
	}
	return sizes
}
