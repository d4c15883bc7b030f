package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/test/internal/release"
)

const chartFolder = "deploy/chart"

func chartValues(t *testing.T, tree string) surface {
	root := decodeFile[schema](t, filepath.Join(tree, chartFolder, "values.schema.json"))
	found := surface{}
	addSchema(found, "values", root, root.Definitions)
	return found
}

// renderWithReleasedValues does what `helm upgrade --reuse-values` does: the release's defaults take the place of the
// chart's, so a template meets no value that was added since.
func renderWithReleasedValues(t *testing.T, tree string, flags ...string) error {
	chart := t.TempDir()
	require.NoError(t, os.CopyFS(chart, os.DirFS(filepath.Join(tree, chartFolder))))
	defaults, err := os.ReadFile(filepath.Join(release.Tree(t), chartFolder, "values.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(chart, "values.yaml"), defaults, 0o600))
	args := append([]string{"template", "platformd", chart, "--namespace=ops"}, flags...)
	if out, err := exec.CommandContext(t.Context(), sandboxtest.Program(t, "helm"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func TestEveryChartValueOfTheReleaseIsStillThere(t *testing.T) {
	t.Parallel()
	released, today := release.Tree(t), release.WorkingTree(t)
	requireNoBreaks(t, breaks(chartValues(t, released), chartValues(t, today)))
	require.NoError(t, renderWithReleasedValues(t, today))
	require.NoError(t, renderWithReleasedValues(t, today, "--values="+filepath.Join(released, "deploy/testdata/everything.yaml")))
}

func TestAChangedChartValueIsFound(t *testing.T) {
	t.Parallel()
	tree := release.Tree(t)
	released := chartValues(t, tree)
	for name, test := range map[string]struct{ old, replacement, want string }{
		"a value gets a new name":   {`"maxLiveKeys"`, `"maxKeys"`, "values.sts.maxLiveKeys: removed"},
		"an enum loses a value":     {`[1, 3]`, `[3]`, "values.store.replicas = 1: removed"},
		"a shared type changes":     {`"size": {"type": "string"`, `"size": {"type": "integer"`, `values.store.step: changed from "string" to "integer"`},
		"a string becomes an enum":  {`"class": {"type": "string"`, `"class": {"enum": ["a"], "type": "string"`, `values.store.class: changed`},
		"a map's values are others": {`"additionalProperties": {"type": "string"}`, `"additionalProperties": {"type": "integer"}`, "values.podLabels.*: changed"},
	} {
		t.Run(name, func(t *testing.T) {
			edited := editedCopy(t, tree, chartFolder, "values.schema.json", test.old, test.replacement)
			require.Contains(t, strings.Join(breaks(released, chartValues(t, edited)), "\n"), test.want)
		})
	}
	t.Run("a template needs a value that the release lacks", func(t *testing.T) {
		edited := editedCopy(t, tree, chartFolder, "templates/deployment.yaml", ".Values.replicas", ".Values.added.replicas")
		require.ErrorContains(t, renderWithReleasedValues(t, edited), "nil pointer")
	})
}
