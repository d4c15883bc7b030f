package storestatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/integrity"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

// waitingStep rounds the queue of blocks. Every write passes through it, and would otherwise change the status for minutes.
const waitingStep = 100

// IntegrityInput is what the members have said of their data.
type IntegrityInput struct {
	Record v1alpha1.Cluster
	// Reports is keyed by the name of each member that answered. It holds nil for one that is too old to report.
	Reports map[string]*garage.Integrity
	// Before is the status so far.
	Before        []v1alpha1.MemberIntegrity
	ScrubInterval time.Duration
}

// MemberIntegrity returns the status of each member that has ever answered.
func MemberIntegrity(in IntegrityInput) []v1alpha1.MemberIntegrity {
	var all []v1alpha1.MemberIntegrity
	for _, m := range in.Record.Members {
		entry := entryOf(in.Before, m.Name)
		if report, answered := in.Reports[m.Name]; answered {
			entry = updatedEntry(entry, report, in.ScrubInterval)
			entry.Name = m.Name
		}
		// A member that is replaced for its metadata stays listed, as the reason for its replacement.
		if entry.Name != "" && (topology.HasRole(m) || topology.IsLost(m) && entry.MetadataDamage != "") {
			all = append(all, entry)
		}
	}
	return all
}

func entryOf(entries []v1alpha1.MemberIntegrity, name string) v1alpha1.MemberIntegrity {
	for _, entry := range entries {
		if entry.Name == name {
			return entry
		}
	}
	return v1alpha1.MemberIntegrity{}
}

func updatedEntry(before v1alpha1.MemberIntegrity, report *garage.Integrity, scrubInterval time.Duration) v1alpha1.MemberIntegrity {
	if report == nil {
		return v1alpha1.MemberIntegrity{Unchecked: true}
	}
	entry := v1alpha1.MemberIntegrity{
		LastScrubTime:    storedTime(report.Scrubs.FinishedAt),
		ScrubDeadline:    storedTime(integrity.ScrubDeadline(*report, scrubInterval)),
		Scrubbing:        report.Scrubs.Running(),
		CorruptBlocks:    before.CorruptBlocks,
		MissingBlocks:    before.MissingBlocks,
		WaitingBlocks:    before.WaitingBlocks,
		CorruptionsFound: report.CorruptionsFound,
		LastSnapshotTime: storedTime(report.Snapshot),
		SnapshotProblem:  report.SnapshotProblem,
	}
	if blocks := report.Blocks; blocks != nil {
		entry.CorruptBlocks = blocks.Corrupt
		entry.MissingBlocks = blocks.Missing
		entry.WaitingBlocks = blocks.Failing + max(blocks.Queued-blocks.Failing, 0)/waitingStep*waitingStep
	}
	if damage := report.Damage; damage != nil {
		entry.MetadataDamage = damage.Cause
		entry.MetadataDamageTime = storedTime(damage.FoundAt)
	}
	return entry
}

// storedTime has whole seconds, as the API server does. Otherwise the status would differ from the stored one every time.
func storedTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}

// WithIntegrity adds IntegrityReady to the result of Conditions. If the store stands still for damaged metadata, it also
// has StorageReady say what the members have reported about that.
func WithIntegrity(conditions []metav1.Condition, in IntegrityInput) []metav1.Condition {
	const kind = v1alpha1.ConditionIntegrityReady
	entries := MemberIntegrity(in)
	damage := describeMetadataDamage(entries)
	conditions = slices.Clone(conditions)
	storage := meta.FindStatusCondition(conditions, v1alpha1.ConditionStorageReady)
	if storage.Reason == v1alpha1.ReasonMetadataDamaged {
		storage.Message = damage + " " + storage.Message
	}
	switch {
	case storage.Status != metav1.ConditionTrue:
		return append(conditions, status.False(kind, v1alpha1.ReasonWaitingForStorage, "The store does not serve."))
	case damage != "":
		return append(conditions, status.False(kind, v1alpha1.ReasonMetadataDamaged, damage+" A new member is filled from the others."))
	}
	return append(conditions, blocksCondition(in, entries))
}

// describeMetadataDamage gives a snapshot's age at the time of the damage, which is what a restore loses, and does not change.
func describeMetadataDamage(entries []v1alpha1.MemberIntegrity) string {
	var sentences []string
	for _, entry := range entries {
		if entry.MetadataDamage == "" {
			continue
		}
		snapshot := "it has no snapshot"
		if taken, found := entry.LastSnapshotTime, entry.MetadataDamageTime; taken != nil && found != nil {
			snapshot = fmt.Sprintf("its last snapshot is of %s, and was %s old when that was found",
				taken.UTC().Format(time.RFC3339), duration.HumanDuration(found.Sub(taken.Time)))
		}
		sentences = append(sentences, fmt.Sprintf("The metadata database of %s %s; %s.", entry.Name, entry.MetadataDamage, snapshot))
	}
	return strings.Join(sentences, " ")
}

// blocksCondition judges only the members that should have every block.
func blocksCondition(in IntegrityInput, entries []v1alpha1.MemberIntegrity) metav1.Condition {
	const kind = v1alpha1.ConditionIntegrityReady
	sources := topology.Filter(in.Record.Members, topology.IsSource)
	var damaged, states []string
	var samples [][]string
	for _, m := range sources {
		entry := entryOf(entries, m.Name)
		states = append(states, m.Name+" "+describeChecks(entry))
		if entry.CorruptBlocks+entry.MissingBlocks > 0 {
			damaged = append(damaged, fmt.Sprintf("%s has %d corrupt and %d missing blocks", m.Name, entry.CorruptBlocks, entry.MissingBlocks))
		}
		blocks := cmp.Or(cmp.Or(in.Reports[m.Name], &garage.Integrity{}).Blocks, &garage.BlockCounts{})
		samples = append(samples, blocks.Sample)
	}
	switch {
	case len(damaged) == 0:
		return status.True(kind, v1alpha1.ReasonNoDamageFound, strings.Join(states, "; ")+".")
	case in.Record.ReplicationFactor < topology.HighlyAvailable || len(integrity.LackedByAll(samples)) > 0:
		return status.False(kind, v1alpha1.ReasonObjectsLost, strings.Join(damaged, "; ")+". No replica has a good copy. "+
			"`platformd bucket store verify --known` names the objects; upload them again or delete them.")
	}
	return status.False(kind, v1alpha1.ReasonRepairing, strings.Join(damaged, "; ")+". They are being fetched from the other replicas.")
}

func describeChecks(entry v1alpha1.MemberIntegrity) string {
	text := "has finished no scrub yet"
	switch {
	case entry.Name == "":
		return "has not reported yet"
	case entry.Unchecked:
		return "is not checked, since its helper image is too old"
	case entry.LastScrubTime != nil:
		text = "last finished a scrub at " + entry.LastScrubTime.UTC().Format(time.RFC3339)
	}
	if entry.SnapshotProblem != "" {
		text += ", and its last snapshot failed: " + entry.SnapshotProblem
	}
	return text
}
