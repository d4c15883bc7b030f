package sandbox

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

const (
	firstRestartDelay = 250 * time.Millisecond
	// maxRestartDelay is far below a kubelet's five minutes, since someone is waiting at a terminal.
	maxRestartDelay = 10 * time.Second
	// stableRun is how long a program must have run for its end to count as a first failure.
	stableRun = time.Minute
)

// Supervise starts etcd, the API server, the controller manager and the daemons again whenever they end, as a kubelet
// would, and tells out why. It returns once ctx has ended; only then call Stop.
func (s *Sandbox) Supervise(ctx context.Context, out io.Writer) {
	var printing sync.Mutex
	report := func(cause error, delay time.Duration) {
		printing.Lock()
		defer printing.Unlock()
		_, _ = fmt.Fprintf(out, "%v; starting it again in %s\n", cause, delay)
	}
	s.mu.Lock()
	controlPlane, daemons := maps.Clone(s.controlPlane), slices.Clone(s.daemons)
	s.mu.Unlock()

	var supervisors sync.WaitGroup
	for name, program := range controlPlane {
		supervisors.Go(func() {
			keepRunning(ctx, program.Process, report, func() (*process.Process, error) { return s.startProgram(name, program.args...) })
		})
	}
	for _, d := range daemons {
		supervisors.Go(func() {
			keepRunning(ctx, d.Process, report, func() (*process.Process, error) {
				next, err := s.StartDaemonFrom(d.command.binary, d.command.args...)
				if err != nil {
					return nil, err
				}
				return next.Process, nil
			})
		})
	}
	supervisors.Wait()
}

func keepRunning(ctx context.Context, running *process.Process, report func(error, time.Duration), start func() (*process.Process, error)) {
	var delay time.Duration
	var err error
	for {
		began := time.Now()
		if err == nil {
			select {
			case <-ctx.Done():
				return
			case <-running.Done():
				err = running.Ended()
			}
		}
		delay = restartDelay(delay, time.Since(began))
		report(err, delay)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		running, err = start()
	}
}

// restartDelay takes the previous delay, which is zero at first, and how long the program then ran.
func restartDelay(previous, ran time.Duration) time.Duration {
	if previous == 0 || ran >= stableRun {
		return firstRestartDelay
	}
	return min(2*previous, maxRestartDelay)
}
