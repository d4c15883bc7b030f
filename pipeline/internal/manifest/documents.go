package manifest

import (
	"bytes"
	"errors"
	"io"

	yamlv3 "go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// Documents returns the JSON of each YAML document in a file as editors save it: in UTF-8 or UTF-16, with or without a
// byte-order mark, with any line ends. Empty documents are left out, and a repeated key is an error.
func Documents(file []byte) ([][]byte, error) {
	file, _, err := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), file)
	if err != nil {
		return nil, err
	}
	var documents [][]byte
	decoder := yamlv3.NewDecoder(bytes.NewReader(file))
	for {
		var node yamlv3.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		// This parser lets a key override a merged one and still refuses a repeated key. The values come from kubectl's
		// parser, which reads a bare yes or 0755 differently.
		var checked any
		if err := node.Decode(&checked); err != nil {
			return nil, err
		}
		if checked == nil {
			continue
		}
		text, err := yamlv3.Marshal(untagMerges(&node))
		if err != nil {
			return nil, err
		}
		document, err := yaml.YAMLToJSON(text)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// untagMerges has merge keys written as a plain <<, without a tag. It also drops comments, which the encoder can misplace.
func untagMerges(node *yamlv3.Node) *yamlv3.Node {
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	for _, child := range node.Content {
		untagMerges(child)
	}
	return node
}
