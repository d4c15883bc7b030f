package gateway

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// Garage skips the elements of an XML body that it does not know, and takes the first of two. A rule or a deletion that
// loses a condition that way hits more objects than it names. So the gateway reads such a body itself, and sends Garage
// one that it has written anew.

// schema says what a kind of XML body may hold.
type schema struct {
	root string
	// children lists the elements that each element may hold. One with no entry holds text.
	children map[string][]string
	// repeated is the one element that may come more than once.
	repeated string
	// unsupported gives the reason for each element that S3 has and the store has not.
	unsupported map[string]string
}

// decode fills document from a body that has only what the schema allows.
func decode[T lifecycle | deletion | tagging](body []byte, s schema, document *T) error {
	if err := s.check(body); err != nil {
		return err
	}
	if err := xml.Unmarshal(body, document); err != nil {
		return s3error.MalformedXML("The body is not a %s: %v.", s.root, err)
	}
	return nil
}

// openElement is an element whose end has not been read yet.
type openElement struct {
	name string
	seen []string
}

func (s schema) check(body []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	open := []openElement{{}}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return s3error.MalformedXML("The body is not XML: %v.", err)
		}
		parent := &open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if err := s.checkChild(parent, token.Name.Local); err != nil {
				return err
			}
			open = append(open, openElement{name: token.Name.Local})
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			allowed := s.children[parent.name]
			if len(allowed) > 0 && len(bytes.TrimSpace(token)) > 0 {
				return s3error.MalformedXML("<%s> holds text. It may hold only %s.", parent.name, strings.Join(allowed, ", "))
			}
		}
	}
}

// checkChild checks that an element may come next within its parent, and notes that it has.
func (s schema) checkChild(parent *openElement, name string) error {
	allowed := s.children[parent.name]
	switch {
	case parent.name == "" && (name != s.root || len(parent.seen) > 0):
		return s3error.MalformedXML("The body must be one <%s>, and has <%.64s>.", s.root, name)
	case parent.name == "":
		// This is the root element.
	case s.unsupported[name] != "":
		return s3error.NotImplemented("<%s> is not supported: %s.", name, s.unsupported[name])
	case len(allowed) == 0:
		return s3error.MalformedXML("<%s> may hold only text, and has <%.64s>.", parent.name, name)
	case !slices.Contains(allowed, name):
		return s3error.MalformedXML("<%s> has <%.64s>. It may hold only %s.", parent.name, name, strings.Join(allowed, ", "))
	case name == s.repeated:
		return nil
	case slices.Contains(parent.seen, name):
		return s3error.MalformedXML("<%s> has <%s> twice.", parent.name, name)
	}
	parent.seen = append(parent.seen, name)
	return nil
}

// exactText is text that keeps the spaces at its ends. Garage trims those that are not written as references.
type exactText string

// MarshalXML implements xml.Marshaler.
func (t exactText) MarshalXML(encoder *xml.Encoder, start xml.StartElement) error {
	var escaped strings.Builder
	if err := xml.EscapeText(&escaped, []byte(t)); err != nil {
		return err
	}
	return encoder.EncodeElement(struct {
		Text string `xml:",innerxml"`
	}{strings.ReplaceAll(escaped.String(), " ", "&#32;")}, start)
}

// number is a count of days or bytes. It refuses a negative value, which in Garage would match every object, and an
// empty one, which encoding/xml would read as zero.
type number uint64

// UnmarshalXML implements xml.Unmarshaler.
func (n *number) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	var text string
	if err := decoder.DecodeElement(&text, &start); err != nil {
		return err
	}
	parsed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return fmt.Errorf("<%s> must be a whole number, zero or more", start.Name.Local)
	}
	*n = number(parsed)
	return nil
}

func (n *number) exceeds(limit number) bool { return n != nil && *n > limit }

// readBody returns the document of a request, checked against the client's checksums. Garage gets another body or none,
// so it cannot check them.
func (x *exchange) readBody() ([]byte, error) {
	body, err := io.ReadAll(x.out.payload.content)
	if err != nil {
		return nil, err
	}
	return body, consumeChecksums(x.out.header, x.out.payload, body)
}

// rewriteDocument replaces the body of a request that says what to delete by one that Garage cannot misread.
func rewriteDocument(x *exchange) error {
	body, err := x.readBody()
	if err != nil {
		return err
	}
	if x.op == putLifecycle {
		body, err = rewriteLifecycle(body)
	} else {
		body, err = rewriteDeletion(x, body)
	}
	x.out.payload = payloadOf(body)
	return err
}
