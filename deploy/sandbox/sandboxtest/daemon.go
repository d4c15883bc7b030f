package sandboxtest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox"
)

const logTail = 40

// Daemon starts `platformd run args...`, waits until it is ready, and stops it
// when the test ends. Ready is not leading: after a Kill, the next daemon waits
// out the Lease, which --lease-duration shortens and DropLease skips.
func (c *Cluster) Daemon(t testing.TB, args ...string) *sandbox.Daemon {
	t.Helper()
	d := c.startDaemon(t, args)
	t.Cleanup(d.Stop)
	showLogOnFailure(t, d)
	return d
}

// SharedDaemon is Daemon for one that all tests of the sandbox share. The first call's args hold.
func (c *Cluster) SharedDaemon(t testing.TB, args ...string) *sandbox.Daemon {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.daemon == nil || c.daemon.Exited() {
		c.daemon = c.startDaemon(t, args)
	}
	showLogOnFailure(t, c.daemon)
	return c.daemon
}

func (c *Cluster) startDaemon(t testing.TB, args []string) *sandbox.Daemon {
	t.Helper()
	// A busy test machine can starve a leader for longer than the default Lease allows.
	d, err := c.StartDaemon(append([]string{"--lease-duration=60s"}, args...)...)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	require.NoError(t, d.AwaitReady(ctx))
	return d
}

func showLogOnFailure(t testing.TB, d *sandbox.Daemon) {
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(d.Log(), "\n")
			t.Logf("the end of the daemon's log:\n%s", strings.Join(lines[max(0, len(lines)-logTail):], "\n"))
		}
	})
}

// Metric returns the value of a series, written as /metrics prints it: name{a="x",b="y"}.
func Metric(ctx context.Context, d *sandbox.Daemon, series string) (value float64, found bool) {
	metrics, _ := d.Get(ctx, "/metrics")
	for line := range strings.Lines(metrics) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value, err == nil
		}
	}
	return 0, false
}

// Command returns `platformd args...`, acting as the administrator.
func (c *Cluster) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true", RaceVariable()}
	return cmd
}

// Platformd runs Command to its end.
func (c *Cluster) Platformd(t testing.TB, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := c.Command(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}
