// Package operating tests what an operator touches: starting, stopping, status, doctor, metrics and the examples.
package operating

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	require.NoError(t, err)
	return string(text)
}

// alone runs platformd with no cluster, and returns the one line in which it fails.
func alone(t *testing.T, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), sandboxtest.Binary(t), args...)
	cmd.Env = append([]string{"HOME=" + t.TempDir(), sandboxtest.RaceVariable()}, env...)
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, `^error: [^\n]+\n$`, string(out))
	return string(out)
}

func TestMistakesEndInOneLineThatSaysWhatToDo(t *testing.T) {
	t.Parallel()
	kubeconfig := func(text string) string {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return "--kubeconfig=" + path
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	unreachable := kubeconfig(fmt.Sprintf(`---
{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: a}}], clusters: [{name: a, cluster: {server: "https://%s"}}]}`, closed.Addr()))
	for want, args := range map[string][]string{
		"found no kubeconfig":                 {"status"},
		"the kubeconfig is not usable":        {"run", kubeconfig("clusters: [")},
		"cannot reach the API server":         {"run", unreachable, "--http-listen=127.0.0.1:0"},
		"check --kubeconfig":                  {"doctor", unreachable},
		"that the cluster runs":               {"status", unreachable},
		`there is no part "buckets"`:          {"run", "buckets"},
		"see `platformd run --help`":          {"run", "--store-step=5GB"},
		"did you mean `platformd bucket keys": {"bucket", "kyes"},
		"install micromamba":                  {"dev", "--dir=" + t.TempDir()},
		"holds other files":                   {"dev", "--dir=."},
		"drop --as, or use `platformd run`":   {"dev", "--dir=" + t.TempDir(), "--as=someone"},
		"cannot act as another user":          {"run", unreachable, "--as=someone"},
		"name that user with --as":            {"status", unreachable, "--as-group=readers"},
		"no document of kind Run":             {"pipeline", "validate", "-f", "../../deploy/examples/bucket.yaml"},
	} {
		assert.Contains(t, alone(t, nil, args...), want)
	}
	assert.Contains(t, alone(t, []string{"PLATFORMD_MAX_LIVE_KEYS=many"}, "run"), "correct or unset PLATFORMD_MAX_LIVE_KEYS")
}

func TestTheDemoPassesAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	demo := exec.CommandContext(t.Context(), sandboxtest.Binary(t), "dev", "--demo", "--dir="+dir, "--lease-duration=60s")
	out, err := demo.StdoutPipe()
	require.NoError(t, err)
	demo.Stderr = demo.Stdout
	require.NoError(t, demo.Start())
	lines := bufio.NewScanner(out)
	for !strings.HasPrefix(lines.Text(), "ready") {
		require.True(t, lines.Scan(), "it ended after %q", lines.Text())
	}
	require.Contains(t, alone(t, nil, "dev", "--dir="+dir), "another sandbox runs in")
	require.NotEmpty(t, processesIn(t, dir))
	var tour string
	for lines.Scan() {
		tour += lines.Text() + "\n"
	}
	require.NoError(t, demo.Wait(), tour)
	require.Equal(t, 10, strings.Count(tour, "  ok "), tour)
	require.Empty(t, processesIn(t, dir))
}
