package topology

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// Garage reports green health while a new node holds nothing. So each phase of filling a member ends with a proof: first
// that it has all the metadata, then that it has all the blocks. The member that it replaces is released on that proof.
//
// Calls to Garage are costly, and most reconciles need only the first few. So the caller starts with empty Evidence, makes
// the Call that Attempt.Next asks for, adds its result, and asks the same Attempt again, until no Call is left.

// workerLag is how long Garage is given to show that a worker has been woken.
const workerLag = time.Second

const blockRepairWorker = "Block repair worker"

// Progress says how far the present phase of filling a member has come.
type Progress struct {
	Proven bool
	// Detail continues a sentence that starts with the member's name.
	Detail string
}

var (
	copyingMetadata = Progress{Detail: "is copying the list of objects"}
	copyingBlocks   = Progress{Detail: "is copying the objects' data"}
)

// Call is a request to Garage. The sources are the members that MayServe, and the target is the one being filled.
type Call string

// The calls of the proof of metadata, in order.
const (
	CountSourceRows    Call = "CountSourceRows"
	RepairSourceTables Call = "RepairSourceTables"
	ListSourceWorkers  Call = "ListSourceWorkers"
	CountTargetRows    Call = "CountTargetRows"
)

// The calls of the proof of blocks, in order. All go to the target.
const (
	SpeedUpResync      Call = "SpeedUpResync"
	ReadResyncCounts   Call = "ReadResyncCounts"
	RepairBlocks       Call = "RepairBlocks"
	ListTargetWorkers  Call = "ListTargetWorkers"
	FindMissingBlocks  Call = "FindMissingBlocks"
	RetryMissingBlocks Call = "RetryMissingBlocks"
	RestoreResyncSpeed Call = "RestoreResyncSpeed"
)

// Evidence is what the calls of one reconcile have returned so far.
type Evidence struct {
	// Calls lists those that have succeeded.
	Calls []Call
	// SourceRows is the MostRows of the sources.
	SourceRows TableRows
	TargetRows TableRows
	// Workers are the sources' or the target's, whichever were asked for.
	Workers []garage.Worker
	Counts  garage.ResyncCounts
	// MissingBlocks counts the blocks that an object needs and the target failed to fetch. AffectedObject names one such object.
	MissingBlocks  int
	AffectedObject string
	// Pauses and TableSyncs are for the proof of a shrink. They are keyed by the member's name.
	Pauses     map[string]garage.Pause
	TableSyncs map[string]garage.TableSync
}

func (e *Evidence) lacks(call Call) bool { return !slices.Contains(e.Calls, call) }

// Attempt is one try at a proof, which spans several reconciles. It is kept in memory: losing it only repeats the work.
type Attempt struct {
	scope   attemptScope
	started time.Time
	// sourceRows is what the fullest source held of each table at the start.
	sourceRows TableRows
	// resyncGoal is the count of resync attempts by which the target has tried every block that it knew of at the start.
	resyncGoal int64
	// idleSince is when the block workers were first seen with nothing to do.
	idleSince time.Time
}

// attemptScope is all that must stay the same during an attempt. A node that restarts forgets the repair it was given.
type attemptScope struct {
	phase         v1alpha1.MemberPhase
	layoutVersion int64
	podRunIDs     string
}

// ResyncStep is the answer of Attempt.Next.
type ResyncStep struct {
	// Call is the next to make. If it is empty, Progress is the result of this reconcile.
	Call     Call
	Progress Progress
	// Attempt is kept for the next reconcile when Call is empty or fails.
	Attempt Attempt
}

// MembersToProve returns the filling members, or none while the layout that sends data to them is not in effect.
func MembersToProve(record v1alpha1.Cluster, observed *ObservedState) []v1alpha1.Member {
	filling := Filter(record.Members, IsFilling)
	if len(filling) == 0 || !observed.isLayoutInEffect(record) {
		return nil
	}
	return filling
}

// ResumeAttempt returns the last attempt for one of MembersToProve, or a new one if the member's phase or the layout has
// changed since, or any node has restarted.
func ResumeAttempt(last Attempt, record v1alpha1.Cluster, observed *ObservedState, m v1alpha1.Member) Attempt {
	scope := attemptScope{phase: m.Phase, layoutVersion: observed.Layout.Version}
	for _, other := range Filter(record.Members, HasRole) {
		scope.podRunIDs += observed.Of(other).Pod.RunID + ","
	}
	if last.scope != scope {
		return Attempt{scope: scope}
	}
	return last
}

// Next returns the next call that the proof needs, or its result.
func (a Attempt) Next(observed *ObservedState, evidence *Evidence) ResyncStep {
	if a.scope.phase == v1alpha1.MemberCopyingMetadata {
		return a.proveMetadata(observed.Now, observed.Layout.Draining, evidence)
	}
	return a.proveBlocks(observed.Now, evidence)
}

func (a Attempt) call(call Call) ResyncStep { return ResyncStep{Call: call, Attempt: a} }
func (a Attempt) result(progress Progress) ResyncStep {
	return ResyncStep{Progress: progress, Attempt: a}
}

// startOver has the next reconcile launch the repair again.
func (a Attempt) startOver() Attempt { return Attempt{scope: a.scope} }

