// Package lifecycle decides what one Record does next. It does no I/O, and the time is an input.
//
// Every function takes a Progress by value and returns the next one, alone or in a decision. The engine gathers the
// input, keeps the Progress, and makes the calls that the decision names. One reconcile of a declared resource asks:
//
//	revision.go   StartRevision     is this a new declaration, which gets a new try?
//	apply.go      DecideApply       create, update, adopt or refuse? (ownership.go, job.go, replace.go)
//	write.go      BeforeWrite       what must the Record say before and after the object is written?
//	drift.go      DecideDrift       restore a changed object, report it, or back off?
//	ready.go      DecideReadiness   Converging, Ready or Degraded?
//	result.go     DecideResult      wait, retry or fail? (errors.go)
//	failure.go    DecideFailure     does a failed resource delete its object?
//
// One that is no longer declared asks:
//
//	keep.go       DecideKeep        is it still kept?
//	remove.go     DecideDelete      is the live object ours to delete?
//	              DecideRemoval     done, wait, or leave an orphan?
package lifecycle
