// Package objectnote has what the gateway stores with an object because Garage has no place for it, above all the tags.
// It is kept in one entry of the object's metadata, so it is written, replicated and deleted together with the object.
package objectnote

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// Header holds the note. Clients can neither see nor set it.
const Header = "X-Amz-Meta-Platformd.dev-Note"

const (
	version = "v1:"

	tagPrefix         = "tag."
	fullChecksumField = "full-checksum"
	emptyUploadField  = "empty-upload"
	retaggedField     = "retagged"
)

// Note is stored as "v1:" and a URL query. An object with nothing to note has no such header.
type Note struct {
	Tags Tags
	// FullChecksum is set if the checksum of a multipart object is that of its content, and not of its parts' checksums.
	FullChecksum bool
	// EmptyUpload is the id of the multipart upload with no bytes that this object came from.
	EmptyUpload string
	// Retagged marks an upload that the gateway began itself, to change an object's tags.
	Retagged bool
}

// Read returns the note among an object's headers.
func Read(h http.Header) (Note, error) {
	stored := h.Get(Header)
	if stored == "" {
		return Note{}, nil
	}
	query, known := strings.CutPrefix(stored, version)
	fields, err := url.ParseQuery(query)
	if !known || err != nil {
		return Note{}, s3error.NotImplemented("The object's tags were stored by a later release of platformd. Upgrade the store.")
	}
	note := Note{FullChecksum: fields.Has(fullChecksumField), EmptyUpload: fields.Get(emptyUploadField), Retagged: fields.Has(retaggedField)}
	for field := range fields {
		key, isTag := strings.CutPrefix(field, tagPrefix)
		if !isTag {
			continue
		}
		if note.Tags == nil {
			note.Tags = Tags{}
		}
		note.Tags[key] = fields.Get(field)
	}
	return note, nil
}

// Write puts the note among the headers of a write, in place of any other.
func (n Note) Write(h http.Header) {
	fields := url.Values{}
	for key, value := range n.Tags {
		fields.Set(tagPrefix+key, value)
	}
	if n.FullChecksum {
		fields.Set(fullChecksumField, "")
	}
	if n.EmptyUpload != "" {
		fields.Set(emptyUploadField, n.EmptyUpload)
	}
	if n.Retagged {
		fields.Set(retaggedField, "")
	}
	if len(fields) == 0 {
		h.Del(Header)
		return
	}
	h.Set(Header, version+fields.Encode())
}
