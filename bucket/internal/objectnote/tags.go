package objectnote

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// S3's limits. It counts lengths in UTF-16 code units.
const (
	maxTags        = 10
	maxKeyLength   = 128
	maxValueLength = 256
)

var tagText = regexp.MustCompile(`^[\p{L}\p{M}\p{Z}\p{N}_.:/=+\-@]*$`)

// Tags are an object's tags, by key.
type Tags map[string]string

// Tag is one entry of a <TagSet>.
type Tag struct{ Key, Value string }

// ParseTagsHeader reads x-amz-tagging. It refuses nothing: earlier releases ignored the header, and an upload that
// they took must not begin to fail.
func ParseTagsHeader(header string) Tags {
	tags := Tags{}
	for pair := range strings.SplitSeq(header, "&") {
		if key, value, _ := strings.Cut(pair, "="); key != "" {
			tags[unescape(key)] = unescape(value)
		}
	}
	return tags
}

// unescape takes text that is not well encoded, such as "100%", as it is.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// NewTags checks the list of PutObjectTagging against S3's rules.
func NewTags(list []Tag) (Tags, error) {
	if len(list) > maxTags {
		return nil, s3error.InvalidTag("An object may have at most %d tags, and the request has %d.", maxTags, len(list))
	}
	tags := Tags{}
	for _, tag := range list {
		if err := tag.check(); err != nil {
			return nil, err
		}
		if _, repeated := tags[tag.Key]; repeated {
			return nil, s3error.InvalidTag("The tag %q is given twice. Keep one.", tag.Key)
		}
		tags[tag.Key] = tag.Value
	}
	return tags, nil
}

func (t Tag) check() error {
	switch {
	case t.Key == "" || length(t.Key) > maxKeyLength:
		return s3error.InvalidTag("A tag's key must have from 1 to %d characters, and %.20q has %d.", maxKeyLength, t.Key, length(t.Key))
	case length(t.Value) > maxValueLength:
		return s3error.InvalidTag("The value of the tag %q has %d characters; the limit is %d.", t.Key, length(t.Value), maxValueLength)
	case strings.HasPrefix(t.Key, "aws:"):
		return s3error.InvalidTag("The tag %q starts with aws:, which S3 reserves. Choose another key.", t.Key)
	case !tagText.MatchString(t.Key + t.Value):
		return s3error.InvalidTag("The tag %q may have only letters, digits, spaces and _ . : / = + - @ in its key and value.", t.Key)
	}
	return nil
}

func length(text string) int { return len(utf16.Encode([]rune(text))) }

// Sorted returns the tags in the order of their keys.
func (t Tags) Sorted() (list []Tag) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		list = append(list, Tag{key, t[key]})
	}
	return list
}
