// Package catalog makes the decisions of the SystemBucket controller. It does no I/O, and the time is an input.
//
//   - Entry is a bucket in Garage, whose aliases say which SystemBucket owns it.
//   - Allocate shares names and quotas out among all SystemBuckets.
//   - Decide says what a reconcile does next. DecideDeletion, ToPurge and Remnants do so for deletions.
//   - WithStatus turns what a reconcile observed into a status, and Events says what to announce about it.
package catalog
