// Package s3xml edits the XML documents that Garage sends.
//
// It does not use encoding/xml, for two reasons. An object's name may hold control characters, which that package
// refuses or replaces. And an element that needs no change is passed on as it is, so a long listing stays cheap.
//
// It is for Garage's replies only, never for a client's request: it knows no comments or CDATA, and no element that
// holds one of its own name.
package s3xml

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

// Element is one element, whose children are not parsed.
type Element struct {
	Name string
	// Content is the XML between the element's tags.
	Content string
	// attributes is what follows the name in the start tag.
	attributes string
}

// Elements are the children of one element.
type Elements []Element

// Document is a whole reply.
type Document struct {
	// Root is the name of the outermost element.
	Root string
	Elements
	attributes string
}

var (
	escaper   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;")
	unescaper = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">", "&quot;", `"`, "&apos;", "'", "&#13;", "\r")
)

// New returns an empty document in S3's namespace.
func New(root string) *Document {
	return &Document{Root: root, attributes: ` xmlns="http://s3.amazonaws.com/doc/2006-03-01/"`}
}

// Parse reads a document down to the children of its root.
func Parse(text string) (*Document, error) {
	if strings.HasPrefix(text, "<?") {
		_, text, _ = strings.Cut(text, "?>")
	}
	roots, err := parseElements(text)
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 {
		return nil, fmt.Errorf("the document has %d root elements", len(roots))
	}
	children, err := roots[0].Children()
	return &Document{Root: roots[0].Name, Elements: children, attributes: roots[0].attributes}, err
}

func parseElements(text string) (elements Elements, err error) {
	for {
		text = strings.TrimSpace(text)
		if text == "" {
			return elements, nil
		}
		var element Element
		if element, text, err = cutElement(text); err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
}

func cutElement(text string) (element Element, rest string, err error) {
	tag, rest, closed := strings.Cut(text, ">")
	tag, opened := strings.CutPrefix(tag, "<")
	tag, isEmpty := strings.CutSuffix(tag, "/")
	name, _, _ := strings.Cut(tag, " ")
	if !opened || !closed || name == "" || strings.ContainsAny(name, "</?") || strings.HasSuffix(tag, "/") {
		return Element{}, "", fmt.Errorf("%.40q is not the start of an element", text)
	}
	element = Element{Name: name, attributes: tag[len(name):]}
	if isEmpty {
		return element, rest, nil
	}
	if element.Content, rest, closed = strings.Cut(rest, "</"+name+">"); !closed {
		return Element{}, "", fmt.Errorf("<%.40s> has no end", name)
	}
	return element, rest, nil
}

// Text returns an element that holds text.
func Text(name, text string) Element { return Element{Name: name, Content: escaper.Replace(text)} }

// Parent returns an element that holds others.
func Parent(name string, children ...Element) Element {
	return Element{Name: name, Content: Elements(children).String()}
}

// Children parses the element's content.
func (e Element) Children() (Elements, error) { return parseElements(e.Content) }

// Get returns the text of the first element of that name, or "" if there is none.
func (es Elements) Get(name string) string {
	if at := es.index(name); at >= 0 {
		return unescaper.Replace(es[at].Content)
	}
	return ""
}

// Set gives the element of that name a text, and adds the element if there is none.
func (es *Elements) Set(name, text string) { es.Put(Text(name, text)) }

// Put replaces the first element of the same name, or adds this one.
func (es *Elements) Put(element Element) {
	if at := es.index(element.Name); at >= 0 {
		(*es)[at] = element
		return
	}
	*es = append(*es, element)
}

// Remove takes out every element that has one of the names, and returns them.
func (es *Elements) Remove(names ...string) (removed Elements) {
	*es = slices.DeleteFunc(*es, func(e Element) bool {
		matches := slices.Contains(names, e.Name)
		if matches {
			removed = append(removed, e)
		}
		return matches
	})
	return removed
}

func (es Elements) index(name string) int {
	return slices.IndexFunc(es, func(e Element) bool { return e.Name == name })
}

// String returns the elements as XML.
func (es Elements) String() string {
	var out strings.Builder
	for _, e := range es {
		for _, piece := range [...]string{"<", e.Name, e.attributes, ">", e.Content, "</", e.Name, ">"} {
			out.WriteString(piece)
		}
	}
	return out.String()
}

// String returns the document as XML. Carriage returns are escaped: a parser reads a bare one as a line feed, so a
// client that deletes what it has listed would hit another object.
func (d *Document) String() string {
	root := Element{Name: d.Root, Content: d.Elements.String(), attributes: d.attributes}
	return strings.TrimSpace(xml.Header) + strings.ReplaceAll(Elements{root}.String(), "\r", "&#13;")
}
