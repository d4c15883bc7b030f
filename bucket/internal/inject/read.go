package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const separator = "---\n"

// document is one YAML document of a file.
type document struct {
	// separator is the line that starts it, if any, and source the lines after that.
	separator string
	source    string
	// tree is nil if the document is empty. original stays as it was read.
	tree     *yaml.Node
	original *yaml.Node
}

var separatorLine = regexp.MustCompile(`^---[ \t]*(#.*)?\n$`)

// readDocuments takes a file as editors save it: in UTF-8 or UTF-16, with or without a byte-order mark, with any line ends.
func readDocuments(file []byte) ([]*document, error) {
	file, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, fmt.Errorf("save the manifest as UTF-8: %w", err)
	}
	content := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file))
	if converted, isJSON := jsonToYAML(content); isJSON {
		content = converted
	}
	if !strings.HasSuffix(content, "\n") {
		content += "\n"
	}

	documents := split(content)
	linesBefore := 0
	for _, d := range documents {
		linesBefore += strings.Count(d.separator, "\n")
		if d.tree, err = parse(d.source); err != nil {
			// Parse it again in its place, for the file's own line numbers.
			_, err = parse(strings.Repeat("\n", linesBefore) + d.source)
			return nil, fmt.Errorf("the manifest is not valid; correct it, or render it first if it is a template: %w", err)
		}
		d.original, _ = parse(d.source)
		linesBefore += strings.Count(d.source, "\n")
	}
	return documents, nil
}

// split cuts at the lines where kubectl does.
func split(content string) []*document {
	documents := []*document{{}}
	start, end := 0, 0
	for line := range strings.Lines(content) {
		end += len(line)
		if separatorLine.MatchString(line) {
			documents = append(documents, &document{separator: line})
			start = end
		}
		documents[len(documents)-1].source = content[start:end]
	}
	return documents
}

// parse returns nil for an empty document.
func parse(source string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	var tree, next yaml.Node
	if err := decoder.Decode(&tree); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&next); err == nil {
		return nil, fmt.Errorf("line %d: put --- on a line of its own between documents", next.Line)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	// Decoding finds repeated keys, and aliases that never end.
	var value any
	if err := tree.Decode(&value); err != nil || value == nil {
		return nil, err
	}
	if root := tree.Content[0]; text(root, "kind") == "" {
		return nil, fmt.Errorf("line %d: this is no Kubernetes object, since it has no kind", root.Line)
	}
	return &tree, nil
}

// jsonToYAML converts one JSON object, or several in a row, and keeps the order of keys.
func jsonToYAML(content string) (_ string, isJSON bool) {
	if !strings.HasPrefix(strings.TrimSpace(content), "{") {
		return "", false
	}
	var documents []string
	for stream := json.NewDecoder(strings.NewReader(content)); ; {
		var object json.RawMessage
		if err := stream.Decode(&object); err != nil {
			return strings.Join(documents, separator), errors.Is(err, io.EOF)
		}
		tokens := json.NewDecoder(bytes.NewReader(object))
		tokens.UseNumber()
		converted, err := encode(jsonNode(tokens), defaultLayout)
		if err != nil {
			return "", false
		}
		documents = append(documents, converted)
	}
}

// jsonNode reads one value of valid JSON. The YAML parser cannot: it refuses some of JSON's escapes.
func jsonNode(tokens *json.Decoder) *yaml.Node {
	token, _ := tokens.Token()
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for tokens.More() {
			node.Content = append(node.Content, jsonNode(tokens))
		}
		_, _ = tokens.Token()
		return node
	case string:
		return scalar(token)
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
}
