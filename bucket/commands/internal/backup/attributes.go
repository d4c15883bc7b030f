package backup

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	metadataPrefix = "x-amz-meta-"
	redirectHeader = "x-amz-website-redirect-location"
)

var contentHeaders = []string{"cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires", redirectHeader}

// attributes are all that a writer can give an object besides its bytes.
type attributes struct {
	// Headers are kept as text, under lower-case names. The SDK's fields would lose an Expires that is no date.
	Headers map[string]string `json:"headers,omitempty"`
	Tags    map[string]string `json:"tags,omitempty"`
}

func (a attributes) equal(b attributes) bool {
	return maps.Equal(a.Headers, b.Headers) && maps.Equal(a.Tags, b.Tags)
}

// forUpload returns the headers that give an object these attributes.
func (a attributes) forUpload() map[string]string {
	headers := map[string]string{}
	maps.Copy(headers, a.Headers)
	if len(a.Tags) > 0 {
		tags := url.Values{}
		for key, value := range a.Tags {
			tags.Set(key, value)
		}
		headers["x-amz-tagging"] = tags.Encode()
	}
	return headers
}

func storedHeaders(reply http.Header) map[string]string {
	headers := map[string]string{}
	for name, values := range reply {
		if name = strings.ToLower(name); strings.HasPrefix(name, metadataPrefix) || slices.Contains(contentHeaders, name) {
			headers[name] = strings.Join(values, ",")
		}
	}
	return headers
}

func withHeaders(headers map[string]string) func(*s3.Options) {
	return func(o *s3.Options) {
		for name, value := range headers {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, value))
		}
	}
}

// describe reads an object of the store, without its bytes.
func describe(ctx context.Context, store Place, name string) (_ original, found bool, _ error) {
	head, found, err := store.head(ctx, name)
	if !found {
		return original{}, false, err
	}
	described := original{Name: name, Size: head.size, ETag: head.etag, attributes: attributes{Headers: head.headers}}
	if !head.hasTags {
		return described, true, nil
	}
	reply, err := store.Client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: &store.Bucket, Key: store.key(name)})
	if err != nil {
		return original{}, false, unlessAbsent(err)
	}
	described.Tags = map[string]string{}
	for _, tag := range reply.TagSet {
		described.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return described, true, nil
}
