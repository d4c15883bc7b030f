package lifecycle

import (
	"time"

	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// IsRecordedAs reports whether the Record was made from the declaration with this digest. Such a resource does not wait
// for its dependencies again: it goes on with the manifest that it has.
func IsRecordedAs(p Progress, source string) bool {
	return p.Record != nil && p.Record.Spec.Source == source
}

// IsNamespaceFixed reports whether the target's namespace stays what the Record says. Once an object may exist, resolving
// the default namespace again could point the Record elsewhere and leak the object. A failed resource makes no request.
func IsNamespaceFixed(p Progress, source string) bool {
	if p.Record == nil {
		return false
	}
	mayHaveObject := !p.Status.Untouched
	staysFailed := p.Status.Phase == v1alpha1.RecordFailed && IsRecordedAs(p, source)
	return mayHaveObject || staysFailed
}

// StartRevision gives the resource a new try, with a new deadline, if its declaration or manifest has changed or if it
// is declared again during its removal. Otherwise it changes nothing.
func StartRevision(p Progress, source, manifestDigest string, policy Policy, now time.Time) Progress {
	revision := digest.Of([]string{source, manifestDigest})
	if revision == p.Status.Revision && p.Status.Phase != v1alpha1.RecordRemoving {
		return p
	}
	p.Status.Revision = revision
	p.Status.Orphaned = false
	p.Cause = nil
	p.resetFailures()
	p.setDeadline(now, policy.Timeout)
	p.setPhase(now, v1alpha1.RecordConverging, v1alpha1.ReasonWaiting, "it is about to be applied")
	return p
}

func (p *Progress) resetFailures() {
	p.Status.Failures = 0
	p.Retries = 0
}
