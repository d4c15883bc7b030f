package operating

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// devSandbox is a running `platformd dev`.
type devSandbox struct {
	*process.Process
	t   *testing.T
	dir string
}

func startDev(t *testing.T, args ...string) devSandbox {
	t.Helper()
	dir := t.TempDir()
	started, err := process.Start(process.Spec{
		Path: sandboxtest.Binary(t),
		Args: append([]string{"dev", "--dir=" + dir}, args...),
		Env:  os.Environ(),
		Log:  filepath.Join(t.TempDir(), "dev.log"),
	})
	require.NoError(t, err)
	t.Cleanup(func() { started.Stop(time.Minute) })
	return devSandbox{started, t, dir}
}

// await fails at once if the sandbox ends.
func (d devSandbox) await(check func() error) {
	d.t.Helper()
	sandboxtest.Eventually(d.t, func() error {
		require.False(d.t, d.Exited(), "platformd dev has ended:\n%s", d.Log())
		return check()
	})
}

func (d devSandbox) awaitOutput(pattern string) {
	d.t.Helper()
	d.await(func() error {
		if output := d.Log(); !regexp.MustCompile(pattern).MatchString(output) {
			return fmt.Errorf("nothing matches %q in:\n%s", pattern, output)
		}
		return nil
	})
}

// signal reaches one of this sandbox's programs, which it knows by its log file.
func (d devSandbox) signal(program string, signal syscall.Signal) {
	d.t.Helper()
	found := processesIn(d.t, filepath.Join(d.dir, "logs", program+".log"))
	require.Len(d.t, found, 1, program)
	require.NoError(d.t, syscall.Kill(found[0], signal))
}

// processesIn returns the ids of the processes that log to a path or below it.
func processesIn(t *testing.T, path string) (found []int) {
	links, err := filepath.Glob("/proc/[0-9]*/fd/2")
	require.NoError(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); target == path || strings.HasPrefix(target, path+"/") {
			id, err := strconv.Atoi(strings.Split(link, "/")[2])
			require.NoError(t, err)
			found = append(found, id)
		}
	}
	return found
}

func (d devSandbox) kubectl(args ...string) (string, error) {
	args = append([]string{"--kubeconfig=" + filepath.Join(d.dir, "kubeconfig"), "--cache-dir=" + filepath.Join(d.dir, "kubectl")}, args...)
	out, err := exec.CommandContext(d.t.Context(), filepath.Join(d.dir, "bin", "kubectl"), args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return string(out), nil
}

func TestDevOutlivesAStalledAPIServer(t *testing.T) {
	t.Parallel()
	dev := startDev(t, "autoexpand", "--usage-interval=200ms", "--lease-duration=9s")
	dev.awaitOutput("(?m)^ready")
	dev.await(func() error {
		_, err := dev.kubectl("get", "lease", daemon.Name, "--namespace="+daemon.DefaultNamespace)
		return err
	})

	t.Log("The daemon loses its Lease, and its next start fails too")
	dev.signal("kube-apiserver", syscall.SIGSTOP)
	dev.awaitOutput("cannot reach the API server.*starting it again")

	t.Log("The controller manager ends during the stall")
	dev.signal("kube-controller-manager", syscall.SIGKILL)
	dev.awaitOutput("kube-controller-manager ended")
	dev.signal("kube-apiserver", syscall.SIGCONT)

	t.Log("The controller manager binds a claim, and the daemon measures it")
	dev.await(func() error {
		_, err := dev.kubectl("apply", "--server-side", "--validate=false", "--filename=../../deploy/examples/autoexpand.yaml")
		return err
	})
	dev.await(func() error {
		reason, err := dev.kubectl("get", "autoexpand", "data", `--output=jsonpath={.status.conditions[?(@.type=="Ready")].reason}`)
		if err == nil && reason != "BelowThreshold" {
			return fmt.Errorf("the policy's reason is %q", reason)
		}
		return err
	})

	dev.Stop(time.Minute)
	require.NoError(t, dev.Wait(), dev.Log())
	require.Empty(t, processesIn(t, dev.dir))
}

func TestDevEndsOnAFlagThatTheDaemonRefuses(t *testing.T) {
	t.Parallel()
	dev := startDev(t, "autoexpand", "--usage-source=guess")
	sandboxtest.Eventually(t, func() error {
		if !dev.Exited() {
			return fmt.Errorf("it still runs:\n%s", dev.Log())
		}
		return nil
	})
	require.Error(t, dev.Wait())
	require.Regexp(t, `^error: [^\n]*--usage-source is "guess"; use kubelet[^\n]*\n$`, dev.Log())
	require.Empty(t, processesIn(t, dev.dir))
}
