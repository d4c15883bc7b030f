package bucket_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListsAnswerAsS3Does(t *testing.T) {
	b, ctx := newSpace(t).Bucket("media", "64Mi"), t.Context()
	all := []string{"a", "b", "d/1", "d/2", "d/3", "d/4", "d/x y/1", "d/\U0010ffff", "e", "f+g/1"}
	for _, name := range all {
		b.MustWrite(name, hello)
		beginUpload(t, b, name)
	}
	requireReplies(t, b, map[string]replyRow{
		"slashes are not encoded":             {"GET", "?encoding-type=url&prefix=d/&delimiter=/", "", nil, `<Prefix>d/</Prefix>.*<Delimiter>/</Delimiter>.*<Key>d/1</Key>.*<Prefix>d/x%20y/</Prefix>`},
		"version 1 always has a marker":       {"GET", "?prefix=a", "", nil, `<Marker></Marker>`},
		"and an owner":                        {"GET", "?prefix=a", "", nil, `<Owner><ID>\w+</ID><DisplayName>system-s3</DisplayName></Owner></Contents>`},
		"version 2 has one if asked":          {"GET", "?list-type=2&prefix=a&fetch-owner=true", "", nil, `</Owner></Contents>`},
		"and none otherwise":                  {"GET", "?list-type=2&prefix=a", "", nil, `</StorageClass></Contents>`},
		"no keys are not a truncated list":    {"GET", "?max-keys=0", "", nil, `<MaxKeys>0</MaxKeys><IsTruncated>false</IsTruncated><Marker></Marker></List`},
		"nor in version 2":                    {"GET", "?list-type=2&max-keys=0", "", nil, `<KeyCount>0</KeyCount><MaxKeys>0</MaxKeys><IsTruncated>false</IsTruncated></List`},
		"a marker may come before the prefix": {"GET", "?prefix=d/&marker=a", "", nil, `<Key>d/1</Key>.*<Marker>a</Marker>`},
		"so may a start":                      {"GET", "?list-type=2&prefix=d/&start-after=a", "", nil, `<Key>d/1</Key>.*<StartAfter>a</StartAfter>`},
		"and a marker of uploads":             {"GET", "?uploads&prefix=d/&key-marker=a", "", nil, `<KeyMarker>a</KeyMarker>.*<Key>d/1</Key>`},
		"the folders of uploads are encoded":  {"GET", "?uploads&delimiter=/&encoding-type=url", "", nil, `<Delimiter>/</Delimiter>.*<Prefix>f%2Bg/</Prefix>`},
		"a limit that is no number":           {"GET", "?max-keys=many", "", nil, `^400 .*<Code>InvalidArgument</Code>`},
		"a token that is none":                {"GET", "?list-type=2&continuation-token=none", "", nil, `^400 .*<Code>InvalidArgument</Code>`},
	})

	// Each page of one entry ends with a marker, which must be that entry.
	var entries []string
	var marker *string
	for range all {
		page, err := b.ListObjects(ctx, &s3.ListObjectsInput{Bucket: b.Bucket, Delimiter: new("/"), MaxKeys: new(int32(1)), Marker: marker})
		require.NoError(t, err)
		for _, object := range page.Contents {
			entries = append(entries, *object.Key)
		}
		for _, folder := range page.CommonPrefixes {
			entries = append(entries, *folder.Prefix)
		}
		if !*page.IsTruncated {
			break
		}
		marker = page.NextMarker
		assert.Equal(t, entries[len(entries)-1], aws.ToString(marker))
	}
	assert.Equal(t, []string{"a", "b", "d/", "e", "f+g/"}, entries)

	var uploads []string
	pages := s3.NewListMultipartUploadsPaginator(b.Client, &s3.ListMultipartUploadsInput{Bucket: b.Bucket, MaxUploads: new(int32(6))})
	for pages.HasMorePages() && len(uploads) <= len(all) {
		page, err := pages.NextPage(ctx)
		require.NoError(t, err)
		for _, upload := range page.Uploads {
			uploads = append(uploads, *upload.Key)
			assert.Equal(t, "system-s3 system-s3", fmt.Sprint(*upload.Owner.DisplayName, " ", *upload.Initiator.DisplayName))
		}
	}
	assert.Equal(t, all, uploads)
}
