package lifecycle

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/threeway"
)

// BeforeWrite notes that an object may exist from now on. If mustSave, the Record has to say so before the write is sent:
// a process that took over after a crash would otherwise leak the object, take it for someone else's, or delete a
// restored one as never ready.
func BeforeWrite(p Progress) (next Progress, mustSave bool) {
	p.Status.Untouched = false
	stored := p.Record.Status
	namesEarlierObject := stored.UID != "" && stored.UID != p.Status.UID
	return p, p.StatusInDoubt || stored.Untouched || namesEarlierObject || stored.WasReady != p.Status.WasReady
}

// WriteNotSent takes BeforeWrite back. wasUntouched is from the status that BeforeWrite was given.
func WriteNotSent(p Progress, wasUntouched bool) Progress {
	p.Status.Untouched = wasUntouched
	return p
}

// WriteFailed notes the error of a create or an update, and returns the one with which the reconcile ends. Unless the
// server refused the write, it may have taken effect.
func WriteFailed(p Progress, wasUntouched bool, err error) (Progress, error) {
	changedNothing := isRefusal(err) || errors.Is(err, ErrStale)
	p.Status.Untouched = wasUntouched && changedNothing
	if metAnotherObject(err) {
		return p, ErrStale
	}
	return p, err
}

// metAnotherObject reports whether a write failed because the object is not the one that was seen.
func metAnotherObject(err error) bool {
	hasOtherUID := apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid")
	return hasOtherUID || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// Write is a create or an update that has succeeded.
type Write struct {
	// Object is the server's reply.
	Object  *Object
	Adopted bool
	// ManifestDigest, Fields and AppliedFields go into the status. See v1alpha1.RecordStatus.
	ManifestDigest, Fields, AppliedFields string
}

// WriteSucceeded records the object that was written.
func WriteSucceeded(p Progress, write Write) Progress {
	p.Status.UID = write.Object.GetUID()
	p.Status.Adopted = write.Adopted
	p.Status.Applied = write.ManifestDigest
	p.Status.Fields = write.Fields
	p.Status.AppliedFields = write.AppliedFields
	if manifest.ExpiresWhenDone(write.Object) {
		p.Status.RunningAt = write.Object.GetResourceVersion()
	}
	return p
}

// Edit is a change of one live object. It fails with ErrStale, or a conflict, if another object has taken the name.
type Edit struct {
	Desired *Object
	// Seen is the object from which the edit was decided. With PinVersion the edit fails if that has changed at all.
	Seen       *Object
	PinVersion bool
	// Previous is what the last apply set, if that is known.
	Previous threeway.FieldSet
}

// PlanEdit says how to turn live into desired.
func PlanEdit(p Progress, desired, live *Object) (Edit, error) {
	isAdopting := p.Status.UID == ""
	edit := Edit{
		Desired: manifest.WithGrownRequest(desired, live),
		Seen:    live,
		// A claim may have grown since it was seen, and an object to adopt may have found another owner.
		PinVersion: manifest.IsClaim(live) || isAdopting,
	}
	if isAdopting {
		return edit, nil
	}
	previous, err := threeway.Decode(p.Status.AppliedFields)
	if err != nil {
		return Edit{}, fmt.Errorf("status.appliedFields of the Record %s: %w", p.Record.Name, err)
	}
	edit.Previous = previous
	return edit, nil
}
