package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/platformd/platformd/pipeline/internal/threeway"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// advance makes the object exist as the manifest says, and finds out how it is doing.
func (l *life) advance(ctx context.Context, declaration *Declaration, manifest Manifest) error {
	spec := l.record.Spec
	// A first apply need not look: it fails if anything has the name.
	if !l.status.Untouched || spec.Adopt || l.setbacks > 0 {
		if err := l.look(ctx, spec, false); err != nil {
			return err
		}
	} else {
		l.live = nil
	}
	var err error
	switch standing := judge(l.record, l.status.UID, l.live); {
	case standing == absent:
		if err = l.makeAgain(ctx, manifest); errors.Is(err, errFinished) {
			return nil
		}
	case standing == ours || standing == inherited:
		err = l.update(ctx, declaration, manifest, standing)
	case l.live.GetDeletionTimestamp() != nil:
		return passing("someone else's %s is being deleted", spec.Target)
	case standing == unowned && spec.Adopt && manifest.Object != nil:
		if err = l.apply(ctx, manifest, true); err == nil {
			l.announce(ctx, false, v1alpha1.EventAdopted, "adopted %s", spec.Target)
		}
	default:
		return standing.refusal(spec.Target, l.live)
	}
	if err != nil {
		return err
	}
	if l.isReplacing() && l.live.GetDeletionTimestamp() == nil {
		l.setDeadline(declaration.timeout())
	}
	l.attached = true
	return l.observe(ctx, declaration, manifest)
}

// makeAgain creates an absent object, unless it is meant to stay away.
func (l *life) makeAgain(ctx context.Context, manifest Manifest) error {
	target, unchanged := l.record.Spec.Target, l.status.Applied == manifest.Digest
	vanished := l.status.UID != ""
	if expiresWhenDone(manifest.Stored) {
		if err := l.explainAbsence(ctx, manifest); err != nil {
			return err
		}
	}
	switch {
	case manifest.Object == nil:
		return lasting(v1alpha1.ReasonMissing, "%s is missing, and its values are stored nowhere; make it again yourself", target)
	case l.record.Spec.ReportOnly && l.status.WasReady && unchanged:
		return lasting(v1alpha1.ReasonMissing, "%s is missing, and drift is only reported", target)
	}
	if l.status.UID, l.status.Finished = "", false; vanished && l.status.Phase != v1alpha1.RecordConverging {
		l.enter(v1alpha1.RecordDegraded, v1alpha1.ReasonMissing, "it was deleted and is being made again")
	}
	if err := l.apply(ctx, manifest, l.status.Adopted); err != nil {
		return err
	}
	if unchanged {
		l.announce(ctx, false, v1alpha1.EventHealed, "%s had been deleted and was made again", target)
	}
	return nil
}

func (l *life) update(ctx context.Context, declaration *Declaration, manifest Manifest, standing standing) error {
	s := &l.status
	s.UID, s.Untouched = l.live.GetUID(), false
	s.Adopted = s.Adopted || ownerOf(l.live).Adopted
	s.WasReady = s.WasReady || standing == inherited
	switch {
	case manifest.Object == nil || l.live.GetDeletionTimestamp() != nil:
		return nil
	case declaration.Final && !l.attached && standing == ours && IsSecret(l.live.GroupVersionKind()) && !holdsValuesOf(l.live, manifest.Object):
		return ErrChanged
	case s.Applied == manifest.Digest:
		return nil
	}
	err := l.apply(ctx, manifest, s.Adopted)
	switch {
	case !isImmutable(err):
		return err
	case !declaration.Replace || s.Adopted:
		return lasting(v1alpha1.ReasonInvalid, "%s; undo the edit, or set `replace: true` to have the object made anew", shorten(err.Error(), 1000))
	}
	return l.replace(ctx, manifest)
}

// immutable matches the ways in which Kubernetes says that a field cannot be changed. There is no code for it.
var immutable = regexp.MustCompile(`immutable|(may|can) ?not (be )?(change|update|modif)|updates to .* are forbidden`)

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutable.MatchString(err.Error())
}

