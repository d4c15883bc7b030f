package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/test/internal/release"
)

var metricRow = regexp.MustCompile("(?m)^\\| `(platformd_\\w+)` \\| (\\w+) \\| ([\\w, ]*) \\|")

// metricsReader returns a function that lists the metrics in a tree's source. A running daemon shows only those that
// have a series at that moment, so it asks the generator of docs/reference.md.
func metricsReader(t *testing.T) func(tree string) surface {
	generator := filepath.Join(t.TempDir(), "reference")
	release.Build(t, release.WorkingTree(t), "./deploy/reference", generator)
	return func(tree string) surface {
		found := surface{}
		for _, row := range metricRow.FindAllStringSubmatch(release.Output(t, release.Command(t, tree, generator, "-metrics")), -1) {
			name, kind, labels := row[1], row[2], row[3]
			found[name] = kind
			for label := range strings.FieldsSeq(strings.ReplaceAll(labels, ",", " ")) {
				found[name+"{"+label+"}"] = ""
			}
		}
		return found
	}
}

func TestEveryMetricOfTheReleaseIsStillThere(t *testing.T) {
	t.Parallel()
	metrics, tree := metricsReader(t), release.Tree(t)
	released := metrics(tree)
	// A generator that no longer recognised a declaration would miss it in both trees.
	documented, err := os.ReadFile(filepath.Join(tree, "docs/reference.md"))
	require.NoError(t, err)
	for _, row := range metricRow.FindAllStringSubmatch(string(documented), -1) {
		require.Contains(t, released, row[1])
	}
	requireNoBreaks(t, breaks(released, metrics(workingTree(t))))
}

func TestAChangedMetricIsFound(t *testing.T) {
	t.Parallel()
	const reads = "platformd_usage_reads_total"
	metrics, tree := metricsReader(t), release.Tree(t)
	edit := func(old, replacement string) surface {
		return metrics(editedCopy(t, tree, "shared/usage", "monitor.go", old, replacement))
	}
	released := edit(reads, reads)
	require.Contains(t, breaks(released, edit(reads, "platformd_reads_total")), reads+": removed")
	require.Equal(t, []string{reads + `: changed from "counter" to "gauge"`}, breaks(released, edit("CounterOpts", "GaugeOpts")))
	require.Equal(t, []string{reads + "{result}: removed"}, breaks(released, edit(`{"result"}`, `{"outcome"}`)))
}
