package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/storestatus"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

const (
	// Tranquility is Garage's word for how long its block worker rests between steps.
	fullSpeedTranquility = 0
	defaultTranquility   = 2
	// maxInspectedBlocks bounds the failed blocks that are looked into once one is known to be needed.
	maxInspectedBlocks = 64
)

// resyncProver makes the calls by which topology/resync.go proves that a member is filled. It is the one part of
// gathering that also writes to Garage, to launch the repairs whose end it then watches for.
type resyncProver struct {
	clients *clientPool
	// attempts is keyed by the member's name.
	attempts map[string]topology.Attempt
}

// prove moves each filling member's attempt on, and sets Resync in its state.
func (p *resyncProver) prove(ctx context.Context, record v1alpha1.Cluster, observed *topology.ObservedState) {
	last := p.attempts
	p.attempts = map[string]topology.Attempt{}
	if daemon.MayWrite(ctx) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	for _, m := range topology.MembersToProve(record, observed) {
		calls := resyncCalls{clients: p.clients, sources: topology.Filter(record.Members, topology.MayServe), target: p.clients.of(m)}
		attempt := topology.ResumeAttempt(last[m.Name], record, observed, m)
		step := calls.run(ctx, attempt, observed)
		p.attempts[m.Name] = step.Attempt
		observed.Of(m).Resync = step.Progress
	}
}

// resyncCalls are the calls about one member that is being filled.
type resyncCalls struct {
	clients *clientPool
	sources []v1alpha1.Member
	target  *garage.Client
}

// run makes the calls that the attempt asks for, and returns its last step.
func (c resyncCalls) run(ctx context.Context, attempt topology.Attempt, observed *topology.ObservedState) topology.ResyncStep {
	var evidence topology.Evidence
	for {
		step := attempt.Next(observed, &evidence)
		if step.Call == "" {
			return step
		}
		if err := c.call(ctx, step.Call, &evidence); err != nil {
			step.Progress = topology.Progress{Detail: "cannot be checked: " + storestatus.ErrorText(err)}
			return step
		}
		evidence.Calls = append(evidence.Calls, step.Call)
	}
}

// call adds what it reads to the evidence.
func (c resyncCalls) call(ctx context.Context, call topology.Call, evidence *topology.Evidence) (err error) {
	switch call {
	case topology.CountSourceRows:
		evidence.SourceRows, err = readMostRows(ctx, c.clients, c.sources)
	case topology.RepairSourceTables:
		err = c.repairSourceTables(ctx)
	case topology.ListSourceWorkers:
		evidence.Workers, err = c.listSourceWorkers(ctx)
	case topology.CountTargetRows:
		evidence.TargetRows, err = c.target.TableSizes(ctx)
	case topology.SpeedUpResync:
		err = c.target.SetResyncTranquility(ctx, fullSpeedTranquility)
	case topology.ReadResyncCounts:
		evidence.Counts, err = c.target.ResyncCounts(ctx)
	case topology.RepairBlocks:
		err = c.target.Repair(ctx, garage.RepairBlocks)
	case topology.ListTargetWorkers:
		evidence.Workers, err = c.target.Workers(ctx)
	case topology.FindMissingBlocks:
		evidence.MissingBlocks, evidence.AffectedObject, err = c.findMissingBlocks(ctx)
	case topology.RetryMissingBlocks:
		err = c.target.RetryBlocks(ctx)
	case topology.RestoreResyncSpeed:
		err = c.target.SetResyncTranquility(ctx, defaultTranquility)
	default:
		err = fmt.Errorf("the call %s is not implemented", call)
	}
	return err
}

func (c resyncCalls) repairSourceTables(ctx context.Context) error {
	for _, source := range c.sources {
		if err := c.clients.of(source).Repair(ctx, garage.RepairTables); err != nil {
			return err
		}
	}
	return nil
}

// listSourceWorkers stops at the first source that is still syncing, since the others cannot change the result.
func (c resyncCalls) listSourceWorkers(ctx context.Context) ([]garage.Worker, error) {
	var all []garage.Worker
	for _, source := range c.sources {
		workers, err := c.clients.of(source).Workers(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, workers...)
		if topology.IsSyncingTables(workers) {
			break
		}
	}
	return all, nil
}

// findMissingBlocks counts the blocks that the target failed to fetch and that a finished object needs.
func (c resyncCalls) findMissingBlocks(ctx context.Context) (missing int, firstObject string, _ error) {
	failed, err := c.target.BlockErrors(ctx)
	if err != nil {
		return 0, "", err
	}
	failed = slices.DeleteFunc(failed, func(block garage.BlockError) bool { return block.References == 0 })
	for i, block := range failed {
		if missing > 0 && i >= maxInspectedBlocks {
			uninspected := len(failed) - i
			return missing + uninspected, firstObject, nil
		}
		object, err := c.target.BlockUser(ctx, block.Hash)
		if err != nil {
			return 0, "", err
		}
		if object != "" {
			missing++
			firstObject = cmp.Or(firstObject, object)
		}
	}
	return missing, firstObject, nil
}
