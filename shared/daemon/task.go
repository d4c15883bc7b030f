package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/platformd/platformd/shared/loop"
)

const (
	firstRestart = 100 * time.Millisecond
	lastRestart  = 30 * time.Second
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
	for delay := firstRestart; ; delay = min(2*delay, lastRestart) {
		err := loop.CatchPanic(func() error { return t.run(ctx) })
		if err == nil || ctx.Err() != nil {
			return
		}
		t.log.Error("A task failed and will start again", "in", delay, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}
