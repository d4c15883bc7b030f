package capacity

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/usage"
)

// Input is all that the sizes depend on.
type Input struct {
	Sizing Sizing
	// BucketBytes is the sum of the admitted buckets' sizes.
	BucketBytes int64
	Record      v1alpha1.Cluster
	Observed    *topology.ObservedState
	Classes     []*storagev1.StorageClass
	// Refusals has the last refused request of each claim, by the claim's name.
	Refusals map[string]Refusal
}

// Refusal is a request to grow that the API server turned down, as for a quota.
type Refusal struct {
	To    int64
	Cause error
	// RetryAt keeps the same request from being sent on every reconcile.
	RetryAt time.Time
}

// ClaimGrowth is the decision for one claim.
type ClaimGrowth struct {
	Claim *corev1.PersistentVolumeClaim
	growth.Decision
	// Refusal is what the API server last said to this very request, or nil.
	Refusal *Refusal
}

// IsDue reports whether the request to grow should be sent.
func (g ClaimGrowth) IsDue(now time.Time) bool {
	backingOff := g.Refusal != nil && now.Before(g.Refusal.RetryAt)
	return g.Action == growth.Grow && !backingOff
}

// PlanGrowth decides for the claim of each member that keeps its slot. One that is being replaced does not grow.
func PlanGrowth(in Input) []ClaimGrowth {
	policy := growth.Policy{
		AtLeast:   desiredSize(in),
		Step:      growth.Step{Bytes: in.Sizing.Step, Percent: growPercent},
		Threshold: UsedPercentToGrow,
		RoundTo:   in.Sizing.Step,
		Ceiling:   in.Sizing.largest(),
	}
	var growths []ClaimGrowth
	for _, m := range topology.Filter(in.Record.Members, topology.KeepsSlot) {
		state := in.Observed.Of(m)
		if state.Claim == nil {
			continue
		}
		g := ClaimGrowth{Claim: state.Claim}
		g.Decision = growth.Decide(growth.Input{
			Policy: policy,
			Claim:  state.Claim,
			Class:  classOf(state.Claim, in.Classes),
			Sample: usageOf(state.Node, in.Observed.Now),
			Now:    in.Observed.Now,
		})
		if last, ok := in.Refusals[m.Name]; ok && g.Action == growth.Grow && last.To == g.To {
			g.Refusal = &last
		}
		growths = append(growths, g)
	}
	return growths
}

func classOf(claim *corev1.PersistentVolumeClaim, classes []*storagev1.StorageClass) *storagev1.StorageClass {
	for _, class := range classes {
		if class.Name == growth.ClassName(claim) {
			return class
		}
	}
	return nil
}

func usageOf(node *topology.Node, now time.Time) *usage.Sample {
	if node == nil {
		return nil
	}
	disk := node.Disk
	return &usage.Sample{Time: now, Capacity: disk.Total, Used: disk.Total - disk.Available, Available: disk.Available}
}
