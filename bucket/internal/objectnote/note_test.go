package objectnote

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
)

// These values are stored with objects, and must stay readable.
func TestHowANoteIsStored(t *testing.T) {
	require.Equal(t, http.CanonicalHeaderKey("x-amz-meta-platformd.dev-note"), Header)
	for stored, note := range map[string]Note{
		"":                              {},
		"v1:tag.a+b=c%26%C3%BC&tag.d=":  {Tags: Tags{"a b": "c&ü", "d": ""}},
		"v1:full-checksum=&retagged=":   {FullChecksum: true, Retagged: true},
		"v1:empty-upload=0a":            {EmptyUpload: "0a"},
		"v1:tag.full-checksum=is+a+tag": {Tags: Tags{"full-checksum": "is a tag"}},
	} {
		h := http.Header{Header: {"v1:tag.older=note"}}
		note.Write(h)
		require.Equal(t, stored, h.Get(Header))
		read, err := Read(h)
		require.NoError(t, err)
		require.Equal(t, note, read)
	}
	_, err := Read(http.Header{Header: {"v2:tag.a=b"}})
	require.ErrorContains(t, err, "later release")
}

func TestTheTagsOfAnUpload(t *testing.T) {
	for name, test := range map[string]struct {
		header string
		want   Tags
	}{
		"no header gives none":             {"", Tags{}},
		"they are encoded as a query is":   {"a+b=c%2Fd&e=f=g", Tags{"a b": "c/d", "e": "f=g"}},
		"a value may be left out":          {"a&b=", Tags{"a": "", "b": ""}},
		"a key may not":                    {"=a&&b=c", Tags{"b": "c"}},
		"the last of two values counts":    {"a=1&a=2", Tags{"a": "2"}},
		"bad encoding is taken as written": {"a=100%;", Tags{"a": "100%;"}},
	} {
		require.Equal(t, test.want, ParseTagsHeader(test.header), name)
	}
}

func TestWhichTagsMayBePut(t *testing.T) {
	several := func(n int) (list []Tag) {
		for i := range n {
			list = append(list, Tag{Key: fmt.Sprint(i)})
		}
		return list
	}
	for name, test := range map[string]struct {
		list []Tag
		want string
	}{
		"none":                             {nil, ""},
		"ten":                              {several(10), ""},
		"but not eleven":                   {several(11), "at most 10"},
		"the longest key and value":        {[]Tag{{strings.Repeat("ü", 128), strings.Repeat("日", 256)}}, ""},
		"but no longer key":                {[]Tag{{strings.Repeat("k", 129), ""}}, "from 1 to 128"},
		"nor a longer value":               {[]Tag{{"k", strings.Repeat("v", 257)}}, "limit is 256"},
		"a rare letter counts twice":       {[]Tag{{strings.Repeat("𠀀", 65), ""}}, "has 130"},
		"an empty key is none":             {[]Tag{{"", "v"}}, "from 1 to 128"},
		"S3's punctuation":                 {[]Tag{{"a b_.:/=+-@", "a b_.:/=+-@"}}, ""},
		"but no other":                     {[]Tag{{"k", "a&b"}}, "only letters"},
		"keys that differ in case":         {[]Tag{{"k", ""}, {"K", ""}}, ""},
		"but not the same key twice":       {[]Tag{{"k", "1"}, {"k", "2"}}, "twice"},
		"nor one with the prefix of AWS's": {[]Tag{{"aws:k", ""}}, "reserves"},
	} {
		tags, err := NewTags(test.list)
		if test.want != "" {
			require.ErrorContains(t, err, test.want, name)
			continue
		}
		require.NoError(t, err, name)
		require.ElementsMatch(t, test.list, tags.Sorted(), name)
	}
}

func FuzzTagsHeader(f *testing.F) {
	f.Add("a+b=%0D%0Ac&retagged&d=100%")
	f.Fuzz(func(t *testing.T, header string) {
		tags, h := ParseTagsHeader(header), http.Header{}
		Note{Tags: tags}.Write(h)
		require.True(t, httpguts.ValidHeaderFieldValue(h.Get(Header)))
		read, err := Read(h)
		require.NoError(t, err)
		require.True(t, maps.Equal(tags, read.Tags))
		require.False(t, read.FullChecksum || read.Retagged || read.EmptyUpload != "", "a tag has set another field")
	})
}