// proveMetadata has every source push its tables. They have arrived when Garage has let go of the older layout, no source
// has any left to push, and the target holds at least the rows that the sources held.
func (a Attempt) proveMetadata(now time.Time, layoutDraining bool, e *Evidence) ResyncStep {
	if e.lacks(CountSourceRows) {
		return a.call(CountSourceRows)
	}
	if a.started.IsZero() {
		if e.lacks(RepairSourceTables) {
			return a.call(RepairSourceTables)
		}
		a.started = now
		a.sourceRows = e.SourceRows
	}
	if now.Sub(a.started) < workerLag || layoutDraining {
		return a.result(copyingMetadata)
	}
	if e.lacks(ListSourceWorkers) {
		return a.call(ListSourceWorkers)
	}
	if IsSyncingTables(e.Workers) {
		return a.result(copyingMetadata)
	}
	if e.lacks(CountTargetRows) {
		return a.call(CountTargetRows)
	}
	for table, rows := range e.SourceRows {
		// Take the lower of the counts at the start and now. Rows that were added since reach the target as ordinary writes,
		// and rows that a source has since collected as garbage need not arrive.
		if e.TargetRows[table] < min(rows, a.sourceRows[table]) {
			return a.startOver().result(copyingMetadata)
		}
	}
	return a.result(Progress{Proven: true})
}

// proveBlocks has the target queue every block that its tables name. They have arrived when nothing in that queue is due
// and no block that an object needs has failed. The queue's length says nothing: it also holds checks for later.
func (a Attempt) proveBlocks(now time.Time, e *Evidence) ResyncStep {
	// This is repeated on every reconcile, since it also wakes a worker that missed the last addition to its queue.
	if e.lacks(SpeedUpResync) {
		return a.call(SpeedUpResync)
	}
	if a.started.IsZero() {
		return a.launchBlockRepair(now, e)
	}
	if e.lacks(ListTargetWorkers) {
		return a.notIdle().call(ListTargetWorkers)
	}
	if slices.ContainsFunc(e.Workers, isFetchingBlocks) {
		return a.notIdle().result(copyingBlocks)
	}
	if !slices.ContainsFunc(e.Workers, isBlockRepair) {
		if now.Sub(a.started) > workerLag {
			// Garage has restarted within its container, and has forgotten the repair.
			return a.startOver().result(copyingBlocks)
		}
		return a.result(copyingBlocks)
	}
	if a.idleSince.IsZero() {
		a.idleSince = now
	}
	if now.Sub(a.idleSince) < workerLag {
		return a.result(copyingBlocks)
	}
	return a.checkFetchedBlocks(e)
}

func (a Attempt) launchBlockRepair(now time.Time, e *Evidence) ResyncStep {
	if e.lacks(ReadResyncCounts) {
		return a.call(ReadResyncCounts)
	}
	if e.lacks(RepairBlocks) {
		return a.call(RepairBlocks)
	}
	a.started = now
	a.resyncGoal = e.Counts.Attempts + e.Counts.Blocks
	return a.result(copyingBlocks)
}

// checkFetchedBlocks ends the proof, once the workers have been idle for a while.
func (a Attempt) checkFetchedBlocks(e *Evidence) ResyncStep {
	if e.lacks(ReadResyncCounts) {
		return a.call(ReadResyncCounts)
	}
	if !hasTriedEveryBlock(e.Counts, a.resyncGoal) {
		// If Garage counts in another way than expected, waiting alone would never reach the goal.
		return a.startOver().result(copyingBlocks)
	}
	if e.lacks(FindMissingBlocks) {
		return a.call(FindMissingBlocks)
	}
	if e.MissingBlocks > 0 {
		if e.lacks(RetryMissingBlocks) {
			return a.notIdle().call(RetryMissingBlocks)
		}
		return a.notIdle().result(Progress{Detail: fmt.Sprintf(
			"could not fetch %d blocks and tries again; if this lasts, no replica has them, and objects such as %s must be deleted or put again",
			e.MissingBlocks, e.AffectedObject)})
	}
	if e.lacks(RestoreResyncSpeed) {
		return a.call(RestoreResyncSpeed)
	}
	return a.result(Progress{Proven: true})
}

// notIdle has the workers watched for the whole of workerLag again.
func (a Attempt) notIdle() Attempt {
	a.idleSince = time.Time{}
	return a
}

// hasTriedEveryBlock does not depend on time. A worker shows as idle until its first step has ended, so one whose first
// fetch is slow looks just like one that has finished. A block that has failed before is skipped until its next retry.
func hasTriedEveryBlock(counts garage.ResyncCounts, goal int64) bool {
	return counts.Attempts+counts.Failing >= goal
}

// IsSyncingTables reports whether one of a node's workers still has rows to push.
func IsSyncingTables(workers []garage.Worker) bool {
	return slices.ContainsFunc(workers, func(worker garage.Worker) bool {
		hasWork := worker.State == garage.WorkerBusy || worker.QueueLength > 0
		return strings.HasSuffix(worker.Name, " sync") && hasWork
	})
}

func isBlockRepair(worker garage.Worker) bool { return worker.Name == blockRepairWorker }

func isFetchingBlocks(worker garage.Worker) bool {
	if isBlockRepair(worker) {
		return worker.State != garage.WorkerDone
	}
	return strings.HasPrefix(worker.Name, "Block resync worker") && worker.State == garage.WorkerBusy
}
