package daemon

import (
	"encoding/json"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Replicas may run different parts, and there is only one Lease. A follower with controllers that the leader lacks lists
// itself as a candidate in an annotation of the Lease. The leader hands over to a candidate that can run all of its own
// controllers too. Any other candidate stays listed, so that `status` and `doctor` can report it.

const (
	candidatesAnnotation = "platformd.dev/candidates"
	candidatesVersion    = 1
)

// candidate is a replica that could lead.
type candidate struct {
	Leader
	// LeaderParts are those of its parts that work only while it leads.
	LeaderParts []string `json:"leaderParts"`
	// Seen is the Lease's renewTime when the entry was written. Measuring its age against later renewals needs no
	// agreement between the replicas' clocks.
	Seen time.Time `json:"seen"`
}

type candidateList struct {
	Version    int         `json:"version"`
	Candidates []candidate `json:"candidates"`
}

// partsMissingFrom returns the parts of c that do no work while other leads.
func (c candidate) partsMissingFrom(other Leader) []string {
	return sets.List(sets.New(c.LeaderParts...).Delete(other.Parts...))
}

func (c candidate) age(lease *coordinationv1.Lease) time.Duration {
	return renewTime(lease).Sub(c.Seen).Abs()
}

func renewTime(lease *coordinationv1.Lease) time.Time {
	return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
}

func leaseDuration(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// candidatesOf leaves out entries that were not refreshed for a whole Lease duration, since their replicas are gone. A
// list that cannot be read counts as empty: every live candidate writes its entry again.
func candidatesOf(lease *coordinationv1.Lease) []candidate {
	var list candidateList
	err := json.Unmarshal([]byte(lease.Annotations[candidatesAnnotation]), &list)
	if err != nil || list.Version != candidatesVersion {
		return nil
	}
	return slices.DeleteFunc(list.Candidates, func(c candidate) bool { return c.age(lease) >= leaseDuration(lease) })
}

func setCandidates(lease *coordinationv1.Lease, candidates []candidate) {
	if len(candidates) == 0 {
		delete(lease.Annotations, candidatesAnnotation)
		return
	}
	encoded, _ := json.Marshal(candidateList{Version: candidatesVersion, Candidates: candidates}) // Strings and times always encode.
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, candidatesAnnotation, string(encoded))
}

func without(candidates []candidate, identity string) []candidate {
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.Identity == identity })
}

// needsListing reports whether a follower should write its entry now.
func needsListing(self candidate, lease *coordinationv1.Lease) bool {
	leader, held := holderOf(lease)
	if !held || len(self.partsMissingFrom(leader)) == 0 {
		return false
	}
	return !slices.ContainsFunc(candidatesOf(lease), func(c candidate) bool {
		return c.Identity == self.Identity && c.age(lease) < leaseDuration(lease)/3
	})
}

// chooseSuccessor returns the candidate that a leader should hand over to. Each handover adds parts and drops none, so
// the Lease cannot pass back and forth.
func chooseSuccessor(self candidate, candidates []candidate) (successor Leader, found bool) {
	mostGained := 0
	for _, c := range candidates {
		gained, lost := len(c.partsMissingFrom(self.Leader)), len(self.partsMissingFrom(c.Leader))
		if lost == 0 && gained > mostGained {
			successor, mostGained = c.Leader, gained
		}
	}
	return successor, mostGained > 0
}

// partsWithoutLeader returns the parts that some follower has and the leader lacks.
func partsWithoutLeader(leader Leader, candidates []candidate) []string {
	parts := sets.New[string]()
	for _, c := range candidates {
		parts.Insert(c.partsMissingFrom(leader)...)
	}
	return sets.List(parts)
}
