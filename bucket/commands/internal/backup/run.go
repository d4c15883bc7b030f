package backup

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// memoryBudget bounds the bytes of objects in flight. An object that needs more by itself goes alone.
	memoryBudget = 128 << 20
	// attempts is how often an object is taken up when it changes under the run.
	attempts = 5
	// maxStreak is how many objects in a row may fail before the cause is taken for a general one.
	maxStreak = 20
)

// Options are what a backup and a restore share.
type Options struct {
	Store, Remote Place
	// Concurrency is how many objects are worked on at a time.
	Concurrency int
	// VerifyAll also reads the objects that seem to be in place already.
	VerifyAll bool
	Progress  *Progress
}

// Result counts what a run did.
type Result struct {
	Copied, CopiedBytes int64
	Unchanged           int64
	Deleted             int64
	Failed              int64
}

type outcome int

const (
	unchanged outcome = iota
	copied
	// passedOver is for an object that is gone since it was listed, or is not the run's business.
	passedOver
)

// run is the state that a backup and a restore share.
type run struct {
	Options
	// source is the side that is read.
	source Place
	memory *semaphore.Weighted

	mu     sync.Mutex
	result Result
	streak int
}

func newRun(options Options, source Place) *run {
	return &run{Options: options, source: source, memory: semaphore.NewWeighted(memoryBudget)}
}

// forEach calls fn for several items at a time, and stops at the first error.
func forEach[T any](ctx context.Context, concurrency int, items iter.Seq2[T, error], fn func(context.Context, T) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for item, err := range items {
		if err != nil {
			stop(err)
		}
		if ctx.Err() != nil {
			break
		}
		workers.Go(func() error {
			if err := fn(ctx, item); err != nil {
				stop(err)
			}
			return nil
		})
	}
	_ = workers.Wait() // The first error is the context's cause.
	return context.Cause(ctx)
}

// work takes one object through its attempts and counts the outcome. It fails only if the whole run must stop.
func (r *run) work(ctx context.Context, listed entry, attempt func(sent func(int64)) (outcome, error)) error {
	var reported atomic.Int64
	sent := func(bytes int64) {
		reported.Add(bytes)
		r.Progress.advance(0, bytes)
	}
	result, err := attempt(sent)
	for try := 1; try < attempts && errors.Is(err, errChanged); try++ {
		sent(-reported.Load())
		result, err = attempt(sent)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.Progress.advance(1, listed.size-reported.Load())
	streak := r.count(result, listed.size, err)
	if err == nil {
		return nil
	}
	r.Progress.Say("%q: %s", listed.name, brief(err))
	if streak == 0 || streak%maxStreak != 0 {
		return nil
	}
	// Objects that cannot be read must not keep those after them from being copied.
	if _, isSource := errors.AsType[sourceError](err); isSource {
		for _, err := range r.source.list(ctx, "") {
			return err
		}
		return nil
	}
	return fmt.Errorf("gave up after %d failures in a row, the last with %w", streak, brief(err))
}

// count returns how many objects in a row have now failed for a cause that may be a general one.
func (r *run) count(result outcome, size int64, err error) (streak int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case errors.Is(err, errDiffers) || errors.Is(err, errForeign):
		r.result.Failed++
		return 0
	case err != nil:
		r.result.Failed++
		r.streak++
	case result == copied:
		r.result.Copied++
		r.result.CopiedBytes += size
		r.streak = 0
	case result == unchanged:
		r.result.Unchanged++
	}
	return r.streak
}

// transfer runs an upload within the budget of memory.
func (r *run) transfer(ctx context.Context, u *upload) (version, error) {
	need := min(memoryFor(u.from.size), memoryBudget)
	if err := r.memory.Acquire(ctx, need); err != nil {
		return version{}, err
	}
	defer r.memory.Release(need)
	return u.run(ctx)
}
