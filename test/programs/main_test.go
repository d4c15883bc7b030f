//go:build long && linux

// Package programs runs the recipes of docs/recipes.md with the real programs, through the agent.
package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/test/internal/recipes"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var daemonArgs = append([]string{"bucket", "sts"}, sandboxtest.StoreFlags...)

// helpers are what a script may call between the steps of a recipe.
const helpers = `
# await COMMAND... waits until the command succeeds, for two minutes at most.
await() {
	for _ in $(seq 1200); do "$@" && return; sleep 0.1; done
	echo "gave up waiting for: $*" && return 1
}
# kill_store_after BYTES has the store killed once that much more has passed through the agent. With 0 it is dead on return.
kill_store_after() {
	echo "$1" >"$HOME/kill.new" && mv "$HOME/kill.new" "$HOME/kill"
	await test -e "$HOME/armed"
}
count_keys() { grep -c 'Got a key' "$AGENT_LOG"; }
has_keys() { test "$(count_keys)" -ge "$1"; }
# outlast_key waits until the present key has expired.
outlast_key() { await has_keys $(($(count_keys) + 3)); }
noise() { head -c "$1" /dev/urandom; }
`

// pod stands in for a pod that inject has made: an agent, and a shell with the variables of the pod's container.
type pod struct {
	*sandboxtest.Space
	t      *testing.T
	direct *sandboxtest.Bucket
	agent  *sandboxtest.Agent
	home   string
	path   []string
	env    []string
}

// newPod is not parallel, since each recipe kills the store.
func newPod(t *testing.T, useTLS bool) *pod {
	cluster := sandboxtest.Shared(t)
	cluster.SharedDaemon(t, daemonArgs...)
	// A short path, since PostgreSQL's socket goes there.
	home, err := os.MkdirTemp("", "recipe-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	p := &pod{Space: cluster.Space(t), t: t, home: home, path: []string{home}}
	p.direct = p.Bucket("data", "1Gi")

	agentFlags := []string{"--key-lifetime=4s"}
	if useTLS {
		agentFlags = append(agentFlags, "--tls-dir="+home)
	}
	p.agent = p.direct.Agent(agentFlags...)

	manifest := filepath.Join(home, "pod.yaml")
	require.NoError(t, os.WriteFile(manifest, []byte("{apiVersion: v1, kind: Pod, spec: {containers: [{name: app}]}}"), 0o600))
	var injected corev1.Pod
	printed := p.Run("bucket", "inject", "data", "-f", manifest, "--image=platformd", "--listen="+p.agent.Address, "--tls="+strconv.FormatBool(useTLS))
	require.NoError(t, yaml.Unmarshal([]byte(printed), &injected))
	container := injected.Spec.Containers[0]
	for _, variable := range container.Env {
		value := variable.Value
		if variable.ValueFrom != nil {
			value = p.direct.Env[variable.ValueFrom.ConfigMapKeyRef.Key]
		}
		for _, mount := range container.VolumeMounts {
			value = strings.Replace(value, mount.MountPath, home, 1)
		}
		p.env = append(p.env, variable.Name+"="+value)
	}
	return p
}

// install puts a program, and those that come with it, on the script's PATH.
func (p *pod) install(name string) string {
	path, err := filepath.EvalSymlinks(sandboxtest.Program(p.t, name))
	require.NoError(p.t, err)
	p.path = append(p.path, filepath.Dir(path))
	return path
}

// run runs a recipe inside a test's script, which must have the store killed.
func (p *pod) run(section, test string) {
	t := p.t
	ctx, cancel := context.WithTimeout(t.Context(), 5*sandboxtest.Patience)
	defer cancel()
	output, err := os.Create(filepath.Join(p.home, "output"))
	require.NoError(t, err)
	defer output.Close()

	shell := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", helpers+recipes.Script(t, section, test))
	shell.Dir = p.home
	shell.Stdout = output
	shell.Stderr = output
	shell.Env = append(p.env, "HOME="+p.home, "TMPDIR="+p.home, "AGENT_LOG="+p.agent.LogFile, "AWS_EC2_METADATA_DISABLED=true",
		"PATH="+strings.Join(append(p.path, os.Getenv("PATH")), ":"))
	shell.SysProcAttr = withoutRoot()
	shell.SysProcAttr.Setpgid = true
	require.NoError(t, shell.Start())
	defer func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }()

	killed := make(chan error, 1)
	go func() { killed <- p.killStoreWhenAsked(ctx) }()
	err = shell.Wait()
	cancel()
	printed, _ := os.ReadFile(output.Name())
	t.Logf("%s", printed)
	require.NoError(t, errors.Join(err, <-killed))
	t.Logf("the agent used %d keys, and answered %d requests with an error of its own", len(p.agent.Keys()), strings.Count(p.agent.Log(), "Refused a request"))
	require.Greater(t, len(p.agent.Keys()), 3)
	require.False(t, p.agent.Exited())
}

// killStoreWhenAsked is the other half of kill_store_after.
func (p *pod) killStoreWhenAsked(ctx context.Context) error {
	var after uint64
	err := sandbox.Poll(ctx, func(context.Context) error {
		text, err := os.ReadFile(filepath.Join(p.home, "kill"))
		if err == nil {
			after, err = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the script never asked for the store to be killed: %w", err)
	}
	arm := func() error { return os.WriteFile(filepath.Join(p.home, "armed"), nil, 0o600) }
	if after > 0 {
		if err := p.awaitTraffic(ctx, after, arm); err != nil {
			return err
		}
	}
	store, runs := p.Node.Process(daemon.DefaultNamespace, storev1.StoreName+"-0-0")
	if !runs {
		return errors.New("the store does not run")
	}
	store.Kill()
	return arm()
}

// awaitTraffic calls begin, and returns once the agent has written that many bytes since.
func (p *pod) awaitTraffic(ctx context.Context, bytes uint64, begin func() error) error {
	agent, err := procfs.NewProc(p.agent.PID())
	if err != nil {
		return err
	}
	start, err := agent.IO()
	if err := errors.Join(err, begin()); err != nil {
		return err
	}
	// This polls faster than sandbox.Poll, to catch a transfer that is under way.
	for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
		if now, err := agent.IO(); err != nil || now.WChar-start.WChar >= bytes {
			return err
		}
	}
	return fmt.Errorf("%d bytes never passed through the agent", bytes)
}

// withoutRoot gives root's script another id in a user namespace, since PostgreSQL refuses to run as root. It can still
// read the programs in root's cache.
func withoutRoot() *syscall.SysProcAttr {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return &syscall.SysProcAttr{}
	}
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getegid(), Size: 1}},
	}
}
