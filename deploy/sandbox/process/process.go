// Package process runs child programs that cannot outlive their parent.
package process

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const pollInterval = 50 * time.Millisecond

// Spec says what to run.
type Spec struct {
	Path string
	Args []string
	Env  []string // the whole environment, but for GORACE
	Log  string   // the file that output is appended to
	// Group is the group id to run with, if not zero. That needs root.
	Group uint32
}

// Process is a running child, in a process group of its own so that a Ctrl-C
// reaches only the parent, which stops its children in order.
type Process struct {
	spec   Spec
	pid    int
	offset int64 // where this run's output starts in the log
	done   chan struct{}
	err    error
}

// Start starts the program.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(spec.Path, spec.Args...) //nolint:noctx // Stop and Kill end it.
	cmd.Env = append([]string{}, spec.Env...)
	// A build with the race detector must report to the same place as its parent.
	if options, set := os.LookupEnv("GORACE"); set {
		cmd.Env = append(cmd.Env, "GORACE="+options)
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = attributes()
	if spec.Group != 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(os.Getuid()), Gid: spec.Group, NoSetGroups: true}
	}

	p := &Process{spec: spec, offset: info.Size(), done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		p.pid = cmd.Process.Pid
		started <- nil
		p.err = cmd.Wait()
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // What it leaves behind, as a container runtime does.
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the id of the process and of its group.
func (p *Process) PID() int { return p.pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the end of the process and returns its exit error.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal signals the process and its children.
func (p *Process) Signal(signal syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(-p.pid, signal)
	}
}

// Kill is kill -9. It returns when the process has ended.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM, and kills the process if it outlasts grace.
func (p *Process) Stop(grace time.Duration) {
	if p.Exited() {
		return
	}
	_ = syscall.Kill(p.pid, syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Log returns what the process has printed.
func (p *Process) Log() string {
	output, err := os.ReadFile(p.spec.Log)
	if err != nil || int64(len(output)) < p.offset {
		return ""
	}
	return string(output[p.offset:])
}

// Ended describes the end of a process that should have gone on.
func (p *Process) Ended() error {
	return fmt.Errorf("%s ended: %s (see %s)", filepath.Base(p.spec.Path), LastLine([]byte(p.Log())), p.spec.Log)
}

// Await returns once ready passes. It fails if the process or ctx ends first.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.Ended()
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready (see %s): %w", filepath.Base(p.spec.Path), p.spec.Log, err)
		case <-time.After(pollInterval):
		}
	}
}

// LastLine returns the last line of a program's output, where it says why it failed.
func LastLine(output []byte) string {
	output = bytes.TrimSpace(output)
	return string(output[bytes.LastIndexByte(output, '\n')+1:])
}
