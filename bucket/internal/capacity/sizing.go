// Package capacity works out how large the store's volumes should be, and which of them grow. It does no I/O.
package capacity

import (
	"cmp"
	"fmt"
	"math"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/shared/growth"
)

const (
	// overheadPercent covers Garage's metadata, its snapshots and partly used filesystem blocks.
	overheadPercent = 15
	// UsedPercentToGrow is the real use at which a volume grows. Deleted blocks stay for ten minutes, so real use can
	// pass the buckets' sizes.
	UsedPercentToGrow = 80
	growPercent       = 10
)

// Sizing turns the sum of the buckets' sizes into the size of a volume. All of it is in bytes.
type Sizing struct {
	// Reserve is added to what the buckets need.
	Reserve int64
	// Step is what the result is rounded up to a multiple of.
	Step int64
	// Limit is the largest volume.
	Limit int64
}

// needed is the volume that buckets of this total size call for, even past the limit.
func (s Sizing) needed(bucketBytes int64) int64 {
	if bucketBytes > math.MaxInt64/2 {
		return math.MaxInt64
	}
	// The percentage is taken in two parts, since the plain product could overflow.
	overhead := bucketBytes/100*overheadPercent + divideRoundingUp(bucketBytes%100*overheadPercent, 100)
	return s.wholeSteps(bucketBytes + overhead + s.Reserve)
}

// wholeSteps rounds a size up. A driver that counts in GiB would round any other down, and its resize would never end.
func (s Sizing) wholeSteps(bytes int64) int64 { return divideRoundingUp(bytes, s.Step) * s.Step }

// largest is the last whole step within the limit, or the limit if that is under one step.
func (s Sizing) largest() int64 { return cmp.Or(s.Limit/s.Step*s.Step, s.Limit) }

func divideRoundingUp(a, b int64) int64 { return (a + b - 1) / b }

// Fits says why buckets of this total size would take a volume past the limit, or returns nil.
func (s Sizing) Fits(bucketBytes int64) error {
	if needed := s.needed(bucketBytes); needed > s.Limit {
		return fmt.Errorf("buckets of %s in all need volumes of %s, and --store-max-size is %s; ask for less or raise the limit",
			growth.Format(bucketBytes), growth.Format(needed), growth.Format(s.Limit))
	}
	return nil
}

// desiredSize is the least that every volume should have. What real use added to one is added to all, since they hold
// the same data.
func desiredSize(in Input) int64 {
	size := in.Sizing.needed(in.BucketBytes)
	for _, m := range topology.Filter(in.Record.Members, topology.ShouldRun) {
		claim := in.Observed.Of(m).Claim
		if claim == nil {
			continue
		}
		last, _ := growth.LastGrowth(claim) // growth.Decide reports an annotation that it cannot read.
		// The lesser of the two leaves out both a size that a person set and a growth that a person took back.
		size = max(size, min(last.To, growth.Request(claim)))
	}
	return min(size, in.Sizing.largest())
}

// NewClaimSize is the request of a new member's claim. It leaves room for the data that the member is filled with.
func NewClaimSize(in Input) int64 {
	size := desiredSize(in)
	for _, m := range topology.Filter(in.Record.Members, topology.HasRole) {
		state := in.Observed.Of(m)
		if state.Claim == nil {
			continue
		}
		size = max(size, growth.Request(state.Claim))
		used, known := UsedBytes(state)
		wouldGrowAtOnce := known && used/UsedPercentToGrow >= size/100
		if wouldGrowAtOnce {
			grown := size + max(in.Sizing.Step, size/100*growPercent)
			size = max(size, min(grown, in.Sizing.largest()))
		}
	}
	if size >= in.Sizing.largest() {
		return size
	}
	return in.Sizing.wholeSteps(size)
}

// UsedBytes is unknown while the node is down, and where the filesystem is plainly not the claim's own.
func UsedBytes(state *topology.MemberState) (bytes int64, known bool) {
	if state.Node == nil || state.Claim == nil || !growth.OwnFilesystem(state.Claim, state.Node.Disk.Total) {
		return 0, false
	}
	return state.Node.Disk.Total - state.Node.Disk.Available, true
}
