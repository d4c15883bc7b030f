package autoexpand

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/platformd/platformd/autoexpand/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/usage"
)

// What can be said of a claim, beside the reasons of package growth.
const (
	reasonPaused      growth.Reason = "Paused"
	reasonWouldGrow   growth.Reason = "WouldGrow"
	reasonOlderPolicy growth.Reason = "OlderPolicy"
	reasonScaledDown  growth.Reason = "ScaledDown"
	reasonRefused     growth.Reason = "Refused"
	reasonPatchFailed growth.Reason = "PatchFailed"
	reasonReadFailed  growth.Reason = "ReadFailed"
	reasonNotGrown    growth.Reason = "FilesystemNotGrown"
)

// facts are all that one pass over a policy depends on.
type facts struct {
	policy   *policy
	options  options
	now      time.Time
	warm     bool
	noTarget error
	claims   []claimFacts
}

type claimFacts struct {
	member
	note
	class     *storagev1.StorageClass
	sample    *usage.Sample
	readError *usage.Error
	// olderPolicy is the older policy that has the claim, if there is one.
	olderPolicy string
}

// assessment is what to do about a policy's claims, and what to say.
type assessment struct {
	rules    growth.Policy
	invalid  error
	noTarget error
	verdicts []verdict
	// awaitingSamples is set while a claim's first sample may still be on its way.
	awaitingSamples bool
	// recheck is when the passing of time alone may change the assessment; zero if it cannot.
	recheck time.Time
}

type verdict struct {
	growth.Decision
	claim *corev1.PersistentVolumeClaim
	// sample is nil if there is none, or if it is not of the claim's own filesystem.
	sample *usage.Sample
	// badClass is reported as soon as it is known, whatever the decision.
	badClass error
}

func (a assessment) growing() bool {
	return slices.ContainsFunc(a.verdicts, func(v verdict) bool { return v.Action == growth.Grow })
}

func (a *assessment) recheckBy(t time.Time) {
	if !t.IsZero() && (a.recheck.IsZero() || t.Before(a.recheck)) {
		a.recheck = t
	}
}

// assess decides what to do about each of a policy's claims. It calls nothing.
func assess(f facts) assessment {
	rules, err := rulesOf(&f.policy.Spec)
	if err != nil {
		return assessment{invalid: err}
	}
	rules.HoldOff = f.options.holdOff
	result := assessment{rules: rules, noTarget: f.noTarget, verdicts: make([]verdict, len(f.claims))}
	sizes := templateSizes(f.claims)
	for i, c := range f.claims {
		rules.AtLeast = 0
		if followsTemplate(c, f.warm) {
			rules.AtLeast = sizes[c.template]
		}
		v := decideClaim(f, c, rules)
		result.verdicts[i] = v

		result.awaitingSamples = result.awaitingSamples || (!f.warm && c.sample == nil)
		result.recheckBy(v.Until)
		if c.sample != nil {
			result.recheckBy(c.sample.Time.Add(f.options.usage.MaxAge))
		}
		// A sample that is only newer wakes nobody, and these wait for just that.
		if v.sample == nil || !v.Since.IsZero() || v.Reason == reasonNotGrown {
			result.recheckBy(f.now.Add(f.options.usage.Interval))
		}
	}
	return result
}

// templateSizes gives the size that each template's claims have been grown to. It is read from the
// claims' records, so a growth that a crash cut short is finished, and one by hand is not copied.
func templateSizes(claims []claimFacts) map[string]int64 {
	sizes := map[string]int64{}
	for _, c := range claims {
		if c.template == "" || c.olderPolicy != "" {
			continue
		}
		if last, err := growth.LastGrowth(c.claim); err == nil {
			sizes[c.template] = max(sizes[c.template], min(last.To, growth.Request(c.claim)))
		}
	}
	return sizes
}

// followsTemplate reports whether the claim should now be brought to the size of the others.
func followsTemplate(c claimFacts, warm bool) bool {
	if c.sample == nil {
		return warm && !c.scaledDown
	}
	return growth.OwnFilesystem(c.claim, c.sample.Capacity)
}

