package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

const daemonGrace = 15 * time.Second

// Daemon is one `platformd run`, acting as the shipped ServiceAccount.
type Daemon struct {
	*process.Process
	// URL serves /healthz, /readyz and /metrics.
	URL string
	// STSEndpoint is this replica's STS. The first replica's is the published one.
	STSEndpoint string

	command *daemonCommand
}

// daemonCommand is how to start a daemon again.
type daemonCommand struct {
	binary string
	args   []string
}

// Stop sends SIGTERM and waits for the daemon to end.
func (d *Daemon) Stop() { d.Process.Stop(daemonGrace) }

// Get returns the body of a path under URL, such as /metrics.
func (d *Daemon) Get(ctx context.Context, path string) (string, error) { return get(ctx, d.URL+path) }

// AwaitReady returns once /readyz passes. It fails if the daemon ends first.
func (d *Daemon) AwaitReady(ctx context.Context) error {
	return d.Await(ctx, func(ctx context.Context) error {
		_, err := d.Get(ctx, "/readyz")
		return err
	})
}

// StartDaemon starts `platformd run args...` without waiting for it. It takes
// the addresses of the first replica that is not running. Give flags as --name=value.
func (s *Sandbox) StartDaemon(args ...string) (*Daemon, error) {
	return s.StartDaemonFrom(s.options.Platformd, args...)
}

// StartDaemonFrom is StartDaemon with another build of platformd.
func (s *Sandbox) StartDaemonFrom(binary string, args ...string) (*Daemon, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := slices.IndexFunc(s.daemons, (*Daemon).Exited)
	if slot < 0 {
		slot = len(s.daemons)
	}
	started, err := process.Start(process.Spec{
		Path: binary,
		Args: append([]string{"run"}, args...),
		Env:  append(inherited(), s.environment(slot)...),
		Log:  s.path("logs", fmt.Sprintf("platformd-%d.log", slot)),
	})
	if err != nil {
		return nil, err
	}
	d := &Daemon{
		Process:     started,
		URL:         "http://" + s.network.at(httpPort+slot).String(),
		STSEndpoint: "https://" + s.network.at(stsPort+slot).String(),
		command:     &daemonCommand{binary, args},
	}
	for _, arg := range args {
		if address, found := strings.CutPrefix(arg, "--http-listen="); found {
			d.URL = "http://" + address
		}
	}
	if slot == len(s.daemons) {
		s.daemons = append(s.daemons, d)
	}
	s.daemons[slot] = d
	return d, nil
}

// inherited passes on the user's settings of the daemon, but never another cluster.
func inherited() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "PLATFORMD_") ||
			strings.HasPrefix(variable, "PLATFORMD_KUBECONFIG=") || strings.HasPrefix(variable, "PLATFORMD_CONTEXT=")
	})
}

func (s *Sandbox) daemonKubeconfig() string { return s.path("daemon.kubeconfig") }

// environment fits `platformd run` to the sandbox. Flags override it.
func (s *Sandbox) environment(slot int) []string {
	spread := "preferred"
	if s.severalNodes() {
		spread = "required"
	}
	return []string{
		"KUBECONFIG=" + s.daemonKubeconfig(),
		"PLATFORMD_HTTP_LISTEN=" + s.network.at(httpPort+slot).String(),
		"PLATFORMD_STS_LISTEN=" + s.network.at(stsPort+slot).String(),
		"PLATFORMD_STS_ENDPOINT=" + s.STSEndpoint(),
		"PLATFORMD_S3_ENDPOINT=" + s.S3Endpoint(),
		"PLATFORMD_STORE_ACCESS=direct",
		"PLATFORMD_STORE_SPREAD=" + spread,
		"PLATFORMD_STORE_HELPER_IMAGE=platformd:sandbox",
		"PLATFORMD_USAGE_SOURCE=kubelet",
		"PLATFORMD_USAGE_INTERVAL=2s",
	}
}

// WriteEnv writes two files for a shell to source: env, after which `platformd
// run` is the daemon of this sandbox, and shell, for kubectl as the administrator.
func (s *Sandbox) WriteEnv() error {
	for name, variables := range map[string][]string{"env": s.environment(0), "shell": {"KUBECONFIG=" + s.Kubeconfig}} {
		script := "export PATH=" + Quote(s.path("bin")) + ":\"$PATH\"\n"
		for _, variable := range variables {
			key, value, _ := strings.Cut(variable, "=")
			script += "export " + key + "=" + Quote(value) + "\n"
		}
		if err := os.WriteFile(s.path(name), []byte(script), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Quote makes text one word of a POSIX shell.
func Quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/:._-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
