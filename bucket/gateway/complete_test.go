package gateway

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

func inspected(version garage.ObjectVersion, note string) garage.InspectedVersion {
	return garage.InspectedVersion{ObjectVersion: version, Metadata: [][2]string{{objectnote.Header, note}}}
}

func TestWhenACompletionIsARepeat(t *testing.T) {
	// The ETag is the one that Garage gave for these parts.
	const etag = "560a726397412c682216ed05765f4f0a-2"
	parts := partList{{Number: 1, ETag: `"62f77d1f991e16019b7385eea9987f95"`}, {Number: 3, ETag: "7aa3bfde8da836bd4c0481d8d81aa35f"}}
	for name, test := range map[string]struct {
		object garage.InspectedVersion
		parts  partList
		want   bool
	}{
		"the object is this upload of these parts": {inspected(garage.ObjectVersion{ID: "upload", ETag: etag}, ""), parts, true},
		"it is this upload of other parts":         {inspected(garage.ObjectVersion{ID: "upload", ETag: etag}, ""), parts[:1], false},
		"it is another upload of these parts":      {inspected(garage.ObjectVersion{ID: "other", ETag: etag}, ""), parts, false},
		"there is no object":                       {garage.InspectedVersion{}, partList{{ETag: "none"}}, false},
		"it is the empty object of this upload":    {inspected(garage.ObjectVersion{ID: "put", ETag: emptyETag}, "v1:empty-upload=upload"), nil, true},
		"it is another empty object":               {inspected(garage.ObjectVersion{ID: "put", ETag: emptyETag}, ""), nil, false},
	} {
		require.Equal(t, test.want, cameFromUpload(test.object, "upload", test.parts), name)
	}
}

func TestWhenAnObjectMayBeWrittenAgainForItsTags(t *testing.T) {
	object := inspected(garage.ObjectVersion{ID: "1", ETag: "e"}, "")
	for name, test := range map[string]struct {
		later garage.InspectedVersion
		want  string
	}{
		"an aborted upload is no obstacle":       {inspected(garage.ObjectVersion{ID: "2", Aborted: true}, ""), ""},
		"nor is one that a killed gateway left":  {inspected(garage.ObjectVersion{ID: "2", Uploading: true}, "v1:retagged="), ""},
		"a client's unfinished upload would end": {inspected(garage.ObjectVersion{ID: "2", Uploading: true}, "v1:tag.retagged="), "OperationAborted"},
		"a newer object would be lost":           {inspected(garage.ObjectVersion{ID: "2", ETag: "other"}, ""), "SlowDown"},
		"a deleted one would come back":          {inspected(garage.ObjectVersion{ID: "2", DeleteMarker: true}, ""), "SlowDown"},
	} {
		require.Equal(t, test.want, refusalCode(checkRetag([]garage.InspectedVersion{object, test.later}, `"e"`)), name)
	}
}

func FuzzPartList(f *testing.F) {
	f.Add(`<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>"a"</ETag><ChecksumSHA1>b</ChecksumSHA1></Part></CompleteMultipartUpload>`)
	f.Fuzz(func(t *testing.T, body string) {
		sent, understood := parsePartList([]byte(body))
		if !understood {
			return
		}
		passed, understood := parsePartList(sent.encode())
		require.True(t, understood)
		require.Equal(t, sent, passed)
	})
}

func FuzzTagging(f *testing.F) {
	f.Add("<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>")
	f.Fuzz(func(t *testing.T, body string) {
		tags, err := parseTagging([]byte(body))
		if err != nil {
			require.Equal(t, http.StatusBadRequest, s3error.From(err).Status)
			return
		}
		require.LessOrEqual(t, len(tags), 10)
		require.NotContains(t, tags, "")
	})
}
