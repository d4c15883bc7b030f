package replica

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
)

const (
	// Tranquility is how many times the length of its last step a worker of Garage rests.
	urgentTranquility    = 0
	scheduledTranquility = 4

	// A scrub is asked about at a tenth of the time that it has taken so far, within these bounds.
	minScrubPoll = 300 * time.Millisecond
	maxScrubPoll = 30 * time.Second
	scrubRetry   = 5 * time.Second
	// maxIdlePolls ends the wait for a count that Garage will not reach, as when blocks were deleted meanwhile.
	maxIdlePolls = 10
)

var errSuperseded = errors.New("another scrub was asked for")

// scrubber carries out the scrub that the state names. Garage's own scrub reads the files that are there, and so misses a
// block that is gone. The second half of ours has Garage look for every block that its tables name.
type scrubber struct {
	client   *garage.Client
	state    *stateFile
	files    blockFiles
	surveyor *surveyor
	log      *slog.Logger
	// requested is raised when the state has a new scrub.
	requested signal
}

// request returns the scrubs as they are afterwards.
func (s *scrubber) request(request garage.ScrubRequest) garage.Scrubs {
	defer s.requested.raise()
	return s.state.update(func(state *integrityState) {
		if request.Urgent || !state.Scrubs.Running() {
			state.startScrub(request.Urgent)
		}
	}).Scrubs
}

// run works until ctx ends, which must be when Garage does.
func (s *scrubber) run(ctx context.Context) {
	// Garage goes on with a scrub that a restart has cut short.
	resumed := s.state.get().Scrubs.Started
	for ctx.Err() == nil {
		state := s.state.get()
		if !state.Scrubs.Running() {
			select {
			case <-ctx.Done():
			case <-s.requested:
			}
			continue
		}
		pass := scrubPass{scrubber: s, Scrubs: state.Scrubs, urgent: state.UrgentScrub, began: time.Now()}
		err := pass.run(ctx, state.Scrubs.Started == resumed)
		resumed = state.Scrubs.Started
		if err != nil && !errors.Is(err, errSuperseded) && ctx.Err() == nil {
			s.log.Warn("The scrub was held up", "error", err)
			pause(ctx, scrubRetry)
		}
	}
}

// scrubPass is one try at one scrub.
type scrubPass struct {
	*scrubber
	garage.Scrubs
	urgent bool
	began  time.Time
}

func (p scrubPass) run(ctx context.Context, resume bool) error {
	if err := p.files.collectCorrupt(ctx); err != nil && ctx.Err() == nil {
		p.log.Warn("Could not move the corrupt blocks aside", "error", err)
	}
	if err := p.readBlocks(ctx, resume); err != nil {
		return err
	}
	if err := p.findMissingBlocks(ctx); err != nil {
		return err
	}
	// Whoever sees the scrub finished also sees what it has found.
	if err := p.surveyor.survey(ctx); err != nil {
		return err
	}
	if err := p.dropRepaired(ctx); err != nil {
		p.log.Warn("Could not remove the corrupt blocks that are no longer needed", "error", err)
	}
	p.state.update(func(state *integrityState) {
		state.Scrubs.Finished = p.Started
		state.Scrubs.FinishedAt = time.Now()
	})
	p.log.Info("Finished a scrub", "took", time.Since(p.StartedAt).Round(time.Second))
	return nil
}

// await asks until done says so.
func (p scrubPass) await(ctx context.Context, done func([]garage.Worker) (bool, error)) error {
	for pause(ctx, min(max(time.Since(p.began)/10, minScrubPoll), maxScrubPoll)) {
		if p.state.get().Scrubs.Started != p.Started {
			return errSuperseded
		}
		workers, err := p.client.Workers(ctx)
		if err != nil {
			return err
		}
		if isDone, err := done(workers); isDone || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p scrubPass) readBlocks(ctx context.Context, resume bool) error {
	tranquility := scheduledTranquility
	if p.urgent {
		tranquility = urgentTranquility
	}
	if err := p.client.SetScrubTranquility(ctx, tranquility); err != nil {
		return err
	}
	started := resume
	return p.await(ctx, func(workers []garage.Worker) (bool, error) {
		reading := slices.ContainsFunc(workers, isReadingBlocks)
		switch {
		case reading && started:
			return false, nil
		case reading:
			// It has passed some blocks before this scrub was asked for.
			return false, p.client.CommandScrub(ctx, garage.ScrubCancel)
		case started:
			variables, err := p.client.WorkerVariables(ctx)
			if err != nil || !variables.LastScrub.Before(p.StartedAt.Truncate(time.Millisecond)) {
				return true, err
			}
		}
		started = true
		return false, p.client.CommandScrub(ctx, garage.ScrubStart)
	})
}

// findMissingBlocks has Garage put every block into its resync queue, and waits until each has had its turn. The queue's
// length does not tell: it also holds blocks that are due later.
func (p scrubPass) findMissingBlocks(ctx context.Context) error {
	before, err := p.client.ResyncCounts(ctx)
	if err != nil {
		return err
	}
	if err := p.client.Repair(ctx, garage.RepairBlocks); err != nil {
		return err
	}
	if err := p.await(ctx, func(workers []garage.Worker) (bool, error) {
		return !slices.ContainsFunc(workers, isQueueingBlocks), nil
	}); err != nil {
		return err
	}
	queued, err := p.client.ResyncCounts(ctx)
	if err != nil {
		return err
	}
	if err := p.wakeResync(ctx); err != nil {
		return err
	}
	idlePolls := 0
	return p.await(ctx, func(workers []garage.Worker) (bool, error) {
		idlePolls++
		if slices.ContainsFunc(workers, isResyncing) {
			idlePolls = 0
		}
		now, err := p.client.ResyncCounts(ctx)
		// A worker also shows as idle during its first step. A block that has failed is skipped until its next retry.
		cameToRest := idlePolls > 0 && now.Attempts+now.Failing >= before.Attempts+before.Blocks
		// Under steady writes the worker may never be seen idle.
		passedAll := now.Attempts >= queued.Attempts+queued.Queued
		return cameToRest || passedAll || idlePolls >= maxIdlePolls, err
	})
}

// wakeResync is for a worker that has missed the last addition to its queue. Setting its variable wakes it.
func (p scrubPass) wakeResync(ctx context.Context) error {
	variables, err := p.client.WorkerVariables(ctx)
	if err != nil {
		return err
	}
	return p.client.SetResyncTranquility(ctx, variables.ResyncTranquility)
}

func (p scrubPass) dropRepaired(ctx context.Context) error {
	lacking, err := p.surveyor.lackingBlocks(ctx)
	if err != nil {
		return err
	}
	keep := map[string]bool{}
	for _, hash := range lacking {
		keep[hash] = true
	}
	return p.files.dropCorrupt(keep)
}

func isReadingBlocks(w garage.Worker) bool { return w.Name == "Block scrub worker" && w.Progress != "" }

func isQueueingBlocks(w garage.Worker) bool {
	return w.Name == "Block repair worker" && w.State != garage.WorkerDone
}

func isResyncing(w garage.Worker) bool {
	return strings.HasPrefix(w.Name, "Block resync worker") && w.State == garage.WorkerBusy
}
