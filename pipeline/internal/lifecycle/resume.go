package lifecycle

import (
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Resumption is how to go on with a Record of a Run whose spec is invalid.
type Resumption int

// The results of ResumptionOf.
const (
	ResumeNothing Resumption = iota
	ResumeDeclared
	// ResumeFromRecord only makes the object again if it disappears.
	ResumeFromRecord
	ResumeRemoval
)

// ResumptionOf applies nothing new and begins no removal. isDeclared says that the invalid spec still has the very
// declaration from which the Record was made.
func ResumptionOf(record *v1alpha1.Record, isDeclared bool) Resumption {
	phase := record.Status.Phase
	isRestored := phase == "" // A restore from backup loses the status.
	switch {
	case record.Spec.KeptUntil != nil:
		return ResumeNothing // DecideKeep looks after it.
	case isDeclared:
		return ResumeDeclared
	case phase == v1alpha1.RecordRemoving:
		return ResumeRemoval
	case phase == v1alpha1.RecordReady, phase == v1alpha1.RecordDegraded, isRestored:
		return ResumeFromRecord
	}
	// Its readiness check is not known, so it can be called neither ready nor failed.
	return ResumeNothing
}
