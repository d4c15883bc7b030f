// Package precondition decides whether a conditional write may go on.
package precondition

import (
	"net/http"
	"slices"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const anyETag = "*"

// Condition is what a write asks of the object that it would replace or delete. The zero value asks nothing.
type Condition struct {
	// absent is If-None-Match: *.
	absent bool
	// etags is If-Match, without quotes.
	etags []string
}

// Object is the present state of an object.
type Object struct {
	Exists bool
	// ETag may have quotes.
	ETag string
}

// Parse reads If-Match and If-None-Match.
func Parse(h http.Header) (Condition, error) {
	var c Condition
	if values := h.Values("If-None-Match"); len(values) > 0 {
		// Some clients put quotes around whatever they send here.
		if unquote(strings.Join(values, ",")) != anyETag {
			return Condition{}, s3error.NotImplemented("On a write, If-None-Match may only be *. To replace a known version, use If-Match.")
		}
		c.absent = true
	}
	for _, value := range h.Values("If-Match") {
		for field := range strings.SplitSeq(value, ",") {
			etag := unquote(field)
			if etag == "" {
				return Condition{}, s3error.InvalidArgument("If-Match has an empty ETag. Give the object's, or * for any.")
			}
			c.etags = append(c.etags, etag)
		}
	}
	return c, nil
}

func unquote(etag string) string { return strings.Trim(strings.TrimSpace(etag), `"`) }

// IsSet reports whether the write is conditional.
func (c Condition) IsSet() bool { return c.absent || len(c.etags) > 0 }

// ComparesContent reports whether the outcome tells the caller something about what the object holds.
func (c Condition) ComparesContent() bool {
	return slices.ContainsFunc(c.etags, func(etag string) bool { return etag != anyETag })
}

// Check returns nil if the object meets the condition, and otherwise the refusal that S3 gives.
func (c Condition) Check(object Object) error {
	matches := slices.Contains(c.etags, anyETag) || slices.Contains(c.etags, unquote(object.ETag))
	switch {
	case len(c.etags) > 0 && !object.Exists:
		return s3error.NoSuchKey("If-Match needs an object of this name, and there is none.")
	case len(c.etags) > 0 && !matches:
		return s3error.FailedCondition("The object's ETag is not the one in If-Match. Read it again.")
	case c.absent && object.Exists:
		return s3error.FailedCondition("An object of this name exists, and If-None-Match asks that none does.")
	default:
		return nil
	}
}
