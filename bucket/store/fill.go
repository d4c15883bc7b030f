package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

const (
	// workerLag is how long Garage is given to show that a worker has been woken.
	workerLag = time.Second
	// countTimeout allows for counting the rows of large tables.
	countTimeout = time.Minute
	// usualTranquility is Garage's default. A member that is being filled does not rest.
	usualTranquility = 2
	// maxInspected bounds the blocks that are looked into once one is known to be needed.
	maxInspected = 64
)

// fill is one attempt to prove that a member has all the metadata, or all the blocks. Green health proves neither.
type fill struct {
	// key changes with anything that voids the attempt: the phase, the layout, or a restart of any node.
	key     string
	started time.Time
	// rows is what the fullest source held of each table when the attempt began.
	rows map[string]int64
	// resyncGoal is the count of resync attempts by which the member has tried every block that it knew of at the start.
	resyncGoal int64
	// quietSince is when the block workers were first seen with nothing to do.
	quietSince time.Time
}

// followFills moves each filling member's attempt on, and notes in w how far it is.
func (s *Store) followFills(ctx context.Context, c v1alpha1.Cluster, w *world) {
	last := s.fills
	s.fills = map[string]*fill{}
	if !w.meshed(c) || !w.layout.holds(c) || daemon.MayWrite(ctx) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	for _, m := range filter(c.Members, isFilling) {
		f := last[m.Name]
		if key := fillKey(c, w, m); f == nil || f.key != key {
			f = &fill{key: key}
		}
		step := f.copyBlocks
		if m.Phase == v1alpha1.MemberCopyingMetadata {
			step = f.copyMetadata
		}
		var err error
		if w.of(m).fill, err = step(ctx, c, w, w.of(m).node.client); err != nil {
			w.of(m).fill = progress{detail: "cannot be checked: " + steady(err)}
		}
		s.fills[m.Name] = f
	}
}

func fillKey(c v1alpha1.Cluster, w *world, m v1alpha1.Member) string {
	key := fmt.Sprint(m.Phase, w.layout.version)
	for _, other := range filter(c.Members, hasRole) {
		pod := w.of(other).pod
		key += string(pod.UID)
		for _, container := range pod.Status.ContainerStatuses {
			key += fmt.Sprint(" ", container.RestartCount)
		}
	}
	return key
}

// copyMetadata has every source push its tables. They have arrived when no source has any left to push, Garage has
// let go of the older layout, and the member holds at least the rows that the sources held.
func (f *fill) copyMetadata(ctx context.Context, c v1alpha1.Cluster, w *world, target *garage.Client) (progress, error) {
	sources := filter(c.Members, mayServe)
	copying := progress{detail: "is copying the list of objects"}
	rows, err := mostRows(ctx, w, sources)
	if err != nil {
		return copying, err
	}
	if f.started.IsZero() {
		for _, source := range sources {
			if err := w.of(source).node.client.Repair(ctx, garage.RepairTables); err != nil {
				return copying, err
			}
		}
		f.started, f.rows = w.now, rows
	}
	if w.now.Sub(f.started) < workerLag || w.layout.draining {
		return copying, nil
	}
	for _, source := range sources {
		workers, err := w.of(source).node.client.Workers(ctx)
		if err != nil || slices.ContainsFunc(workers, isSyncing) {
			return copying, err
		}
	}
	held, err := target.TableSizes(ctx)
	if err != nil {
		return copying, err
	}
	for table := range rows {
		// A source may have dropped tombstones since.
		if held[table] < min(rows[table], f.rows[table]) {
			f.started = time.Time{}
			return copying, nil
		}
	}
	return progress{proven: true}, nil
}

func mostRows(ctx context.Context, w *world, members []v1alpha1.Member) (map[string]int64, error) {
	most := map[string]int64{}
	for _, m := range members {
		rows, err := w.of(m).node.client.TableSizes(ctx)
		if err != nil {
			return nil, err
		}
		for table, count := range rows {
			most[table] = max(most[table], count)
		}
	}
	return most, nil
}

