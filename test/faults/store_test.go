//go:build long && linux

package faults

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var (
	storeFaults    = flag.Int("store-faults", 100, "how many faults strike the store; each kind strikes at least once")
	storeSandboxes = flag.Int("store-sandboxes", 4, "how many sandboxes share those faults, side by side")
	storeKinds     = flag.String("store-kinds", "", "the kinds of those faults, with commas between them (default all)")
	probeTimeout   = flag.Duration("store-probe-timeout", 2*time.Second, "how long a request may take before S3 counts as away")
)

const (
	// turnsVariable gives a child process its faults, as JSON.
	turnsVariable = "PLATFORMD_TEST_TURNS"
	// maxFailures ends a lane whose sandboxes keep failing.
	maxFailures = 4
)

// TestTheStoreMendsItself deals the faults to lanes. A lane runs its sandbox in a child process, which has a network
// namespace of its own, can fail alone, and whose processor time can be read.
func TestTheStoreMendsItself(t *testing.T) {
	if encoded := os.Getenv(turnsVariable); encoded != "" {
		playTurns(t, encoded)
		return
	}
	// It is not parallel: its sandboxes use all of a small machine, and would starve the other suites.
	require.Positive(t, *storeFaults, "-store-faults")
	require.Positive(t, *storeSandboxes, "-store-sandboxes")
	require.Positive(t, *probeTimeout, "-store-probe-timeout")
	chosen, err := chooseKinds(*storeKinds, mayDropPackets())
	require.NoError(t, err)
	if !mayDropPackets() {
		t.Log("Partitions are left out: they need root, nft and ip.")
	}
	// The children have no network to install them.
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl", "garage"} {
		sandboxtest.Program(t, program)
	}

	began := time.Now()
	results := &tally{t: t}
	var lanes sync.WaitGroup
	for number, turns := range deal(chosen, *storeFaults, *storeSandboxes, *seed) {
		l := lane{t: t, number: number + 1, binary: sandboxtest.Binary(t), results: results}
		lanes.Go(func() { l.run(turns) })
	}
	lanes.Wait()
	t.Logf("seed %d, %d sandboxes, %s:\n%s", *seed, *storeSandboxes, time.Since(began).Round(time.Second), results.table())
}

type lane struct {
	t       *testing.T
	number  int
	binary  string
	results *tally
}

// run goes on in a new sandbox after a fault that fails.
func (l lane) run(turns []turn) {
	for failures := 0; len(turns) > 0 && failures < maxFailures; failures++ {
		passed, struck, err := l.runChild(turns)
		if err == nil {
			return
		}
		if struck == nil {
			l.t.Errorf("sandbox %d failed before its first fault or after its last: %v", l.number, err)
			turns = turns[passed:]
			continue
		}
		l.t.Errorf("sandbox %d failed at %+v: %v", l.number, *struck, err)
		l.results.fail(*struck)
		if !struck.Extra {
			passed++
		}
		turns = turns[passed:]
	}
	if len(turns) > 0 {
		l.t.Errorf("sandbox %d keeps failing, so %d faults were left out", l.number, len(turns))
	}
}

// runChild returns how many of the turns passed, and the one that was under way at the end, if any. It keeps the folder of a sandbox that fails.
func (l lane) runChild(turns []turn) (passed int, struck *turn, _ error) {
	encoded, err := json.Marshal(turns)
	if err != nil {
		return 0, nil, err
	}
	dir, err := os.MkdirTemp("", "faults-")
	if err != nil {
		return 0, nil, err
	}
	outcomes, sink, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer outcomes.Close()

	var output bytes.Buffer
	child := exec.CommandContext(l.t.Context(), os.Args[0], "-test.run=^"+l.t.Name()+"$", "-test.v", "-store-probe-timeout="+probeTimeout.String())
	// The last value of a variable holds, so the user's patience overrides this one.
	child.Env = slices.Concat([]string{"PLATFORMD_TEST_PATIENCE=4m"}, os.Environ(), []string{
		turnsVariable + "=" + string(encoded), "PLATFORMD_TEST_BINARY=" + l.binary, "PLATFORMD_TEST_KEEP=1", "TMPDIR=" + dir,
	})
	child.Stdout, child.Stderr, child.ExtraFiles = &output, &output, []*os.File{sink}
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if mayDropPackets() {
		child.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	}
	// The kernel kills the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := time.Now()
	err = child.Start()
	_ = sink.Close()
	if err != nil {
		return 0, nil, err
	}
	for decoder := json.NewDecoder(outcomes); ; {
		var o outcome
		if decoder.Decode(&o) != nil {
			break
		}
		if o.Took == 0 {
			struck = &o.turn
			continue
		}
		struck = nil
		l.results.add(l.number, o)
		if !o.Extra {
			passed++
		}
	}
	if err := child.Wait(); err != nil {
		return passed, struck, fmt.Errorf("%w; its logs are in %s:\n%s", err, filepath.Join(dir, "platformd-test-*", "sandbox-*", "logs"), &output)
	}
	for line := range strings.Lines(output.String()) {
		if _, summary, found := strings.Cut(line, summaryPrefix); found {
			l.t.Logf("sandbox %d: %s", l.number, strings.TrimSpace(summary))
		}
	}
	l.t.Logf("sandbox %d took %s", l.number, time.Since(began).Round(time.Second))
	return passed, nil, os.RemoveAll(dir)
}

// summaryPrefix marks the lines of a child that are shown even if it passes.
const summaryPrefix = "in all: "

// playTurns is the child's part.
func playTurns(t *testing.T, encoded string) {
	var turns []turn
	require.NoError(t, json.Unmarshal([]byte(encoded), &turns))
	const firstExtraFile = 3
	syscall.CloseOnExec(firstExtraFile)
	report := json.NewEncoder(os.NewFile(firstExtraFile, "outcomes"))

	s := newSite(t, turns[0].Replicas)
	// Each turn is reported twice: with no figures when it begins, and again when it has passed.
	play := func(next turn) {
		require.NoError(t, report.Encode(outcome{turn: next}))
		require.NoError(t, report.Encode(s.play(next)))
	}
	for _, next := range turns {
		if next.Replicas != s.replicas {
			play(turn{Kind: kindThatLeaves(next.Replicas), Replicas: s.replicas, Seed: next.Seed, Extra: true})
		}
		play(next)
	}
	t.Log(summaryPrefix + s.load.finish())
}
