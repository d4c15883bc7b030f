// Package listing makes Garage's lists of objects and of unfinished uploads read as S3's do.
package listing

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/platformd/platformd/bucket/internal/s3xml"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// maxNameBytes is the length of the longest name of an object.
const maxNameBytes = 1024

// Request is the query of ListObjects, ListObjectsV2 or ListMultipartUploads, as the client sent it.
type Request struct{ sigv4.Query }

func (r Request) isV2() bool { return r.Get("list-type") == "2" }

func (r Request) isEncoded() bool { return r.Get("encoding-type") == "url" }

// markerParam names the parameter that says after which name the list starts.
func (r Request) markerParam() string {
	switch {
	case r.Has("uploads"):
		return "key-marker"
	case r.isV2():
		return "start-after"
	default:
		return "marker"
	}
}

// commonPrefix returns the entry that stands for a name in a list with a delimiter, if the name is not listed itself.
func (r Request) commonPrefix(name string) (prefix string, found bool) {
	delimiter := r.Get("delimiter")
	rest, isListed := strings.CutPrefix(name, r.Get("prefix"))
	before, _, hasDelimiter := strings.Cut(rest, delimiter)
	if !isListed || !hasDelimiter || delimiter == "" {
		return "", false
	}
	return r.Get("prefix") + before + delimiter, true
}

// ForGarage returns the query that makes Garage start where S3 would.
func (r Request) ForGarage() sigv4.Query {
	marker := r.Get(r.markerParam())
	withoutMarkers := slices.DeleteFunc(slices.Clone(r.Query), func(p sigv4.Param) bool {
		return p.Name == r.markerParam() || p.Name == "upload-id-marker"
	})
	if marker < r.Get("prefix") {
		// Garage would meet a name that lacks the prefix, and take it for the end of the list.
		return withoutMarkers
	}
	if prefix, found := r.commonPrefix(marker); found {
		// Garage would list that common prefix again.
		return append(withoutMarkers, sigv4.Param{Name: r.markerParam(), Value: lastNameWith(prefix)})
	}
	return r.Query
}

// lastNameWith returns a text that no name with this prefix sorts after.
func lastNameWith(prefix string) string {
	room := max(maxNameBytes-len(prefix), 0)
	return prefix + strings.Repeat(string(utf8.MaxRune), room/utf8.UTFMax+1)
}

// encode writes a name as the client asked for it. S3 leaves slashes as they are, and some clients decode only some
// fields.
func (r Request) encode(name string) string {
	if r.isEncoded() {
		return sigv4.EscapePath(name)
	}
	return name
}

// decode reads a name from Garage's reply.
func (r Request) decode(text string) string {
	if name, err := url.PathUnescape(text); r.isEncoded() && err == nil {
		return name
	}
	return text
}

// Mend edits Garage's reply. owner is the content of each <Owner>. A document that is no list is left as it is.
func (r Request) Mend(list *s3xml.Document, owner s3xml.Elements) error {
	switch list.Root {
	case "ListBucketResult":
		r.mendObjects(list, owner)
	case "ListMultipartUploadsResult":
		if err := r.mendUploads(list, owner); err != nil {
			return err
		}
	default:
		return nil
	}
	if r.isEncoded() {
		for i, element := range list.Elements {
			list.Elements[i].Content = strings.ReplaceAll(element.Content, "%2F", "/")
		}
	}
	return nil
}

func (r Request) mendObjects(list *s3xml.Document, owner s3xml.Elements) {
	if r.asksForNothing("max-keys") {
		empty(list, "MaxKeys")
		list.Set("KeyCount", "0")
	}
	if r.isV2() {
		r.repeatV2Markers(list)
	} else {
		r.mendV1Markers(list)
	}
	if r.isV2() && !strings.EqualFold(r.Get("fetch-owner"), "true") {
		return
	}
	ownedBy := s3xml.Elements{s3xml.Parent("Owner", owner...)}.String()
	for i, element := range list.Elements {
		if element.Name == "Contents" {
			list.Elements[i].Content += ownedBy
		}
	}
}

func (r Request) repeatV2Markers(list *s3xml.Document) {
	if r.Get("start-after") != "" {
		list.Set("StartAfter", r.encode(r.Get("start-after")))
	}
	if r.Has("continuation-token") {
		list.Set("ContinuationToken", r.Get("continuation-token"))
	}
}

func (r Request) mendV1Markers(list *s3xml.Document) {
	list.Remove("KeyCount")
	list.Set("Marker", r.encode(r.Get("marker")))
	// S3 gives the last entry of the page. Garage gives a name that the entry stands for.
	if prefix, found := r.commonPrefix(r.decode(list.Get("NextMarker"))); found {
		list.Set("NextMarker", r.encode(prefix))
	}
}

func (r Request) mendUploads(list *s3xml.Document, owner s3xml.Elements) error {
	if r.asksForNothing("max-uploads") {
		empty(list, "MaxUploads")
	}
	list.Set("KeyMarker", r.encode(r.Get("key-marker")))
	list.Set("UploadIdMarker", r.Get("upload-id-marker"))

	uploads, err := childrenOfEach(list.Remove("Upload"))
	if err != nil {
		return err
	}
	// Garage sorts a page by upload id.
	slices.SortStableFunc(uploads, func(a, b s3xml.Elements) int {
		return cmp.Or(cmp.Compare(r.decode(a.Get("Key")), r.decode(b.Get("Key"))), cmp.Compare(a.Get("Initiated"), b.Get("Initiated")))
	})
	for _, upload := range uploads {
		SetOwner(&upload, owner)
		list.Elements = append(list.Elements, s3xml.Parent("Upload", upload...))
	}

	prefixes, err := childrenOfEach(list.Remove("CommonPrefixes"))
	if err != nil {
		return err
	}
	for _, prefix := range prefixes {
		// Garage says that it has encoded these, and has not.
		list.Elements = append(list.Elements, s3xml.Parent("CommonPrefixes", s3xml.Text("Prefix", r.encode(prefix.Get("Prefix")))))
	}
	return nil
}

// SetOwner replaces the made-up user that Garage names for an upload.
func SetOwner(upload *s3xml.Elements, owner s3xml.Elements) {
	upload.Put(s3xml.Parent("Initiator", owner...))
	upload.Put(s3xml.Parent("Owner", owner...))
}

func childrenOfEach(elements s3xml.Elements) (each []s3xml.Elements, err error) {
	each = make([]s3xml.Elements, len(elements))
	for i, element := range elements {
		if each[i], err = element.Children(); err != nil {
			return nil, err
		}
	}
	return each, nil
}

// asksForNothing reports whether a limit is zero, which Garage raises to one.
func (r Request) asksForNothing(limitParam string) bool {
	limit, err := strconv.Atoi(r.Get(limitParam))
	return err == nil && limit == 0
}

// empty makes a page the answer to a limit of zero. It is not truncated, or a client would ask for ever.
func empty(list *s3xml.Document, limitElement string) {
	list.Remove("Contents", "Upload", "CommonPrefixes", "NextMarker", "NextContinuationToken", "NextKeyMarker", "NextUploadIdMarker")
	list.Set(limitElement, "0")
	list.Set("IsTruncated", "false")
}