// replace deletes the object, but only after a dry run has shown that its successor can be created.
func (l *life) replace(ctx context.Context, manifest Manifest) error {
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: l.manager}
	_, err := l.place.Client.Create(ctx, l.marked(manifest.Object, false), dryRun)
	if !allowsCreate(err) {
		return fmt.Errorf("%s is not replaced, since it could not be created again; remove the cause, or undo the edit: %w", l.record.Spec.Target, err)
	}
	if err := l.driver.MayWrite(); err != nil {
		return homeError{err}
	}
	if err := l.place.delete(ctx, l.status.UID); err != nil {
		return err
	}
	l.status.Deadline = nil // See isReplacing.
	l.announce(ctx, false, v1alpha1.EventReplaced, "%s is made anew, since an immutable field has changed", l.record.Spec.Target)
	return errAgain
}

// isReplacing reports whether the old object has been deleted and its successor is yet to be created. A resource that
// gave up then would be left with neither, so until the create it has no deadline and no limit on failures.
func (l *life) isReplacing() bool {
	return l.status.Phase == v1alpha1.RecordConverging && l.status.Deadline == nil
}

// allowsCreate reports whether the answer to a dry-run create shows that only the name is in the way. The API server
// looks at the name last, after authorization, validation, admission and quotas.
func allowsCreate(err error) bool { return err == nil || apierrors.IsAlreadyExists(err) }

// apply creates the object if none is live, and otherwise changes that very object. Either way it cannot touch another
// that has taken the name.
func (l *life) apply(ctx context.Context, manifest Manifest, adopted bool) error {
	live, untouched := l.live, l.status.Untouched
	place, err := l.reach(ctx, l.record.Spec, false)
	if err != nil {
		return err
	}
	if expiresWhenDone(manifest.Object) {
		if err := l.prepareLaunch(ctx); err != nil {
			return err
		}
	}
	if err := l.driver.MayWrite(); err != nil {
		return homeError{err}
	}
	// Whoever takes over after a crash must know that there may be an object, and must not mistake it for a stranger.
	l.status.Untouched = false
	if stored := l.record.Status; stored.Untouched || stored.UID != "" && stored.UID != l.status.UID || stored.WasReady != l.status.WasReady {
		if err := l.save(ctx); err != nil {
			l.status.Untouched = untouched
			return err
		}
	}
	applied, err := l.send(ctx, place, l.marked(manifest.Object, adopted), live)
	if err != nil {
		l.status.Untouched, l.current = untouched && (isRefusal(err) || errors.Is(err, errAgain)), false
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid") {
			return errAgain
		}
		return err
	}
	l.status.AppliedFields = threeway.AppliedBy(l.manager, applied.GetManagedFields()).Encode()
	if l.see(applied); expiresWhenDone(applied) {
		l.status.RunningAt = applied.GetResourceVersion()
	}
	l.status.UID, l.status.Adopted, l.status.Applied, l.status.Fields = applied.GetUID(), adopted, manifest.Digest, l.fields
	return nil
}

// send creates the object if live is nil, and otherwise edits live.
func (l *life) send(ctx context.Context, place Place, object, live *Object) (*Object, error) {
	if live == nil {
		// No object has this version, and the server ignores it when there is none.
		object.SetResourceVersion("1")
		return place.apply(ctx, object, l.manager, false)
	}
	isAdopting := l.status.UID == ""
	e := edit{
		place: place, manager: l.manager, mayWrite: l.driver.MayWrite, desired: keepingGrowth(object, live), seen: live,
		// A claim may have grown since it was seen, and an object to adopt may have found another owner.
		pinVersion: isClaim(live) || isAdopting,
	}
	if !isAdopting {
		var err error
		if e.previous, err = threeway.Decode(l.status.AppliedFields); err != nil {
			return nil, fmt.Errorf("status.appliedFields of the Record %s: %w", l.name, err)
		}
	}
	return e.run(ctx)
}

func (l *life) marked(manifest *Object, adopted bool) *Object {
	object := manifest.DeepCopy()
	object.SetNamespace(l.place.Target.Namespace)
	object.SetLabels(k8slabels.Merge(object.GetLabels(), map[string]string{v1alpha1.RunLabel: l.driver.Run}))
	object.SetAnnotations(k8slabels.Merge(object.GetAnnotations(), map[string]string{v1alpha1.OwnerAnnotation: ownerFor(l.record, adopted).String()}))
	return object
}
