package autoexpand

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/autoexpand/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

const (
	// maxMessage bounds what is said of one claim, which may quote an admission policy.
	maxMessage = 1024
	// A time to full beyond the horizon is noise, and would cause writes for a quiet volume.
	horizon = 7 * 24 * time.Hour
)

// statusOf words an assessment. Figures stay as they are in the present status until they have moved
// by enough to matter.
func statusOf(p *policy, a assessment) v1alpha1.WavePvcAutoExpansionStatus {
	status := v1alpha1.WavePvcAutoExpansionStatus{
		ObservedGeneration: p.Generation,
		Target:             describeTarget(p.Spec.TargetRef),
		ClaimCount:         int32(len(a.verdicts)),
		Conditions:         conditionsOf(p, a),
	}
	if a.invalid != nil {
		// The claims were not looked at, and a typo should not wipe their history.
		status.GrowthCount, status.LastGrowthTime = p.Status.GrowthCount, p.Status.LastGrowthTime
	}
	if len(a.verdicts) == 0 {
		return status
	}

	status.Claims = make([]v1alpha1.ClaimStatus, len(a.verdicts))
	for i, v := range a.verdicts {
		var shown v1alpha1.ClaimStatus
		if at := slices.IndexFunc(p.Status.Claims, func(c v1alpha1.ClaimStatus) bool { return c.Name == v.claim.Name }); at >= 0 {
			shown = p.Status.Claims[at]
		}
		status.Claims[i] = claimStatus(v, a.rules, shown)

		if last, err := growth.LastGrowth(v.claim); err == nil && last.Count > 0 && v.Reason != reasonOlderPolicy {
			status.GrowthCount += last.Count
			if at := seconds(last.Time); status.LastGrowthTime == nil || status.LastGrowthTime.Before(at) {
				status.LastGrowthTime = at
			}
		}
	}
	status.Figures = slices.MinFunc(status.Claims, fullestFirst).Figures
	if len(status.Claims) > v1alpha1.MaxListedClaims {
		slices.SortFunc(status.Claims, func(a, b v1alpha1.ClaimStatus) int {
			return cmp.Or(cmp.Compare(urgency(growth.Reason(b.Reason)), urgency(growth.Reason(a.Reason))), fullestFirst(a, b))
		})
		status.Claims = status.Claims[:v1alpha1.MaxListedClaims]
		slices.SortFunc(status.Claims, func(a, b v1alpha1.ClaimStatus) int { return cmp.Compare(a.Name, b.Name) })
	}
	return status
}

func fullestFirst(a, b v1alpha1.ClaimStatus) int {
	return cmp.Or(cmp.Compare(ptr.Deref(b.UsagePercentage, -1), ptr.Deref(a.UsagePercentage, -1)), cmp.Compare(a.Name, b.Name))
}

// urgency ranks what is said of claims, for where there is room for only some.
func urgency(reason growth.Reason) int {
	switch {
	case blocked(reason):
		return 4
	case problem(reason) != "":
		return 3
	case reason == reasonScaledDown:
		return 0
	case reason == growth.BelowThreshold:
		return 1
	}
	return 2
}

func claimStatus(v verdict, rules growth.Policy, shown v1alpha1.ClaimStatus) v1alpha1.ClaimStatus {
	status := v1alpha1.ClaimStatus{Name: v.claim.Name, Reason: string(v.Reason), Message: clip(v.Message)}
	status.Request = growth.Quantity(growth.Request(v.claim))
	if capacity := growth.Capacity(v.claim); capacity > 0 {
		status.Capacity = growth.Quantity(capacity)
	}
	if next, ok := rules.Next(v.claim); ok && v.Reason != reasonOlderPolicy {
		status.NextRequest = growth.Quantity(next)
	}
	if growth.InFlight(v.claim) && !v.Since.IsZero() {
		status.ResizingSince = seconds(v.Since)
	}
	if v.sample == nil {
		return status
	}
	status.UsagePercentage = steadyPercent(v.sample.Percent(), shown.UsagePercentage)
	if inodes, counted := v.sample.InodePercent(); counted && rules.InodeThreshold > 0 {
		status.InodeUsagePercentage = steadyPercent(inodes, shown.InodeUsagePercentage)
	}
	// Figures from before a growth would forecast an end that it has put off.
	if left, filling := v.sample.TimeToFull(); filling && v.Reason != growth.AwaitingUsage {
		status.TimeToFull = steadyDuration(left, shown.TimeToFull)
	}
	return status
}

// steadyPercent rounds down, but does not follow a figure that wavers around a whole number.
func steadyPercent(actual float64, shown *int32) *int32 {
	if shown != nil && actual > float64(*shown)-0.5 && actual < float64(*shown)+1 {
		return shown
	}
	return ptr.To(int32(actual))
}

// steadyDuration follows an estimate only when it has moved by half.
func steadyDuration(actual time.Duration, shown *metav1.Duration) *metav1.Duration {
	switch {
	case shown != nil && actual >= shown.Duration*2/3 && actual <= shown.Duration*3/2:
		return shown
	case actual > horizon:
		return nil
	case actual > 3*time.Hour:
		return &metav1.Duration{Duration: actual.Round(time.Hour)}
	case actual > 3*time.Minute:
		return &metav1.Duration{Duration: actual.Round(time.Minute)}
	}
	return &metav1.Duration{Duration: actual.Round(time.Second)}
}

// seconds drops what the API server would, or the status would never compare equal to the stored one.
func seconds(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }

func clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(message, "")
}
