// Package engine applies, awaits, heals and removes the resources of a Run. The Go library and the daemon both drive their
// Runs with it. It is not part of the public API.
//
// A Driver has one goroutine for each Record (resource.go). Each reconcile (reconciler.go) reads the object, takes at most
// one action, stores the outcome in the Record, and only then tells other resources. Every reconcile can be repeated, so
// another process can go on from the Records alone.
//
// The engine gathers and acts. The decisions are in pipeline/internal, and do no I/O:
//
//	lifecycle   what one Record does next
//	readiness   whether an object is ready; the rule for a new kind goes here
//	scheduler   the order of applying and of teardown, and what is kept
//
// The requests are made by packages cluster, for objects, and records, for Records and Events.
package engine
