// Package release gives tests the last released version of the project, which the file COMMIT names. Its source and what
// is built from it are kept in the user's cache folder.
package release

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/deploy/sandbox/programs"
)

// Module is the project's module path.
const Module = "github.com/platformd/platformd"

//go:embed COMMIT
var commitFile string

var commit = strings.TrimSpace(commitFile)

// WorkingTree returns the root of the checkout that is being tested.
func WorkingTree(t testing.TB) string {
	t.Helper()
	return filepath.Dir(strings.TrimSpace(Go(t, ".", "env", "GOMOD")))
}

// Tree returns the folder of the release's source. Do not change it.
func Tree(t testing.TB) string {
	t.Helper()
	return Cached(t, filepath.Join("release-"+commit, "tree"), func(tree string) {
		archive := filepath.Join(t.TempDir(), "release.tar")
		git := exec.CommandContext(t.Context(), "git", "archive", "--output="+archive, commit)
		git.Dir = WorkingTree(t)
		out, err := git.CombinedOutput()
		require.NoError(t, err, "%sThe released commit %s must be in this clone; if it is shallow, run `git fetch --unshallow`.", out, commit)
		require.NoError(t, os.Mkdir(tree, 0o700))
		Output(t, exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", tree))
	})
}

// Binary returns the path of the release's platformd.
func Binary(t testing.TB) string {
	t.Helper()
	tree := Tree(t)
	return Built(t, "platformd", func(path string) { Build(t, tree, ".", path) })
}

// Built is Cached for a file that is made from the release by this version of Go.
func Built(t testing.TB, name string, create func(path string)) string {
	t.Helper()
	return Cached(t, filepath.Join("release-"+commit, runtime.Version(), name), create)
}

// Cached returns the path of a file or folder in the user's cache, and has it made if it is missing. create writes to a
// path beside it, so that a run that is interrupted leaves nothing half made.
func Cached(t testing.TB, name string, create func(path string)) string {
	t.Helper()
	cache, err := programs.Cache()
	require.NoError(t, err)
	path := filepath.Join(cache, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	// Several test binaries may ask at once.
	lock, err := process.Lock(path+".lock", true)
	require.NoError(t, err)
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return path
	}
	partial := path + ".partial"
	require.NoError(t, os.RemoveAll(partial))
	create(partial)
	require.NoError(t, os.Rename(partial, path))
	return path
}

// Build compiles a package or a file against the module in tree.
func Build(t testing.TB, tree, source, output string) {
	t.Helper()
	Go(t, tree, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, source)
}

// Go runs the go command in dir, and returns what it prints.
func Go(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return Output(t, Command(t, dir, "go", args...))
}

// Command is for programs that compile Go. Its settings are those of `make build`, whose build cache it then shares
// even when the tests themselves run under the race detector.
func Command(t testing.TB, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	return cmd
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &stderr)
	return string(out)
}
