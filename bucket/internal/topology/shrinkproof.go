package topology

import (
	"fmt"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// A write needs only two replicas, so the one that stays may lack any of them. Counting rows would not show a missed
// overwrite or deletion. The proof therefore rests on a round of Garage's own comparison of the tables:
//
//   - A new version of the layout makes every node push to the others what they lack, and the old version is in use until
//     two nodes have finished. One of those two has each write that the keeper missed.
//   - Garage calls a push finished although it failed for one receiver. So no call of the round may have failed.
//   - It compares digests that trail the rows. So these must be up to date before the round.
//
// The blocks are then proven as for a new member. All of this holds only within one unbroken pause of every gateway.

// The calls of the proof. Those of the proof of blocks come before the last.
const (
	PauseWrites    Call = "PauseWrites"
	ReadTableSyncs Call = "ReadTableSyncs"
	RenewLayout    Call = "RenewLayout"
	SealWrites     Call = "SealWrites"
)

var comparingTables = Progress{Detail: "is compared with the other replicas"}

// ShrinkAttempt is one try at the proof. Like an Attempt, it is kept in memory.
type ShrinkAttempt struct {
	// pauses names the pause of each gateway. A gateway that restarts or lets a write through begins another.
	pauses string
	// round is nil until one is begun.
	round        *syncRound
	tablesProven bool
	blocks       Attempt
}

type syncRound struct {
	layoutVersion int64
	// before is keyed by the member's name.
	before map[string]garage.TableSync
}

// ShrinkStep is the answer of ShrinkAttempt.Next. Its fields are those of a ResyncStep.
type ShrinkStep struct {
	Call     Call
	Progress Progress
	Attempt  ShrinkAttempt
}

// MayProveShrink reports whether the proof can go on. Otherwise the pause is left to run out.
func MayProveShrink(record v1alpha1.Cluster, observed *ObservedState) bool {
	return IsShrinking(record) && observed.isLayoutInEffect(record)
}

// Next returns the next call that the proof needs, or its result.
func (a ShrinkAttempt) Next(record v1alpha1.Cluster, observed *ObservedState, e *Evidence) ShrinkStep {
	if e.lacks(PauseWrites) {
		return ShrinkStep{Call: PauseWrites, Attempt: a}
	}
	pauses := ""
	for _, m := range record.Members {
		if e.Pauses[m.Name].Writing > 0 {
			return ShrinkStep{Progress: Progress{Detail: fmt.Sprintf("waits for the writes through %s to end", m.Name)}}
		}
		pauses += e.Pauses[m.Name].ID + ","
	}
	if a.pauses != pauses {
		a = ShrinkAttempt{pauses: pauses}
	}
	if !a.tablesProven {
		return a.proveTables(Keeper(record), observed.Layout, e)
	}
	step := a.blocks.proveBlocks(observed.Now, e)
	a.blocks = step.Attempt
	if step.Progress.Proven && e.lacks(SealWrites) {
		return ShrinkStep{Call: SealWrites, Attempt: a}
	}
	return ShrinkStep{Call: step.Call, Progress: step.Progress, Attempt: a}
}

func (a ShrinkAttempt) proveTables(keeper v1alpha1.Member, layout *Layout, e *Evidence) ShrinkStep {
	if layout.Draining {
		return ShrinkStep{Progress: comparingTables, Attempt: a}
	}
	if e.lacks(ReadTableSyncs) {
		return ShrinkStep{Call: ReadTableSyncs, Attempt: a}
	}
	if a.round != nil && a.round.layoutVersion == layout.Version && isCleanRound(keeper.Name, a.round.before, e.TableSyncs) {
		a.tablesProven = true
		return ShrinkStep{Progress: copyingBlocks, Attempt: a}
	}
	a.round = nil
	for _, sync := range e.TableSyncs {
		if sync.Backlog > 0 {
			return ShrinkStep{Progress: comparingTables, Attempt: a}
		}
	}
	if e.lacks(RenewLayout) {
		return ShrinkStep{Call: RenewLayout, Attempt: a}
	}
	a.round = &syncRound{layoutVersion: layout.Version + 1, before: e.TableSyncs}
	return ShrinkStep{Progress: comparingTables, Attempt: a}
}

// isCleanRound reports whether the others have compared their tables with the keeper's, and no call failed.
func isCleanRound(keeper string, before, after map[string]garage.TableSync) bool {
	for name, now := range after {
		if name == keeper {
			continue
		}
		// Counts that did not rise are of a Garage that has restarted, or counts in another way than expected.
		hasCompared := now.Calls > before[name].Calls || now.Rows == 0
		if !hasCompared || now.Failures != before[name].Failures || now.Rows > after[keeper].Rows {
			return false
		}
	}
	return true
}
