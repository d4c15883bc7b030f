// Package compat checks that all that users of the last release may depend on is still there: Go names, commands, flags,
// chart values, CRD fields and metrics. Only additions pass. Each check has a test beside it which shows that it can fail.
package compat

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/test/internal/release"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// surface maps each thing that a user may depend on to its type, which is empty if it has none.
type surface map[string]string

// breaks lists what the release has and today's surface lacks, or has with another type.
func breaks(released, today surface) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(released)) {
		switch kind, present := today[name]; {
		case !present:
			found = append(found, name+": removed")
		case kind != released[name]:
			found = append(found, fmt.Sprintf("%s: changed from %q to %q", name, released[name], kind))
		}
	}
	return found
}

func requireNoBreaks(t *testing.T, found []string) {
	t.Helper()
	if len(found) > 0 {
		t.Fatalf("these would break users of the release; keep the old form beside the new one:\n%s", strings.Join(found, "\n"))
	}
}

func TestOnlyAdditionsPass(t *testing.T) {
	released := surface{"a": "string"}
	for name, test := range map[string]struct {
		today surface
		want  []string
	}{
		"the same surface passes": {surface{"a": "string"}, nil},
		"an addition passes":      {surface{"a": "string", "b": "int"}, nil},
		"a new name does not":     {surface{"b": "string"}, []string{"a: removed"}},
		"nor does a new type":     {surface{"a": "int"}, []string{`a: changed from "string" to "int"`}},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, breaks(released, test.today)) })
	}
}

// workingTree returns the checkout's root. It looks at every file, because `go test` would otherwise reuse a result after
// a change to files that only child processes read.
func workingTree(t *testing.T) string {
	t.Helper()
	root := release.WorkingTree(t)
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		_, _ = os.Stat(path)
		return nil // A file that went meanwhile is no input.
	}))
	return root
}

// editedCopy returns a tree that holds one folder of another, with the first match of a text in one file replaced.
func editedCopy(t *testing.T, tree, folder, file, old, replacement string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(copied, folder), os.DirFS(filepath.Join(tree, folder))))
	path := filepath.Join(copied, folder, file)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
	return copied
}
