package daemon

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/platformd/platformd/shared/loop"
)

const (
	firstRestart   = 100 * time.Millisecond
	longestRestart = 30 * time.Second
)

type namedTask struct {
	run Task
	log *slog.Logger
}

// runTasks returns when ctx has ended and all tasks have returned.
func runTasks(ctx context.Context, tasks []namedTask) {
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task.supervise(ctx) })
	}
	<-ctx.Done()
	running.Wait()
}

func (t namedTask) supervise(ctx context.Context) {
	backoff := wait.Backoff{Duration: firstRestart, Factor: 2, Cap: longestRestart, Steps: math.MaxInt}
	for {
		err := loop.CatchPanic(func() error { return t.run(ctx) })
		if err == nil || ctx.Err() != nil {
			return
		}
		delay := backoff.Step()
		t.log.Error("A task failed and will start again", "in", delay, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}
