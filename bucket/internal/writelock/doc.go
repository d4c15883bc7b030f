// Package writelock orders the writes of one object across the store's gateways. A plain write takes a shared lock on
// the object's name, and a conditional one an exclusive lock.
//
// No gateway owns a name, and no lock has a time limit. Garage cannot refuse a late write, so a gateway that woke from a
// freeze after its lock had run out would overwrite its successor's.
//
// Instead each gateway publishes a State that lists the locks which it holds or wants, and keeps a copy of the others'.
// It takes a lock in three steps:
//
//  1. It adds an Intent to its State.
//  2. It sends the State to its peers. Each stores it, and then answers with every State that it knows.
//  3. Once a majority has answered, it holds the lock if it knows of no Intent that conflicts.
//
// Any two majorities share a gateway. That one stored one of two Intents first, so the author of the other learns of it.
//
// An Intent ends only when its author says so, or has provably stopped: it has a successor on the same volume, or has left
// the store. The write may then have reached just one Garage, so the name stays in doubt for a while.
//
// States live in memory. A gateway that has restarted counts towards an exclusive lock only after it has heard from every
// other member, since it may have been the only one to store somebody's Intent.
package writelock