func isSyncing(worker garage.Worker) bool {
	return strings.HasSuffix(worker.Name, " sync") && (worker.State == garage.WorkerBusy || worker.QueueLength > 0)
}

const repairWorker = "Block repair worker"

func isFetching(worker garage.Worker) bool {
	return worker.Name == repairWorker && worker.State != garage.WorkerDone ||
		strings.HasPrefix(worker.Name, "Block resync worker") && worker.State == garage.WorkerBusy
}

// copyBlocks has the member queue every block that its tables name. They have arrived when nothing in that queue is
// due and no block that an object needs has failed. The queue's length says nothing: it also holds checks for later.
func (f *fill) copyBlocks(ctx context.Context, _ v1alpha1.Cluster, w *world, target *garage.Client) (progress, error) {
	copying := progress{detail: "is copying the objects' data"}
	// This also wakes a worker that missed the last addition to its queue.
	if err := target.SetResyncTranquility(ctx, 0); err != nil {
		return copying, err
	}
	if f.started.IsZero() {
		before, err := target.ResyncCounts(ctx)
		if err == nil {
			err = target.Repair(ctx, garage.RepairBlocks)
		}
		if err == nil {
			f.started = w.now
			f.resyncGoal = before.Attempts + before.Blocks
		}
		return copying, err
	}
	workers, err := target.Workers(ctx)
	if err != nil || slices.ContainsFunc(workers, isFetching) {
		f.quietSince = time.Time{}
		return copying, err
	}
	if !slices.ContainsFunc(workers, func(worker garage.Worker) bool { return worker.Name == repairWorker }) {
		// Garage has restarted within its container, and has forgotten the repair.
		if w.now.Sub(f.started) > workerLag {
			f.started, f.quietSince = time.Time{}, time.Time{}
		}
		return copying, nil
	}
	if f.quietSince.IsZero() {
		f.quietSince = w.now
	}
	if w.now.Sub(f.quietSince) < workerLag {
		return copying, nil
	}
	counts, err := target.ResyncCounts(ctx)
	if err != nil {
		return copying, err
	}
	if !hasTriedEveryBlock(counts, f.resyncGoal) {
		// Begin again: if Garage counts in another way than expected, waiting alone would never reach the goal.
		f.started, f.quietSince = time.Time{}, time.Time{}
		return copying, nil
	}
	missing, example, err := missingBlocks(ctx, target)
	if err != nil {
		return copying, err
	}
	if missing > 0 {
		f.quietSince = time.Time{}
		detail := fmt.Sprintf("could not fetch %d blocks and tries again; if this lasts, no replica has them, and objects such as %s must be deleted or put again", missing, example)
		return progress{detail: detail}, target.RetryBlocks(ctx)
	}
	return progress{proven: true}, target.SetResyncTranquility(ctx, usualTranquility)
}

// hasTriedEveryBlock does not depend on time. A worker shows as idle until its first step has ended, so one whose first
// fetch is slow looks just like one that has finished. A block that has failed before is skipped until its next retry.
func hasTriedEveryBlock(counts garage.ResyncCounts, goal int64) bool {
	return counts.Attempts+counts.Failing >= goal
}

// missingBlocks also names one object that needs such a block.
func missingBlocks(ctx context.Context, client *garage.Client) (missing int, example string, _ error) {
	failed, err := client.BlockErrors(ctx)
	if err != nil {
		return 0, "", err
	}
	failed = slices.DeleteFunc(failed, func(block garage.BlockError) bool { return block.References == 0 })
	for i, block := range failed {
		if missing > 0 && i >= maxInspected {
			return missing + len(failed) - i, example, nil
		}
		user, err := client.BlockUser(ctx, block.Hash)
		if err != nil {
			return 0, "", err
		}
		if user != "" {
			missing, example = missing+1, cmp.Or(example, user)
		}
	}
	return missing, example, nil
}
