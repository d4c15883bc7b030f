package replica

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"github.com/platformd/platformd/bucket/garage"
)

// The watchdog counts checks, not seconds, so a pause of the whole machine does not count against Garage.
const (
	checkInterval = time.Second
	// maxStoppedChecks is short, because a frozen Garage holds up its peers' requests until its connections close.
	maxStoppedChecks = 3
	// maxAsleepChecks is longer, because a wait for some network filesystems looks the same as a deadlock.
	maxAsleepChecks = 30
)

var errFrozen = errors.New("the replica's Garage is frozen")

// activity is what the kernel says of a process.
type activity int

const (
	// working has used the CPU since the last check, or waits for the CPU or the disk. It is also assumed when in doubt.
	working activity = iota
	// asleep has done none of that.
	asleep
	// stopped is halted by a signal or a debugger.
	stopped
)

// check is the result of one health check of Garage.
type check struct {
	// answered is set for any reply to a health request, even one that reports no quorum.
	answered bool
	activity activity
}

// failedChecks counts the checks in a row at which Garage neither answered nor worked.
type failedChecks struct{ checks, stoppedChecks int }

// after never counts a working Garage, however long it is silent. It may be recovering its database or be overloaded, and
// a restart would only make it begin again. The readiness probe keeps clients away from it.
func (s failedChecks) after(c check) failedChecks {
	switch {
	case c.answered || c.activity == working:
		return failedChecks{}
	case c.activity == stopped:
		return failedChecks{checks: s.checks + 1, stoppedChecks: s.stoppedChecks + 1}
	}
	return failedChecks{checks: s.checks + 1}
}

// frozenError returns an errFrozen if Garage should be killed.
func (s failedChecks) frozenError() error {
	switch {
	case s.stoppedChecks >= maxStoppedChecks:
		return fmt.Errorf("%w: its process was stopped by a signal or a debugger", errFrozen)
	case s.checks >= maxAsleepChecks:
		return fmt.Errorf("%w: it neither answered nor did any work at %d checks in a row", errFrozen, s.checks)
	}
	return nil
}

// runWatched runs Garage to its end, or kills it and returns an errFrozen.
func runWatched(ctx context.Context, cmd *exec.Cmd, client *garage.Client) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	watchdogResult := make(chan error)
	go func() {
		frozen := awaitFreeze(ctx, cmd.Process.Pid, client)
		if frozen != nil {
			_ = cmd.Process.Kill() // It may have ended by itself.
		}
		watchdogResult <- frozen
	}()
	err := cmd.Wait()
	cancel()
	if frozen := <-watchdogResult; frozen != nil {
		return frozen
	}
	return err
}

// awaitFreeze returns nil when ctx ends.
func awaitFreeze(ctx context.Context, pid int, client *garage.Client) error {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	var failed failedChecks
	var last processSample
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		c := check{answered: answers(ctx, client)}
		if !c.answered {
			sample := sampleProcess(pid)
			c.activity = sample.activitySince(last)
			last = sample
		}
		failed = failed.after(c)
		if err := failed.frozenError(); err != nil {
			return err
		}
	}
}

func answers(ctx context.Context, client *garage.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	err := client.Healthy(ctx)
	_, refused := errors.AsType[*garage.Error](err)
	return err == nil || refused
}

// processSample is empty where /proc cannot be read.
type processSample struct {
	// threadStates has the letter that ps shows for each thread.
	threadStates []string
	cpuTicks     uint
}

func sampleProcess(pid int) processSample {
	threads, err := procfs.AllThreads(pid)
	if err != nil {
		return processSample{}
	}
	var sample processSample
	for _, thread := range threads {
		stat, err := thread.Stat()
		if err != nil {
			return processSample{}
		}
		sample.threadStates = append(sample.threadStates, stat.State)
		sample.cpuTicks += stat.UTime + stat.STime
	}
	return sample
}

func (s processSample) activitySince(last processSample) activity {
	sleeping := 0
	for _, state := range s.threadStates {
		switch state {
		case "T", "t":
			return stopped
		case "S":
			sleeping++
		}
	}
	allSleeping := sleeping > 0 && sleeping == len(s.threadStates)
	if allSleeping && s.cpuTicks == last.cpuTicks {
		return asleep
	}
	return working
}
