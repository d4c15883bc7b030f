// Package sandbox runs a local cluster for `platformd dev` and the tests: real
// etcd, kube-apiserver, kube-controller-manager and Garage, and a stand-in node.
// It needs Linux, but neither Docker nor root.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/deploy/sandbox/programs"
)

// startTimeout is generous: tests start sandboxes on machines that are busy.
const startTimeout = 4 * time.Minute

// Options say what to start.
type Options struct {
	// Dir holds all state. Starting again with the same folder finds it.
	Dir string
	// Platformd is the binary that the daemon and the store's pods run.
	Platformd string
	// Bare leaves out kube-controller-manager and the stand-in node.
	Bare bool
	// Audit makes the API server log every write to logs/audit.log.
	Audit bool
	// Progress is told about downloads.
	Progress io.Writer
	// Nodes is how many nodes there are; zero means one. With several, kube-scheduler places the pods, there are more
	// StorageClasses, and the store's replicas must be on different nodes.
	Nodes int
	// PodGroups gives each pod a group id of its own, by which a packet filter can tell whose connection it sees: on
	// loopback all have one source address. It needs root.
	PodGroups bool
}

// Sandbox is a running local cluster.
type Sandbox struct {
	// Dir is the absolute path of Options.Dir.
	Dir string
	// Config, Kube, Dynamic and the file Kubeconfig act as the cluster's administrator.
	Config     *rest.Config
	Kube       kubernetes.Interface
	Dynamic    dynamic.Interface
	Kubeconfig string
	// Node is nil in a bare sandbox.
	Node *node.Node

	options  Options
	programs map[string]string
	network  network
	cleanups []func()
	failed   chan error

	mu           sync.Mutex
	controlPlane map[string]program // by name
	daemons      []*Daemon          // by slot
}

// Start returns once the cluster has the shipped CRDs, RBAC and admission
// policies. It starts no daemon.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the sandbox needs Linux; use `make kind` for a local cluster instead")
	}
	if options.Nodes < 0 || options.Nodes > node.MaxNodes {
		return nil, fmt.Errorf("a sandbox has 1 to %d nodes, not %d", node.MaxNodes, options.Nodes)
	}
	if options.Bare && options.Nodes > 0 {
		return nil, errors.New("a bare sandbox has no nodes; drop Bare or Nodes")
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), options: options, controlPlane: map[string]program{}, failed: make(chan error, 1)}
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) (err error) {
	if err := s.claimDir(); err != nil {
		return err
	}
	needed := []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "garage"}
	if s.severalNodes() {
		needed = append(needed, "kube-scheduler")
	}
	s.programs, err = programs.Find(ctx, s.options.Progress, needed...)
	if err != nil {
		return err
	}
	s.programs["platformd"] = s.options.Platformd
	if err := programs.Link(s.path("bin"), s.programs); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	steps := []func(context.Context) error{s.claimNetwork, s.writeCredentials, s.startEtcd, s.StartAPIServer, s.Install}
	if !s.options.Bare {
		// After the CRDs: the garbage collector looks for new kinds only twice a minute.
		steps = append(steps, s.startControllerManager, s.startNode, s.awaitControllerManager)
	}
	if s.severalNodes() {
		steps = append(steps, s.startScheduler)
	}
	for _, step := range append(steps, s.awaitPolicies) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) claimDir() error {
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("choose another folder with --dir: %w", err)
	}
	const lockFile = "sandbox.lock"
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == lockFile }) {
		return fmt.Errorf("%s holds other files; choose a new or empty folder with --dir", s.Dir)
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("choose another folder with --dir: %w", err)
	}
	lock, err := process.Lock(s.path(lockFile), false)
	if errors.Is(err, process.ErrLocked) {
		return fmt.Errorf("another sandbox runs in %s; stop it, or choose another folder with --dir", s.Dir)
	} else if err != nil {
		return fmt.Errorf("choose another folder with --dir: %w", err)
	}
	s.onStop(func() { _ = lock.Close() })
	return errors.Join(os.MkdirAll(s.path("logs"), 0o700), os.MkdirAll(s.path("pki"), 0o700))
}

func (s *Sandbox) startNode(ctx context.Context) error {
	log, err := os.OpenFile(s.path("logs", "node.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	s.onStop(func() { _ = log.Close() })
	certificate, err := s.certificate()
	if err != nil {
		return err
	}
	s.Node, err = node.Start(ctx, node.Config{
		API:         s.Config,
		Dir:         s.Dir,
		Kubelet:     s.network.at(kubeletPort),
		Certificate: certificate,
		S3:          s.network.s3,
		Platformd:   s.options.Platformd,
		Garage:      s.programs["garage"],
		Nodes:       s.options.Nodes,
		PodGroups:   s.options.PodGroups,
		Log:         slog.New(slog.NewTextHandler(log, nil)),
	})
	if err != nil {
		return err
	}
	s.onStop(s.Node.Stop)
	return nil
}

// Failed delivers the end of etcd, the API server or the controller manager.
func (s *Sandbox) Failed() <-chan error { return s.failed }

// Stop ends everything that the sandbox started. The data stays.
func (s *Sandbox) Stop() {
	s.mu.Lock()
	daemons, cleanups := s.daemons, s.cleanups
	s.daemons, s.cleanups = nil, nil
	s.mu.Unlock()
	for _, d := range daemons {
		d.Stop()
	}
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (s *Sandbox) onStop(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *Sandbox) path(elements ...string) string {
	return filepath.Join(s.Dir, filepath.Join(elements...))
}
