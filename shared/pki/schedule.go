package pki

import "time"

const (
	// rotationLead is how long before its end a CA gets a successor unasked. Two thirds of that are the overlap.
	rotationLead = 3 * year
	// publicationPatience bounds the wait for ConfigMaps, so that one which cannot be written holds up nobody else.
	publicationPatience = 10 * time.Minute
	// maxLinger is the longest that the last CA stays in the bundle for the daemon's other replicas, which take seconds.
	maxLinger = time.Hour
	// lookAgain is the wait for something that sends no event.
	lookAgain = 2 * time.Second
)

// Phase is how far a rotation is.
type Phase string

// The phases, in their order.
const (
	PhaseNone        Phase = ""            // The bundle has one CA.
	PhasePublishing  Phase = "Publishing"  // The next CA is in the bundle, which is on its way to the ConfigMaps.
	PhaseOverlapping Phase = "Overlapping" // Clients that start now trust both CAs. The old one still signs.
	PhaseRetiring    Phase = "Retiring"    // The new CA signs. The old one stays in the bundle while its certificates are served.
)

// Progress is all that the schedule of a rotation depends on.
type Progress struct {
	Phase Phase
	// Since is when the phase began.
	Since time.Time
	// Overlap is the time that was asked for between the publication of the next CA and its first signature.
	Overlap time.Duration
	// Request is the overlap of a request that the daemon has not yet taken up.
	Request *time.Duration
	// End is when the CA that signs expires.
	End time.Time
}

// LongestOverlap leaves a third of the time that the CA has left, for the clients that are late and for mishaps.
func (p Progress) LongestOverlap(from time.Time) time.Duration { return max(p.End.Sub(from)/3*2, 0) }

// SwitchTime is when the next CA begins to sign, in PhaseOverlapping.
func (p Progress) SwitchTime() time.Time {
	return p.Since.Add(min(p.Overlap, p.LongestOverlap(p.Since)))
}

// Spread is how far the Secret's present content has got.
type Spread struct {
	// Published is true if every connection ConfigMap, and every copy, has the bundle.
	Published bool
	// Served is true if the store shows only certificates of the CA that signs.
	Served bool
}

type step int

const (
	stepWait step = iota
	stepBegin
	stepSetOverlap
	stepStartOverlap
	stepSwitch
	stepRetire
)

// decide returns the next step, and with stepWait how long nothing is due.
func (p Progress) decide(spread Spread, now time.Time) (step, time.Duration) {
	at := func(due time.Time, then step) (step, time.Duration) {
		if now.Before(due) {
			return stepWait, due.Sub(now)
		}
		return then, 0
	}
	switch {
	case p.Phase == PhaseNone && p.Request != nil:
		return stepBegin, 0
	case p.Phase == PhaseNone:
		return at(p.End.Add(-rotationLead), stepBegin)
	case p.Phase == PhaseRetiring && !spread.Served:
		return stepWait, lookAgain
	case p.Phase == PhaseRetiring && p.Request != nil:
		// The request is for another rotation, which begins when this one is over.
		return stepRetire, 0
	case p.Phase == PhaseRetiring:
		return at(p.Since.Add(min(p.Overlap, maxLinger)), stepRetire)
	case p.Request != nil:
		return stepSetOverlap, 0
	case p.Phase == PhaseOverlapping:
		return at(p.SwitchTime(), stepSwitch)
	case spread.Published || now.Sub(p.Since) >= publicationPatience:
		return stepStartOverlap, 0
	}
	return stepWait, lookAgain
}
