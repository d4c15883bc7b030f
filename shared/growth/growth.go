// Package growth is the only code that resizes a claim.
//
// Growth cannot be undone and costs money. [Decide] is a pure function that says grow, wait or
// refuse; [Apply] makes the one patch. What keeps a crossing from causing two growths is written on
// the claim in that same patch, so it holds across restarts and changes of leader.
package growth

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/platformd/platformd/shared/usage"
)

// DefaultHoldOff is how long a request that a person lowered is left alone, unless the Policy says otherwise.
const DefaultHoldOff = time.Hour

// Policy says when a claim grows and by how much. The zero Policy never grows anything.
type Policy struct {
	// AtLeast is a size that the claim should have whatever its usage.
	AtLeast int64

	// Step is added when one of the three triggers below fires. With no step, usage is ignored.
	Step Step
	// Threshold is the percentage of used bytes at or above which the claim grows.
	Threshold float64
	// InodeThreshold is the same for inodes; 0 turns it off.
	InodeThreshold float64
	// LeadTime grows a claim that will be full within this time; 0 turns it off.
	LeadTime time.Duration

	// RoundTo rounds each new request up to a multiple, within the ceiling; 0 leaves it exact.
	RoundTo int64
	// Ceiling is never passed; 0 means none.
	Ceiling int64
	// Cooldown is the least time between two growths.
	Cooldown time.Duration
	// HoldOff replaces DefaultHoldOff.
	HoldOff time.Duration
}

// Next is the request that one step would make of the claim, and false at the ceiling.
func (p Policy) Next(claim *corev1.PersistentVolumeClaim) (int64, bool) {
	next := p.Step.from(Request(claim))
	if capacity := Capacity(claim); next <= capacity {
		// The provider gave more than was asked for, and this request would already be met.
		next = p.Step.from(capacity)
	}
	next = p.limit(next)
	return next, next > size(claim)
}

// AtCeiling reports whether the claim has, or has asked for, all that the policy allows.
func (p Policy) AtCeiling(claim *corev1.PersistentVolumeClaim) bool {
	return size(claim) >= p.ceiling()
}

// limit turns a size into a request.
func (p Policy) limit(size int64) int64 {
	if p.RoundTo > 0 && size%p.RoundTo != 0 {
		size = Step{Bytes: p.RoundTo - size%p.RoundTo}.from(size)
	}
	return min(size, p.ceiling())
}

func (p Policy) ceiling() int64 {
	if p.Ceiling > 0 {
		return p.Ceiling
	}
	return math.MaxInt64
}

func size(claim *corev1.PersistentVolumeClaim) int64 {
	return max(Request(claim), Capacity(claim))
}

// Input is all that a decision depends on.
type Input struct {
	Policy Policy
	Claim  *corev1.PersistentVolumeClaim
	// Class is the StorageClass that [ClassName] names; nil if there is none.
	Class *storagev1.StorageClass
	// Sample is nil when usage is unknown or too old. Give it whenever it is known, also to grow to
	// Policy.AtLeast: it is recorded, so that later samples can be told from it.
	Sample *usage.Sample
	// Seen is optional.
	Seen Seen
	Now  time.Time
}

// Seen is what a caller has noticed of a claim over time, which the claim itself does not tell: when
// someone else edited or resized it. It may be lost at any moment; one crossing still gives one growth.
type Seen struct {
	request, capacity       int64
	requestSince, resizedAt time.Time
}

// Update returns what is known after another look at the claim.
func (s Seen) Update(claim *corev1.PersistentVolumeClaim, now time.Time) Seen {
	request, capacity := Request(claim), Capacity(claim)
	if request != s.request {
		s.requestSince = now
	}
	if capacity != s.capacity && s.capacity != 0 {
		s.resizedAt = now
	}
	s.request, s.capacity = request, capacity
	return s
}

// Action is what to do with a claim.
type Action int

const (
	// Wait means that nothing is needed, or that what is needed will come by itself.
	Wait Action = iota
	// Grow means that the decision should be given to [Apply].
	Grow
	// Refuse means that the claim cannot grow until someone changes something.
	Refuse
)

// Reason is the cause of a decision, fit for a condition's reason.
type Reason string

// Reasons to grow.
const (
	AboveThreshold      Reason = "AboveThreshold"
	AboveInodeThreshold Reason = "AboveInodeThreshold"
	FillingFast         Reason = "FillingFast"
	BelowWantedSize     Reason = "BelowWantedSize"
)

// Reasons to wait.
const (
	BelowThreshold Reason = "BelowThreshold"
	LargeEnough    Reason = "LargeEnough" // The policy has no step, and AtLeast is met.
	AtCeiling      Reason = "AtCeiling"   // And no growth is called for.
	Resizing       Reason = "Resizing"
	WaitingForPod  Reason = "WaitingForPod"
	AwaitingUsage  Reason = "AwaitingUsage" // The claim has grown; its samples do not show it yet.
	CoolingDown    Reason = "CoolingDown"
	RequestLowered Reason = "RequestLowered"
	Deleting       Reason = "Deleting"
	Unbound        Reason = "Unbound"
	NoUsage        Reason = "NoUsage"
)

// Reasons to refuse.
const (
	CeilingReached    Reason = "CeilingReached" // And growth is called for.
	NotExpandable     Reason = "NotExpandable"
	ResizeFailed      Reason = "ResizeFailed"
	ResizeInfeasible  Reason = "ResizeInfeasible"
	BlockMode         Reason = "BlockMode"
	ForeignFilesystem Reason = "ForeignFilesystem"
	InodesNotAdded    Reason = "InodesNotAdded"
	UnreadableRecord  Reason = "UnreadableRecord"
)

// Decision is the outcome of [Decide].
type Decision struct {
	Action Action
	Reason Reason
	// Message explains the decision, without naming the claim. Unless the action is Grow it holds no
	// figure that changes from sample to sample, so it can go into a status without causing writes.
	Message string
	// To is the new request, if the action is Grow.
	To int64
	// Since is when the resize began that is under way or awaited in the samples; otherwise zero.
	Since time.Time
	// Until is when a cooldown or hold-off ends; otherwise zero.
	Until time.Time

	// record and resourceVersion are set by Decide alone, so that Apply cannot be handed a size
	// that did not pass its checks, or a claim other than the one that was looked at.
	record          Record
	resourceVersion string
}

// InFlight reports whether the claim has asked for more than it has got. The claim's own conditions
// arrive too late to tell.
func InFlight(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Status.Phase == corev1.ClaimBound && Request(claim) > Capacity(claim)
}
