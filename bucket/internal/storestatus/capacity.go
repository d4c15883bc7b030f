package storestatus

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/status"
)

func capacityCondition(growths []capacity.ClaimGrowth) metav1.Condition {
	const kind = v1alpha1.ConditionCapacityReady
	var stuck, growing []string
	for _, g := range growths {
		name := g.Claim.Name
		switch {
		case g.Refusal != nil:
			stuck = append(stuck, fmt.Sprintf("Claim %s: %v.", name, g.Refusal.Cause))
		case g.Reason == growth.CeilingReached:
			stuck = append(stuck, fmt.Sprintf("Claim %s is over %d%% full and has reached --store-max-size; raise that, or delete objects.", name, capacity.UsedPercentToGrow))
		case isBlocked(g.Decision):
			stuck = append(stuck, fmt.Sprintf("Claim %s: %s.", name, g.Message))
		case g.Action == growth.Grow:
			growing = append(growing, fmt.Sprintf("Claim %s is about to grow to %s.", name, growth.Format(g.To)))
		case growth.InFlight(g.Claim):
			growing = append(growing, fmt.Sprintf("Claim %s: %s.", name, g.Message))
		}
	}
	isBound := func(g capacity.ClaimGrowth) bool { return g.Reason != growth.Unbound }
	switch {
	case len(stuck) > 0:
		return status.False(kind, v1alpha1.ReasonCannotGrow, strings.Join(append(stuck, growing...), " "))
	case len(growing) > 0:
		return status.False(kind, v1alpha1.ReasonGrowing, strings.Join(growing, " "))
	case !slices.ContainsFunc(growths, isBound):
		return status.False(kind, v1alpha1.ReasonWaitingForStorage, "No volume is bound.")
	}
	return status.True(kind, v1alpha1.ReasonSufficient, "The volumes hold what the buckets ask for.")
}

// isBlocked leaves out a filesystem that is not the claim's own. Its use is unknown, but the claim has the desired size.
func isBlocked(decision growth.Decision) bool {
	refused := decision.Action == growth.Refuse && decision.Reason != growth.ForeignFilesystem
	return refused || decision.Reason == growth.RequestLowered
}
