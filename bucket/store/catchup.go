package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// catchUpChecker finds out which members know every bucket. topology/catchup.go has the rule.
type catchUpChecker struct {
	clients *clientPool
	log     *slog.Logger
	// proofs has the members that were found caught up. Each proof holds while the pod's ReadySince is the time noted here.
	proofs map[string]time.Time
}

// check sets CaughtUp in the members' states.
func (c *catchUpChecker) check(ctx context.Context, in topology.Input) {
	plan := topology.PlanCatchUp(in.Record, in.Observed, c.proofs, in.Desired.Settle)
	c.proofs = map[string]time.Time{}
	for _, m := range plan.Proven {
		c.markCaughtUp(m, in.Observed.Of(m))
	}
	if len(plan.ToCheck) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	most, err := readMostRows(ctx, c.clients, plan.Serving)
	if err != nil {
		c.log.Warn("Could not tell whether the store's nodes know every bucket", "error", err)
		return
	}
	// Each is counted after its peers, so that a bucket which is made in between does not count against it.
	for _, m := range plan.ToCheck {
		rows, err := c.clients.of(m).TableSizes(ctx)
		if err == nil && topology.HasWholeCatalog(rows, most) {
			c.markCaughtUp(m, in.Observed.Of(m))
		}
	}
}

func (c *catchUpChecker) markCaughtUp(m v1alpha1.Member, state *topology.MemberState) {
	c.proofs[m.Name] = state.Pod.ReadySince
	state.CaughtUp = true
}
