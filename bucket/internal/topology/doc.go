// Package topology decides which Garage nodes the store has, and when data may be trusted to have reached one.
// It does no I/O: bucket/store gathers an [ObservedState], calls [Decide], stores the record and acts.
//
// The store keeps one or three copies of its data. Each copy is a slot. A member is one Garage node with its claim,
// StatefulSet and pod; a slot has two members while one replaces the other. The record (v1alpha1.Cluster) lists the
// members and their phases:
//
//	Joining -> CopyingMetadata -> CopyingBlocks -> Active -> Draining -> Leaving -> (out of the record)
//
// The members of a new store go straight from Joining to Active. One whose claim or node is gone becomes Lost, and Leaving
// once its replacement serves. An Active one with an empty volume under its claim starts again at Joining, if no data is moving.
//
// Where a change goes:
//
//	a new migration                                         migration.go, which lists the steps
//	a new version of the stored record                      record.go, OpenRecord
//	a new phase or transition                               phases.go and statemachine.go
//	a new kind of loss                                      loss.go or stranded.go, and recovery.go for the operator's part
//	a new fact about the cluster                            observed.go, filled in by bucket/store/observe.go
//	a new fault for the model test                          the list of events in model_test.go
package topology
