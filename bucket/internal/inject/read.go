package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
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
	if objects := splitJSON(content); objects != nil {
		if content, err = jsonToYAML(objects); err != nil {
			return nil, err
		}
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

// splitJSON returns one JSON object, or several in a row. It returns nil for anything else.
func splitJSON(content string) (objects []json.RawMessage) {
	if !strings.HasPrefix(strings.TrimSpace(content), "{") {
		return nil
	}
	for stream := json.NewDecoder(strings.NewReader(content)); ; {
		var object json.RawMessage
		if err := stream.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			return nil
		}
		objects = append(objects, object)
	}
}

// jsonToYAML keeps the order of keys, and fails rather than change a value.
func jsonToYAML(objects []json.RawMessage) (string, error) {
	documents := make([]string, len(objects))
	for i, object := range objects {
		tokens := json.NewDecoder(bytes.NewReader(object))
		tokens.UseNumber()
		tree := jsonNode(tokens)
		converted, err := encodeLike(tree, object)
		if err != nil {
			// The encoder gets some block scalars wrong.
			walk(tree, quoteBlocks)
			converted, err = encodeLike(tree, object)
		}
		if err != nil {
			return "", fmt.Errorf("JSON object %d cannot be written as YAML; correct it, or give it in YAML: %w", i+1, err)
		}
		documents[i] = converted
	}
	return strings.Join(documents, separator), nil
}

// encodeLike writes a tree, and checks that the text means the same as the JSON.
func encodeLike(tree *yaml.Node, object json.RawMessage) (string, error) {
	written, err := encode(tree, defaultLayout)
	if err != nil {
		return "", err
	}
	var reread any
	if err := yaml.Unmarshal([]byte(written), &reread); err != nil {
		return "", err
	}
	// Going through JSON gives the numbers of both sides one type.
	asJSON, err := json.Marshal(reread)
	if err != nil {
		return "", err
	}
	var got, want any
	if err := errors.Join(json.Unmarshal(asJSON, &got), json.Unmarshal(object, &want)); err != nil {
		return "", err
	}
	if !reflect.DeepEqual(got, want) {
		return "", errors.New("a value would change")
	}
	return written, nil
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
