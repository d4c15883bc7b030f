// Package lifecycle decides what one Record does next. It does no I/O, and the time is an input.
//
// A decision takes a Progress by value and returns the next one, alone or with an action. The engine gathers the
// input, keeps the Progress, and makes the calls that the action names. One reconcile of a declared resource asks:
//
//	record.go     CheckReusable     may an existing Record be used? And PrepareSave: must it be written?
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
