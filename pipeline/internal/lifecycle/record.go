package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Loaded goes on from a Record that another process, or an earlier request, has stored.
func Loaded(p Progress, record *v1alpha1.Record) Progress {
	p = RecordWritten(p, record)
	p.Status = *record.Status.DeepCopy()
	return p
}

// Created goes on from a Record that this process has just created. If it replaces one that someone removed by force,
// it takes over that one's status, so that the object is not forgotten.
func Created(p Progress, record *v1alpha1.Record) Progress {
	p = RecordWritten(p, record)
	if p.Status.Revision == "" {
		p.Status.Untouched = true
	}
	return p
}

// RecordWritten takes in the Record as the API server has just returned it.
func RecordWritten(p Progress, record *v1alpha1.Record) Progress {
	p.Record = record
	p.StatusInDoubt = false
	return p
}

// SaveFailed notes the error of a write of the status. Unless the server refused it, the write may have taken effect.
func SaveFailed(p Progress, err error) Progress {
	if MayHaveTakenEffect(err) {
		p.StatusInDoubt = true
	}
	return p
}

// MayHaveTakenEffect reports whether a write that failed with err may have been stored all the same.
func MayHaveTakenEffect(err error) bool { return !isRefusal(err) }

// CheckReusable refuses an existing Record that has the wanted name but belongs to another account, Run or cluster.
func CheckReusable(existing *v1alpha1.Record, wanted v1alpha1.RecordSpec) error {
	has := existing.Spec
	if has.ServiceAccountName == wanted.ServiceAccountName && has.Run == wanted.Run && has.KubeconfigSecret == wanted.KubeconfigSecret {
		return nil
	}
	return apierrors.NewForbidden(v1alpha1.Records.GroupResource(), existing.Name,
		fmt.Errorf("it is left from a Run of the account %s; delete it, or rename this Run", has.ServiceAccountName))
}

// IsLeftByLostCreate reports whether a Record that this process does not know comes from its own create, whose reply was
// lost. Such a Record has no status and no object.
func IsLeftByLostCreate(record *v1alpha1.Record, account string) bool {
	return record.Spec.ServiceAccountName == account && record.Status.Revision == ""
}

// PrepareSave puts the status into the form that the API server stores, and reports whether the Record may say otherwise.
func PrepareSave(p Progress) (next Progress, differs bool) {
	p.Status.ObservedGeneration = p.Record.Generation
	p.Status.Conditions = slices.Clone(p.Status.Conditions)
	for i := range p.Status.Conditions {
		condition := &p.Status.Conditions[i]
		condition.ObservedGeneration = p.Record.Generation
		condition.LastTransitionTime = condition.LastTransitionTime.Rfc3339Copy()
	}
	return p, p.StatusInDoubt || !equality.Semantic.DeepEqual(p.Status, p.Record.Status)
}

// unwritableRetry is how often a Record that the API server keeps refusing is tried again.
const unwritableRetry = 30 * time.Second

// DecideRecordFailure says what to report, and when to try again, after this many reconciles in a row could not write the
// Record. The State is zero unless the server refuses the write: the last reported state then stands, because an API
// outage must not fail a resource.
func DecideRecordFailure(err error, failures int) (State, time.Duration) {
	isRefused := isRefusal(err) && !apierrors.IsTooManyRequests(err)
	if isRefused && (failures >= maxFailures || isMalformed(err)) {
		return State{
			Phase:      v1alpha1.RecordPending,
			Reason:     v1alpha1.ReasonGaveUp,
			Message:    "its Record cannot be written: " + err.Error(),
			Unwritable: true,
		}, unwritableRetry
	}
	return State{}, backoff(failures, 50*time.Millisecond, 5*time.Second)
}
