package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// observe sets the phase from the live object, which is the Record's own.
func (l *life) observe(ctx context.Context, declaration *Declaration, manifest Manifest) error {
	converging := l.status.Phase == v1alpha1.RecordConverging
	reason, message := v1alpha1.ReasonReady, ""
	if converging {
		if err := l.followConditions(ctx, declaration); err != nil {
			return err
		}
	} else {
		var err error
		if reason, message, err = l.undoDrift(ctx, declaration, manifest); err != nil {
			return err
		}
	}
	if expiresWhenDone(l.live) && conditionsOf(l.live).holds("Complete") {
		l.status.Finished = true
	}
	missing, err := l.lacks(ctx, declaration)
	switch {
	case err != nil:
		return &fault{reason: v1alpha1.ReasonFailed, message: err.Error(), kind: lastingFault, cause: err}
	case reason == v1alpha1.ReasonFieldFight:
		l.enter(v1alpha1.RecordDegraded, reason, message)
	case missing == "":
		l.status.WasReady, l.status.Deadline, l.status.ObjectConditions = true, nil, ""
		l.enter(v1alpha1.RecordReady, reason, message)
	case converging:
		if last := l.status.ObjectConditions; last != "" {
			missing += ": " + last
		}
		l.enter(v1alpha1.RecordConverging, v1alpha1.ReasonNotReady, missing)
	default:
		l.enter(v1alpha1.RecordDegraded, v1alpha1.ReasonNotReady, missing)
	}
	return nil
}

// followConditions reports each change of the object's conditions, and asks the declaration whether it has failed.
func (l *life) followConditions(ctx context.Context, declaration *Declaration) error {
	if all := conditionsOf(l.live); len(all) > 0 && all.String() != l.status.ObjectConditions {
		l.status.ObjectConditions = all.String()
		l.announce(ctx, all.worrying(), v1alpha1.EventConditions, "%s", all)
	}
	if declaration.Failed == nil || l.live.GetDeletionTimestamp() != nil {
		return nil
	}
	if _, err := guarded("the failure check", func() (bool, error) { return false, declaration.Failed(l.live) }); err != nil {
		return &fault{reason: v1alpha1.ReasonFailed, message: err.Error(), kind: lastingFault, cause: err}
	}
	return nil
}

// lacks says why the object is not ready, or "" if it is.
func (l *life) lacks(ctx context.Context, declaration *Declaration) (string, error) {
	switch {
	case l.live.GetDeletionTimestamp() != nil && !l.status.Finished:
		return "it is being deleted", nil
	case declaration.Ready != nil:
		if ready, err := guarded("the readiness check", func() (bool, error) { return declaration.Ready(l.live) }); !ready {
			return "its readiness check does not hold", err
		}
		return "", nil
	case isPendingClaimOfAClass(l.live):
		return l.observePendingClaim(ctx).unready(), nil
	}
	return unready(l.live, l.place.kind.HasStatus), nil
}

// undoDrift applies a drifted object again. It returns the reason and message that the Record should show.
func (l *life) undoDrift(ctx context.Context, declaration *Declaration, manifest Manifest) (reason, message string, err error) {
	if manifest.Object == nil || l.live.GetDeletionTimestamp() != nil {
		return v1alpha1.ReasonReady, "", nil
	}
	drifted := declaration.GuardFields && l.fields != l.status.Fields
	if !drifted && declaration.Drifted != nil {
		drifted, err = guarded("the drift check", func() (bool, error) { return declaration.Drifted(keepingGrowth(manifest.Object, l.live), l.live) })
		if err != nil {
			return "", "", lasting(v1alpha1.ReasonFailed, "%v", err)
		}
	}
	target, rival, known := l.record.Spec.Target, cmp.Or(l.rival, "someone"), stateOf(l.status).Reason
	switch {
	case !drifted:
		return v1alpha1.ReasonReady, "", nil
	case l.record.Spec.ReportOnly:
		if message = fmt.Sprintf("%s was changed by %s, and drift is only reported", target, rival); known != v1alpha1.ReasonDrifted {
			l.announce(ctx, true, v1alpha1.EventDrifted, "%s", message)
		}
		return v1alpha1.ReasonDrifted, message, nil
	case l.fight.pause() != never:
		message = fmt.Sprintf("%s keeps being changed by %s, so it is restored less and less often; take the field out of the manifest, or stop that controller", target, rival)
		if known != v1alpha1.ReasonFieldFight {
			l.announce(ctx, true, v1alpha1.EventFight, "%s", message)
		}
		return v1alpha1.ReasonFieldFight, message, nil
	}
	if err := l.apply(ctx, manifest, l.status.Adopted); err != nil {
		return "", "", err
	}
	l.fight.strike(time.Now())
	l.announce(ctx, false, v1alpha1.EventHealed, "%s had been changed by %s and was restored", target, rival)
	return v1alpha1.ReasonReady, "", nil
}

// fight spaces out the repairs of an object that keeps drifting.
type fight struct {
	rounds    int
	notBefore time.Time
}

const (
	freeRounds = 3
	// truce is how long an object must stay as it is, beyond any pause, for the count to start again.
	truce = time.Minute
)

func (f *fight) strike(now time.Time) {
	if now.Sub(f.notBefore) > truce {
		f.rounds = 0
	}
	if f.rounds, f.notBefore = f.rounds+1, now; f.rounds >= freeRounds {
		f.notBefore = now.Add(backoff(f.rounds-freeRounds+1, 2*time.Second, 10*time.Minute))
	}
}

// pause is how long the next repair must wait, or never if it need not.
func (f *fight) pause() time.Duration {
	if left := time.Until(f.notBefore); left > 0 {
		return left
	}
	return never
}
