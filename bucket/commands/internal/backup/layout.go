// Package backup copies a bucket to another S3 service and back.
//
// A backup is a mirror under one prefix, and holds all of its own state, so a run may be killed anywhere:
//
//	platformd-backup.json   the catalog: whose backup this is, and its last complete run
//	objects/NAME            the copy of an object
//	renamed/DIGEST          the copy of an object whose name another service might refuse or change
//	notes/STAMP             a note that is too long for its copy's metadata, or that of a copy in parts
//
// A run starts in backup.go or restore.go. The decisions are in decide.go.
package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
)

const (
	formatVersion = 1

	catalogPath   = "platformd-backup.json"
	objectsFolder = "objects/"
	renamedFolder = "renamed/"
	notesFolder   = "notes/"

	// A prefix, a folder and a plain name together stay within S3's 1,024 bytes.
	maxPrefixBytes    = 240
	maxPlainNameBytes = 768
	// maxSegmentBytes is the limit of services that keep objects as files.
	maxSegmentBytes = 255
)

// pathOf returns where the copy of an object is, below the prefix.
func pathOf(name string) string {
	if isPlain(name) {
		return objectsFolder + name
	}
	return renamedFolder + digestOf(name)
}

// isPlain reports whether a name also works as the path of a file.
func isPlain(name string) bool {
	isOdd := func(r rune) bool { return unicode.IsControl(r) || r == '\\' || r == 0xFFFE || r == 0xFFFF }
	if len(name) > maxPlainNameBytes || strings.ContainsFunc(name, isOdd) {
		return false
	}
	for segment := range strings.SplitSeq(name, "/") {
		if segment == "" || segment == "." || segment == ".." || len(segment) > maxSegmentBytes {
			return false
		}
	}
	return true
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
