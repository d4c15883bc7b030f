package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
)

func TestWhatDoctorSaysOfAMembersData(t *testing.T) {
	now := time.Now()
	past, future := new(metav1.NewTime(now.Add(-5*time.Hour))), new(metav1.NewTime(now.Add(time.Hour)))
	for want, member := range map[string]storev1.MemberIntegrity{
		"ok : last scrub 5h ago, last snapshot none yet; blocks: 0 corrupt, 0 missing, 100 waiting": {LastScrubTime: past, ScrubDeadline: future, WaitingBlocks: 100},
		"warning  is late with its scrub":             {ScrubDeadline: past},
		"warning  is not checked":                     {Unchecked: true},
		"warning  cannot take a snapshot (no room)":   {SnapshotProblem: "no room"},
		"warning  has returned wrong bytes":           {CorruptionsFound: 2},
		"fault  has damaged data":                     {MissingBlocks: 1, ScrubDeadline: past},
		"fault  has a metadata database that is gone": {MetadataDamage: "is gone"},
	} {
		found := integrityFinding(member, now)
		require.Contains(t, string(found.Verdict)+" "+found.Message, want)
	}
}
