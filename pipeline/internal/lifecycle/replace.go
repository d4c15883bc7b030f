package lifecycle

import (
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/internal/message"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// immutableField matches the ways in which Kubernetes says that a field cannot be changed. There is no code for it.
var immutableField = regexp.MustCompile(`immutable|(may|can) ?not (be )?(change|update|modif)|updates to .* are forbidden`)

// IsImmutable reports whether the API server refused an update because it changes an immutable field.
func IsImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutableField.MatchString(err.Error())
}

// CheckReplaceAllowed returns nil if an object may be deleted and created again, after its update was refused as
// immutable. An adopted object is never deleted.
func CheckReplaceAllowed(p Progress, policy Policy, refusal error) error {
	if policy.Replace && !p.Status.Adopted {
		return nil
	}
	return terminalError(v1alpha1.ReasonInvalid, "%s; undo the edit, or set `replace: true` to have the object made anew", message.Shorten(refusal.Error(), 1000))
}

// CheckReplaceDryRun returns nil if the answer to a dry-run create shows that the successor can be created.
func CheckReplaceDryRun(p Progress, answer error) error {
	if allowsCreate(answer) {
		return nil
	}
	return fmt.Errorf("%s is not replaced, since it could not be created again; remove the cause, or undo the edit: %w", p.target(), answer)
}

// allowsCreate reports whether only the name is in the way. The API server looks at the name last, after authorization,
// validation, admission and quotas.
func allowsCreate(answer error) bool { return answer == nil || apierrors.IsAlreadyExists(answer) }

// DeletedForReplace notes that the old object has been deleted. See isReplacing.
func DeletedForReplace(p Progress) (Progress, *Event) {
	p.Status.Deadline = nil
	return p, normalEvent(v1alpha1.EventReplaced, "%s is made anew, since an immutable field has changed", p.target())
}

// isReplacing reports whether the old object has been deleted and its successor is yet to be created. A resource that
// gave up then would be left with neither, so until the create it has no deadline and no limit on failures.
func (p Progress) isReplacing() bool { return p.IsConverging() && p.Status.Deadline == nil }
