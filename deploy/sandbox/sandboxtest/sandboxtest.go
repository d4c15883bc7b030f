// Package sandboxtest gives tests a sandbox and the real platformd binary.
//
//	func TestMain(m *testing.M) { sandboxtest.Main(m) }
//
//	func TestX(t *testing.T) {
//		cluster := sandboxtest.Shared(t)
//		cluster.SharedDaemon(t, "autoexpand", "--usage-interval=200ms")
//		namespace := cluster.Namespace(t, nil)
//		…
//	}
//
// With PLATFORMD_TEST_KEEP set, the sandboxes' folders and logs are kept.
package sandboxtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/programs"
)

var (
	// root holds the sandboxes and the binary of this test process.
	root   string
	shared *Cluster

	binary = sync.OnceValues(func() (string, error) {
		if path := os.Getenv("PLATFORMD_TEST_BINARY"); path != "" {
			if testsDetectRaces() {
				return path, requireRaceDetector(path)
			}
			return path, nil
		}
		path := filepath.Join(root, "platformd")
		race := "-race=" + strconv.FormatBool(testsDetectRaces())
		build := exec.CommandContext(context.Background(), "go", "build", race, "-ldflags=-s -w", "-o", path, "github.com/platformd/platformd")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build platformd: %w\n%s", err, output)
		}
		return path, nil
	})

	startShared = sync.OnceValue(func() (err error) {
		shared, err = start(sandbox.Options{})
		return err
	})
)

// Main runs the tests and then stops the shared sandbox. Call it from TestMain.
// It fails the run if a process that the tests started has raced, or if they have left a goroutine behind.
func Main(m *testing.M) {
	var err error
	if root, err = os.MkdirTemp("", "platformd-test-"); err != nil {
		panic(err)
	}
	// The sandbox passes this on to its processes.
	if err := os.Setenv("GORACE", raceOptions(root)); err != nil {
		panic(err)
	}
	passed := m.Run() == 0
	if shared != nil {
		shared.Stop()
	}
	failure := reportedRaces(root)
	if passed {
		// A test that fails leaves goroutines behind, which would only hide why.
		failure = errors.Join(failure, goleak.Find())
	}
	if os.Getenv("PLATFORMD_TEST_KEEP") != "" {
		fmt.Fprintln(os.Stderr, "kept", root)
	} else {
		_ = os.RemoveAll(root)
	}
	if failure != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", failure)
		os.Exit(1)
	}
}

// Binary returns the path of platformd: PLATFORMD_TEST_BINARY, or else a fresh build.
func Binary(t testing.TB) string {
	t.Helper()
	require.NotEmpty(t, root, "call sandboxtest.Main from TestMain")
	path, err := binary()
	require.NoError(t, err)
	return path
}

// Cluster is a sandbox with helpers that fail the test.
type Cluster struct {
	*sandbox.Sandbox

	mu     sync.Mutex
	daemon *sandbox.Daemon
}

// Shared returns the test binary's one sandbox, starting it on first use.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	Binary(t)
	require.NoError(t, startShared())
	return shared
}

// New starts a sandbox that ends with the test. Of options, set only Bare, Audit, Nodes and PodGroups.
func New(t testing.TB, options sandbox.Options) *Cluster {
	t.Helper()
	Binary(t)
	cluster, err := start(options)
	require.NoError(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

func start(options sandbox.Options) (_ *Cluster, err error) {
	if options.Platformd, err = binary(); err != nil {
		return nil, err
	}
	if options.Dir, err = os.MkdirTemp(root, "sandbox-"); err != nil {
		return nil, err
	}
	options.Progress = os.Stderr
	started, err := sandbox.Start(context.Background(), options)
	if err != nil {
		return nil, err
	}
	return &Cluster{Sandbox: started}, nil
}

// Program returns the path of a pinned program, such as helm, and installs it if need be.
func Program(t testing.TB, name string) string {
	t.Helper()
	paths, err := programs.Find(t.Context(), os.Stderr, name)
	require.NoError(t, err)
	return paths[name]
}
