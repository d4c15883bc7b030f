// Package message makes text from other systems fit into a status or an event.
package message

import (
	"strings"
)

// Shorten cuts text after limit bytes. It drops invalid UTF-8, such as half a character at the cut, which the API server
// would store as something else.
func Shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
