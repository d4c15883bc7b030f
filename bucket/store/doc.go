// Package store runs the Garage cluster behind the system buckets: its pods and volumes, its layout, its growth,
// and the changes that move data between volumes.
//
// This package gathers and acts; start at reconcile.go. The decisions are pure functions under bucket/internal:
//
//	topology      the members' state machine, migrations, losses, the layout, restarts, and the stored record's versions
//	storageclass  the StorageClass of new claims
//	capacity      the volumes' sizes
//	storestatus   the Module's conditions and figures
//
// Each step of a change is stored in the record, in the Module's status, before it is acted on. Every action can be
// repeated, so the next leader carries on from wherever this one was killed.
package store