func decideClaim(f facts, c claimFacts, rules growth.Policy) verdict {
	decision := growth.Decide(growth.Input{Policy: rules, Claim: c.claim, Class: c.class, Sample: c.sample, Seen: c.seen, Now: f.now})
	v := verdict{Decision: decision, claim: c.claim, sample: c.sample}
	switch decision.Reason {
	case growth.ForeignFilesystem, growth.BlockMode, growth.Unbound, growth.NoUsage:
		v.sample = nil
	}
	// A claim that is not bound yet may still be given a class.
	if c.olderPolicy == "" && (c.class != nil || c.claim.Status.Phase == corev1.ClaimBound) {
		v.badClass = growth.CheckClass(c.claim, c.class)
	}

	grows := decision.Action == growth.Grow
	switch {
	case c.olderPolicy != "":
		v.override(reasonOlderPolicy, "the older policy %s has this claim, and only the oldest acts; delete one of the two or change its target", c.olderPolicy)
	case paused(f.policy) && !growth.InFlight(c.claim):
		v.override(reasonPaused, "the policy is paused; set enabled: true to resume it")
	case grows && f.policy.Spec.DryRun:
		v.override(reasonWouldGrow, "without dryRun the request would be raised from %s to %s now (%s)",
			growth.Format(growth.Request(c.claim)), growth.Format(decision.To), decision.Reason)
	case grows && c.failure != nil && c.failure.to == decision.To && f.now.Before(c.failure.retryAt):
		if errors.Is(c.failure.err, growth.ErrRefused) {
			v.override(reasonRefused, "%v; it is tried again, at least every %s", c.failure.err, f.options.retry)
		} else {
			v.override(reasonPatchFailed, "%v; it is tried again", c.failure.err)
		}
		v.Until = c.failure.retryAt
	case c.scaledDown && v.sample == nil && (decision.Reason == growth.NoUsage || decision.Reason == growth.Unbound):
		v.override(reasonScaledDown, "the StatefulSet has no pod for this claim at its present scale; the claim catches up when it has one")
	case decision.Reason == growth.NoUsage && c.readError != nil:
		v.override(reasonReadFailed, "there are no recent usage figures; either no running pod mounts the claim, or it is because %s: %s", c.readError.Summary, c.readError.Fix)
	case decision.Reason == growth.AwaitingUsage && f.now.Sub(decision.Since) > f.options.usage.MaxAge:
		v.override(reasonNotGrown, "the claim has grown to %s, but its filesystem has not, so nothing more is added; enlarge the filesystem, or if the step was too small to change it, raise the step and remove the claim's annotation %s",
			growth.Format(growth.Capacity(c.claim)), growth.Annotation)
	}
	return v
}

// override replaces the decision with one to do nothing.
func (v *verdict) override(reason growth.Reason, format string, args ...any) {
	v.Decision = growth.Decision{Action: growth.Wait, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// problem is the condition that a reason raises, or "" if the policy stays Ready.
func problem(reason growth.Reason) string {
	switch reason {
	case reasonOlderPolicy:
		return v1alpha1.ConditionConflict
	case growth.NotExpandable, growth.ResizeFailed, growth.ResizeInfeasible, growth.UnreadableRecord, reasonRefused, reasonPatchFailed:
		return v1alpha1.ConditionReconcileError
	case growth.Unbound, growth.NoUsage, growth.BlockMode, growth.ForeignFilesystem, reasonReadFailed, reasonNotGrown:
		return v1alpha1.ConditionUsageUnavailable
	}
	return ""
}

// blocked reports whether a reason means that the claim needs to grow and cannot.
func blocked(reason growth.Reason) bool {
	switch reason {
	case growth.CeilingReached, growth.InodesNotAdded, growth.NotExpandable, growth.ResizeFailed, growth.ResizeInfeasible, reasonRefused, reasonNotGrown:
		return true
	}
	return false
}
