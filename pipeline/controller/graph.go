package controller

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/shared/cli"
)

func graphCommand(conn *cli.Connection) *cobra.Command {
	return runCommand(conn, "graph", "Draw a Run's dependencies and flows in Mermaid", func(cmd *cobra.Command, s runRef) error {
		v, err := s.view(cmd.Context())
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), v.mermaid())
		}
		return err
	})
}

// mermaid draws an arrow from each resource to what it depends on, and a dotted one for each flow.
func (v view) mermaid() string {
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	nodes := map[string]string{}
	for i, e := range v.Resources {
		nodes[e.ID] = "n" + strconv.Itoa(i)
		fmt.Fprintf(&out, "  n%d[\"%s<br>%s, %s\"]\n", i, mermaidText(e.ID), mermaidText(e.Object.Kind), mermaidText(string(e.Phase)))
	}
	edge := func(from, arrow, to string) {
		if nodes[from] != "" && nodes[to] != "" {
			fmt.Fprintf(&out, "  %s %s %s\n", nodes[from], arrow, nodes[to])
		}
	}
	for _, e := range v.Resources {
		for _, id := range e.DependsOn {
			edge(e.ID, "-->", id)
		}
		edge(e.Parent, `--o|"owns"|`, e.ID)
		for _, flow := range e.Flows {
			edge(e.ID, `-.->|"`+mermaidText(cmp.Or(flow.Label, " "))+`"|`, flow.To)
		}
	}
	return out.String()
}

// mermaidText writes as a numbered entity whatever Mermaid could take for syntax or markup.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -.,/", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
