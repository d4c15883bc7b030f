package gateway

import (
	"context"
	"encoding/xml"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

var taggingSchema = schema{
	root: "Tagging",
	children: map[string][]string{
		"Tagging": {"TagSet"},
		"TagSet":  {"Tag"},
		"Tag":     {"Key", "Value"},
	},
	repeated: "Tag",
}

// tagging is the body of PutObjectTagging, and the reply to GetObjectTagging.
type tagging struct {
	XMLName xml.Name
	TagSet  *tagSet
}

type tagSet struct {
	Tags []objectnote.Tag `xml:"Tag"`
}

func parseTagging(body []byte) (objectnote.Tags, error) {
	var document tagging
	if err := decode(body, taggingSchema, &document); err != nil {
		return nil, err
	}
	if document.TagSet == nil {
		return nil, s3error.MalformedXML("<Tagging> needs a <TagSet>.")
	}
	return objectnote.NewTags(document.TagSet.Tags)
}

// requestedTags returns the tags that a write asks for.
func requestedTags(h http.Header) objectnote.Tags {
	return objectnote.ParseTagsHeader(strings.Join(h["X-Amz-Tagging"], "&"))
}

// getTags serves GetObjectTagging.
func (g *Gateway) getTags(ctx context.Context, x *exchange) error {
	status, object, err := g.describe(ctx, x)
	if err != nil {
		return err
	}
	// The tags of an encrypted object cannot be read without its key, which SDKs do not send here. It is reported to have
	// none, since the AWS CLI would not copy it after an error.
	lacksKey := status == http.StatusBadRequest && len(customerKey(x.header)) == 0
	if status != http.StatusOK && !lacksKey {
		return g.s3.objectRefusal(ctx, x.out, status, "The object")
	}
	note, err := objectnote.Read(object)
	if err != nil {
		return err
	}
	name := xml.Name{Space: "http://s3.amazonaws.com/doc/2006-03-01/", Local: "Tagging"}
	x.reply(http.StatusOK, tagging{XMLName: name, TagSet: &tagSet{note.Tags.Sorted()}})
	return nil
}
