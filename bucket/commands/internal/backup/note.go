package backup

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	markHeader  = metadataPrefix + "platformd-backup"
	markVersion = "v1"
	// An inline note, the rest of the mark and the mirrored headers together stay within S3's 2 KB of metadata.
	maxInlineNote    = 1000
	maxMirroredBytes = 900
)

var (
	errDamaged = errors.New("the copy is damaged")

	portableName  = regexp.MustCompile(`^[a-z0-9-]+$`)
	portableValue = regexp.MustCompile(`^[!-~]+( [!-~]+)*$`)
)

// original is an object as it was in the bucket.
type original struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	ETag string `json:"etag"`
	attributes
}

// stamp changes with the object's content and with each of its attributes.
func (o original) stamp() string {
	text, _ := json.Marshal(o) // Strings and numbers always encode.
	return digestOf(string(text))
}

// note has all that a restore needs besides the bytes, so that nothing depends on what the other service keeps of
// headers and tags.
type note struct {
	original
	PartSize int64 `json:"partSize"`
	// Digests has the MD5 of each part. That is also what S3 checks on arrival, and lists for an unfinished upload.
	Digests []string `json:"md5"`
	// UploadID is the upload that makes the copy, if it is in parts.
	UploadID string `json:"uploadID,omitempty"`
}

// inline returns the note as it goes into a mark, or nothing if it must be an object of its own. The note of a copy in
// parts always is: metadata is fixed before the first part is read.
func (n note) inline() string {
	text, _ := json.Marshal(n) // Strings and numbers always encode.
	if n.Size > n.PartSize || base64.RawURLEncoding.EncodedLen(len(text)) > maxInlineNote {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(text)
}

func parseNote(text []byte, stamp string) (n note, _ error) {
	if err := json.Unmarshal(text, &n); err != nil || n.stamp() != stamp || n.Size < 0 || n.PartSize != partSizeFor(n.Size) {
		return note{}, fmt.Errorf("%w: its note does not match its stamp", errDamaged)
	}
	return n, nil
}

// mark is the value of markHeader: VERSION SEAL STAMP, and the note if that fits.
type mark struct {
	// seal ties the object to one path of one backup. An object without the right one is not ours to replace or delete.
	seal   string
	stamp  string
	inline string
}

func (c catalog) seal(path string) string { return digestOf(c.ID + " " + path) }

// markOf returns false unless this backup wrote the object at this path.
func (c catalog) markOf(path string, stored object) (mark, bool) {
	fields := append(strings.Fields(stored.headers[markHeader]), "")
	if len(fields) < 4 || fields[0] != markVersion || fields[1] != c.seal(path) {
		return mark{}, false
	}
	return mark{seal: fields[1], stamp: fields[2], inline: fields[3]}, true
}

// headersFor returns the mark of a copy, and for other tools' sake those headers of the original that any service takes.
func (c catalog) headersFor(n note) map[string]string {
	headers, room := map[string]string{}, maxMirroredBytes
	for _, name := range slices.Sorted(maps.Keys(n.Headers)) {
		value := n.Headers[name]
		if size := len(name) + len(value); size <= room && name != redirectHeader && portableName.MatchString(name) && portableValue.MatchString(value) {
			headers[name], room = value, room-size
		}
	}
	headers[markHeader] = strings.TrimSpace(strings.Join([]string{markVersion, c.seal(pathOf(n.Name)), n.stamp(), n.inline()}, " "))
	return headers
}

func (m mark) readNote(ctx context.Context, remote Place) (note, error) {
	if m.inline != "" {
		text, _ := base64.RawURLEncoding.DecodeString(m.inline) // What does not decode does not parse.
		return parseNote(text, m.stamp)
	}
	text, err := remote.readSmall(ctx, notesFolder+m.stamp)
	if isAbsent(err) {
		return note{}, fmt.Errorf("%w: its note %s%s is missing", errDamaged, notesFolder, m.stamp)
	}
	if err != nil {
		return note{}, err
	}
	return parseNote(text, m.stamp)
}
