package growth

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Decide says whether the claim should grow now, and to what.
func Decide(in Input) Decision {
	claim := in.Claim
	last, err := LastGrowth(claim)
	switch {
	case claim.DeletionTimestamp != nil:
		return wait(Deleting, "the claim is being deleted")
	case claim.Status.Phase != corev1.ClaimBound:
		return wait(Unbound, "the claim is %s, not bound to a volume", cmp.Or(claim.Status.Phase, corev1.ClaimPending))
	case err != nil:
		return refuse(UnreadableRecord, "%v", err)
	case InFlight(claim):
		return followResize(in, last)
	}

	decision := called(in, last)
	if decision.Action != Grow {
		return decision
	}
	if held, ok := holdBack(in, last, decision.To); ok {
		return held
	}
	decision.resourceVersion = claim.ResourceVersion
	decision.record = Record{
		Version: recordVersion,
		UID:     claim.UID,
		Count:   last.Count + 1,
		Time:    in.Now.UTC(),
		Reason:  decision.Reason,
		From:    Request(claim),
		To:      decision.To,
		Before:  baseline(in, last),
	}
	return decision
}

// called says what usage and the wanted size call for, within the ceiling.
func called(in Input, last Record) Decision {
	policy, present := in.Policy, size(in.Claim)
	decision := wait(LargeEnough, "the claim has the size that is wanted")
	if policy.Step != (Step{}) {
		decision = byUsage(in, last)
	}
	if decision.Action == Grow {
		decision.To, _ = policy.Next(in.Claim)
	}
	if policy.AtLeast > max(present, decision.To) {
		if decision.Action != Grow {
			decision = grow(BelowWantedSize, "%s is wanted", Format(policy.AtLeast))
		}
		decision.To = policy.limit(policy.AtLeast)
	}

	switch {
	case !policy.AtCeiling(in.Claim):
		return decision
	case decision.Action == Grow:
		return refuse(CeilingReached, "the claim needs to grow, but at %s it has reached its ceiling of %s; raise the ceiling or free some space",
			Format(present), Format(policy.ceiling()))
	case decision.Reason == BelowThreshold:
		return wait(AtCeiling, "at %s the claim has reached its ceiling of %s, and will not grow", Format(present), Format(policy.ceiling()))
	}
	return decision
}

func byUsage(in Input, last Record) Decision {
	if doubt, ok := doubtSample(in, last); ok {
		return doubt
	}
	policy, sample := in.Policy, in.Sample
	if used := sample.Percent(); used >= policy.Threshold {
		return grow(AboveThreshold, "%.1f%% of the filesystem is used, and the threshold is %v%%", used, policy.Threshold)
	}
	// A burst that has ended stays in the mean for a while, and must not cause growth after growth.
	if left, ok := sample.TimeToFull(); ok && sample.Trend.Rising && policy.LeadTime > 0 && left <= policy.LeadTime {
		return grow(FillingFast, "the filesystem will be full in %s, and the lead time is %s", left.Round(time.Second), policy.LeadTime)
	}
	if used, ok := sample.InodePercent(); ok && policy.InodeThreshold > 0 && used >= policy.InodeThreshold {
		if sample.Inodes <= last.Before.Inodes {
			return refuse(InodesNotAdded, "inode use is above %v%%, but the last growth added no inodes, so another would not help; delete files or move to a filesystem with more inodes",
				policy.InodeThreshold)
		}
		return grow(AboveInodeThreshold, "%.1f%% of the inodes are used, and the threshold is %v%%", used, policy.InodeThreshold)
	}
	return wait(BelowThreshold, "usage is below the threshold of %v%%", policy.Threshold)
}

// holdBack finds what stands in the way of a growth that is called for.
func holdBack(in Input, last Record, to int64) (Decision, bool) {
	if err := CheckClass(in.Claim, in.Class); err != nil {
		return refuse(NotExpandable, "%v", err), true
	}
	if request := Request(in.Claim); request < last.To {
		until := latest(last.Time, in.Seen.requestSince).Add(cmp.Or(in.Policy.HoldOff, DefaultHoldOff))
		if in.Now.Before(until) {
			held := wait(RequestLowered, "someone lowered the request from %s to %s, so it is left alone until %s; set a ceiling if larger sizes are not feasible",
				Format(last.To), Format(request), stamp(until))
			held.Until = until
			return held, true
		}
	}
	if until := last.Time.Add(in.Policy.Cooldown); in.Policy.Cooldown > 0 && in.Now.Before(until) {
		held := wait(CoolingDown, "the claim will grow to %s when its cooldown ends at %s", Format(to), stamp(until))
		held.Until = until
		return held, true
	}
	return Decision{}, false
}

func grow(reason Reason, format string, args ...any) Decision {
	return Decision{Action: Grow, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func wait(reason Reason, format string, args ...any) Decision {
	return Decision{Action: Wait, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func refuse(reason Reason, format string, args ...any) Decision {
	return Decision{Action: Refuse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
