package storestatus

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 500, time.UTC)

func lacking(hashes ...string) *garage.Integrity {
	count := int64(len(hashes))
	return &garage.Integrity{Scrubs: garage.Scrubs{FinishedAt: noon}, Blocks: &garage.BlockCounts{Corrupt: count, Sample: hashes}}
}

func broken(snapshot time.Time) *garage.Integrity {
	return &garage.Integrity{Snapshot: snapshot, Damage: &garage.MetadataDamage{Cause: "is gone", FoundAt: noon}}
}

func TestWhatTheModuleSaysOfDamage(t *testing.T) {
	const storage, integrity = v1alpha1.ConditionStorageReady, v1alpha1.ConditionIntegrityReady
	type reports = []*garage.Integrity
	for name, test := range map[string]struct {
		reports    reports
		kind, want string
	}{
		"all is well": {reports{lacking(), {}, nil}, integrity,
			"True/NoDamageFound: system-s3-0 last finished a scrub at 2026-03-01T12:00:00Z; system-s3-1 has finished no scrub yet; system-s3-2 is not checked"},
		"a snapshot has failed":        {reports{{SnapshotProblem: "no room"}}, integrity, "True/.*snapshot failed: no room"},
		"a lone replica lacks a block": {reports{lacking("a")}, integrity, "False/ObjectsLost: system-s3-0 has 1 corrupt and 0 missing.*verify"},
		"two of three lack one":        {reports{lacking("a"), lacking("a"), lacking()}, integrity, "False/Repairing"},
		"each lacks another":           {reports{lacking("a"), lacking("b"), lacking("c")}, integrity, "False/Repairing"},
		"all lack the same":            {reports{lacking("a"), lacking("a", "b"), lacking("a")}, integrity, "False/ObjectsLost"},
		"a lone database is gone": {reports{broken(noon.Add(-3 * time.Hour))}, storage,
			"False/MetadataDamaged: The metadata database of system-s3-0 is gone; its last snapshot is of 2026-03-01T09:00:00Z, and was 3h old.*--from-snapshot"},
		"it has no snapshot":       {reports{broken(time.Time{})}, storage, "False/MetadataDamaged: .*it has no snapshot.*reset"},
		"one of three is gone":     {reports{lacking(), broken(noon), lacking()}, integrity, "False/MetadataDamaged: .*system-s3-1.*filled from the others"},
		"the other two serve then": {reports{lacking(), broken(noon), lacking()}, storage, "True/Serving"},
		"two of three are gone":    {reports{broken(noon), broken(noon), lacking()}, storage, "False/MetadataDamaged: .*--from-survivors"},
		"all three are gone":       {reports{broken(noon), broken(noon), broken(noon)}, storage, "False/MetadataDamaged: .*--from-snapshot"},
	} {
		in := inputOf(three)
		if len(test.reports) == 1 {
			in = inputOf("0:Active")
		}
		reported := IntegrityInput{Record: in.Record, Reports: map[string]*garage.Integrity{}}
		for i, m := range in.Record.Members {
			reported.Reports[m.Name] = test.reports[i]
			in.Observed.Of(m).MetadataBroken = test.reports[i] != nil && test.reports[i].Damage != nil
		}
		c := meta.FindStatusCondition(WithIntegrity(Conditions(in), reported), test.kind)
		require.Regexp(t, "^"+test.want, fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message), name)
	}
}

func TestAMembersIntegrityChangesOnlyWithNews(t *testing.T) {
	report := lacking("a")
	report.Blocks.Failing, report.Blocks.Queued = 1, 250
	in := IntegrityInput{Record: inputOf("0:Active").Record, Reports: map[string]*garage.Integrity{"system-s3-0": report}}
	in.Before = MemberIntegrity(in)
	require.EqualValues(t, 201, in.Before[0].WaitingBlocks)
	require.Zero(t, in.Before[0].LastScrubTime.Nanosecond(), "the API server would drop them")

	report.Blocks.Queued--
	require.Equal(t, in.Before, MemberIntegrity(in), "the queue has moved on by one")
	report.Blocks = nil
	require.Equal(t, in.Before, MemberIntegrity(in), "the member has restarted, and has not counted yet")
	clear(in.Reports)
	require.Equal(t, in.Before, MemberIntegrity(in), "the member is silent")
}
