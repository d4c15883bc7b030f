package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/test/internal/release"
)

// apidiffVersion is pinned here and not in go.mod, where users of the library would inherit its requirements.
const apidiffVersion = "v0.0.0-20261121134650-e1094eeca1b5"

func apidiff(t *testing.T, dir string, args ...string) string {
	t.Helper()
	installed := release.Cached(t, "apidiff-"+apidiffVersion, func(folder string) {
		install := release.Command(t, t.TempDir(), "go", "install", "golang.org/x/exp/cmd/apidiff@"+apidiffVersion)
		install.Env = append(install.Env, "GOBIN="+folder)
		release.Output(t, install)
	})
	return release.Output(t, release.Command(t, dir, filepath.Join(installed, "apidiff"), args...))
}

func writeAPI(t *testing.T, tree, file string) { apidiff(t, tree, "-m", "-w", file, release.Module) }

// apiBreaks reads apidiff's report, since it exits with 0 whatever it finds.
func apiBreaks(t *testing.T, releasedAPI, tree string) (found []string) {
	for line := range strings.Lines(apidiff(t, tree, "-m", "-incompatible", releasedAPI, release.Module)) {
		found = append(found, strings.TrimSpace(strings.TrimPrefix(line, "- ")))
	}
	return found
}

func TestEveryGoNameOfTheReleaseStillWorks(t *testing.T) {
	t.Parallel()
	tree := release.Tree(t)
	releasedAPI := release.Built(t, "api-"+apidiffVersion, func(file string) { writeAPI(t, tree, file) })
	requireNoBreaks(t, apiBreaks(t, releasedAPI, workingTree(t)))
}

func TestAChangedGoNameIsFound(t *testing.T) {
	t.Parallel()
	module := func(packages map[string]string) string {
		tree := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(tree, "go.mod"), []byte("module "+release.Module+"\n"), 0o600))
		for path, source := range packages {
			require.NoError(t, os.MkdirAll(filepath.Join(tree, path), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(tree, path, "a.go"), []byte("package a\n"+source), 0o600))
		}
		return tree
	}
	releasedAPI := filepath.Join(t.TempDir(), "api")
	writeAPI(t, module(map[string]string{"kept": "func Gone() {}; func Changed(int) {}", "moved": "", "internal/free": "func Gone() {}"}), releasedAPI)
	require.ElementsMatch(t, []string{
		"./kept.Changed: changed from func(int) to func(string)",
		"./kept.Gone: removed",
		"package " + release.Module + "/moved: removed",
	}, apiBreaks(t, releasedAPI, module(map[string]string{"kept": "func Added() {}; func Changed(string) {}", "internal/free": ""})))
}
