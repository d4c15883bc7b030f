// Package takeover decides when the daemon takes a Run away from its Go program, to tear it down. It does no I/O, and the
// time is an input.
package takeover

import (
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// LeaseObserver measures how long a Lease has been seen unchanged, without a gap in the observations. It compares no clocks
// across machines. It lives in memory on purpose: after a change of leader or an outage the wait starts again, so that
// neither destroys anything.
type LeaseObserver struct {
	version             string
	firstSeen, lastSeen time.Time
}

func (o LeaseObserver) observe(version string, now time.Time, longestGap time.Duration) LeaseObserver {
	if o.version != version || now.Sub(o.lastSeen) > longestGap {
		o.version = version
		o.firstSeen = now
	}
	o.lastSeen = now
	return o
}

func (o LeaseObserver) unchangedFor() time.Duration { return o.lastSeen.Sub(o.firstSeen) }

// RestsOnLease reports whether the Lease is the only evidence that a program has died, because its Run does not say that
// it is over.
func RestsOnLease(run *v1alpha1.Run) bool {
	return !run.Spec.Program.Ended && run.DeletionTimestamp == nil
}

// Lease is what was read of a Run's Lease.
type Lease struct {
	// Version is the resourceVersion, or "" if there is no Lease.
	Version string
	// Duration is how long its holder may write without renewing it. Without a Lease it is the default.
	Duration               time.Duration
	IsHeld, IsHeldByDaemon bool
}

// Input is what Decide needs.
type Input struct {
	Run *v1alpha1.Run
	// AbandonAfter is the Run's, with the default filled in.
	AbandonAfter time.Duration
	Lease        Lease
	Observer     LeaseObserver
	Now          time.Time
}

// Action is what the daemon does next.
type Action int

// The actions of a Decision.
const (
	// Wait reads the Lease again after the decision's Interval.
	Wait Action = iota
	// TakeLease takes the Lease, and then ends the Run.
	TakeLease
	// End ends the Run, which no program can be driving.
	End
)

// Decision is the result of Decide.
type Decision struct {
	Action Action
	// Observer goes into the next Input.
	Observer LeaseObserver
	// Timeout is how long the Lease must stay unchanged, and Interval how often it is read meanwhile.
	Timeout, Interval time.Duration
}

// Decide leaves a Run to its program for as long as that renews the Lease.
func Decide(in Input) Decision {
	d := Decision{Observer: in.Observer, Timeout: timeout(in)}
	wasGivenUp := !in.Lease.IsHeld && in.Run.Spec.Program.Ended
	if in.Lease.IsHeldByDaemon || wasGivenUp {
		d.Action = End
		return d
	}
	d.Interval = min(max(d.Timeout/10, 100*time.Millisecond), 30*time.Second)
	longestGap := max(3*d.Interval, 2*time.Second)
	d.Observer = in.Observer.observe(string(in.Run.UID)+in.Lease.Version, in.Now, longestGap)
	if d.Observer.unchangedFor() >= d.Timeout {
		d.Action = TakeLease
	}
	return d
}

// timeout is never shorter than a Lease that exists, whose holder may write for that long.
func timeout(in Input) time.Duration {
	switch {
	case !RestsOnLease(in.Run):
		return in.Lease.Duration
	case in.Lease.Version == "":
		return in.AbandonAfter
	}
	return max(in.AbandonAfter, in.Lease.Duration)
}
