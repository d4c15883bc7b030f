// Package quota decides whether a write is admitted: against its bucket's quotas (Account), and against the free space
// that every volume must keep (Disk). Garage enforces neither reliably. It checks a PUT only against finished objects,
// a copy or a part not at all, and on a full volume it answers 200 and loses the object.
//
// Nothing here does I/O, reads the clock or locks. The gateway gathers the figures, and holds a lock around each call.
package quota
