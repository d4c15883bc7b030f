package inject

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// layout is how a document is indented.
type layout struct {
	indent int
	// compact lists have their dashes under the key, as kubectl prints them.
	compact bool
}

var defaultLayout = layout{indent: 2}

// blankMark stands in for an empty line, which the encoder would drop.
const blankMark = "#platformd-blank-line"

var blankMarkLine = regexp.MustCompile(`(?m)^ *` + blankMark + `$`)

func writeDocuments(documents []*document) ([]byte, error) {
	var file []byte
	for _, d := range documents {
		written, err := d.write()
		if err != nil {
			return nil, err
		}
		file = append(file, d.separator+written...)
	}
	return file, nil
}

// write reads back what it wrote, since the encoder gets some block scalars and comments wrong. It then gives up the
// empty lines and those styles, and fails rather than change a value or lose a comment.
func (d *document) write() (string, error) {
	if sameValue(d.tree, d.original) {
		return d.source, nil
	}
	style := layoutOf(d.original.Content[0])
	markBlankLines(d.tree, strings.Split(d.source, "\n"))
	for _, simplify := range []func(*yaml.Node){spellNulls, unfold, quoteBlocks} {
		walk(d.tree, simplify)
		written, err := encode(d.tree, style)
		written = blankMarkLine.ReplaceAllString(written, "")
		if err == nil && d.isFaithful(written) {
			return written, nil
		}
	}
	return "", fmt.Errorf("%s cannot be written again without a loss; put its comments on lines of their own, or add the agent by hand", object{node: d.tree.Content[0]})
}

// spellNulls writes null for an empty value in braces or brackets, which the encoder would turn into an empty string.
func spellNulls(node *yaml.Node) {
	if node.Style&yaml.FlowStyle == 0 {
		return
	}
	walk(node, func(inner *yaml.Node) {
		if inner.Tag == "!!null" && inner.Value == "" {
			inner.Value = "null"
		}
	})
}

func unfold(node *yaml.Node) {
	if node.Style&yaml.FoldedStyle != 0 {
		node.Style = yaml.LiteralStyle
	}
}

func quoteBlocks(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && strings.Contains(node.Value, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	node.HeadComment = strings.TrimPrefix(strings.TrimPrefix(node.HeadComment, blankMark), "\n")
}

func (d *document) isFaithful(written string) bool {
	reread, err := parse(written)
	faithful := err == nil && sameValue(d.tree, reread) && !strings.Contains(written, blankMark)
	walk(d.original, func(node *yaml.Node) {
		for line := range strings.Lines(node.HeadComment + "\n" + node.LineComment + "\n" + node.FootComment) {
			faithful = faithful && strings.Contains(written, strings.TrimSpace(line))
		}
	})
	return faithful
}

func encode(tree *yaml.Node, style layout) (string, error) {
	// With its tag, a merge key would be written as "!!merge <<".
	var merges []*yaml.Node
	walk(tree, func(node *yaml.Node) {
		if node.Tag == mergeTag {
			node.Tag = ""
			merges = append(merges, node)
		}
	})
	defer func() {
		for _, node := range merges {
			node.Tag = mergeTag
		}
	}()

	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(style.indent)
	if style.compact {
		encoder.CompactSeqIndent()
	}
	if err := encoder.Encode(tree); err != nil {
		return "", err
	}
	err := encoder.Close()
	return out.String(), err
}

// layoutOf follows the document's first nested mapping and its first list.
func layoutOf(root *yaml.Node) layout {
	indents := map[yaml.Kind]int{}
	walk(root, func(node *yaml.Node) {
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			_, known := indents[value.Kind]
			if !known && value.Style&yaml.FlowStyle == 0 && value.Line > key.Line {
				indents[value.Kind] = value.Column - key.Column
			}
		}
	})
	style := layout{indent: max(indents[yaml.MappingNode], defaultLayout.indent)}
	listIndent, hasList := indents[yaml.SequenceNode]
	style.compact = hasList && listIndent < style.indent
	return style
}

// markBlankLines marks the keys and items that have an empty line above them or above their comment.
func markBlankLines(tree *yaml.Node, lines []string) {
	marked := map[int]bool{}
	walk(tree, func(parent *yaml.Node) {
		if parent.Kind == yaml.DocumentNode || parent.Style&yaml.FlowStyle != 0 {
			return
		}
		for i, node := range parent.Content {
			isValue := parent.Kind == yaml.MappingNode && i%2 == 1
			above := node.Line - 1
			if node.HeadComment != "" {
				above -= strings.Count(node.HeadComment, "\n") + 1
			}
			if i == 0 || isValue || above < 1 || above > len(lines) || marked[above] || strings.TrimSpace(lines[above-1]) != "" {
				continue
			}
			marked[above] = true
			node.HeadComment = strings.TrimSuffix(blankMark+"\n"+node.HeadComment, "\n")
		}
	})
}
