package doctor

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
)

// integrityFinding says of one member when its data was last checked, and what is damaged.
func integrityFinding(m storev1.MemberIntegrity, now time.Time) finding {
	const check = "integrity"
	ago := func(t *metav1.Time) string {
		if t == nil {
			return "none yet"
		}
		return duration.HumanDuration(now.Sub(t.Time)) + " ago"
	}
	facts := fmt.Sprintf("last scrub %s, last snapshot %s; blocks: %d corrupt, %d missing, %d waiting",
		ago(m.LastScrubTime), ago(m.LastSnapshotTime), m.CorruptBlocks, m.MissingBlocks, m.WaitingBlocks)
	about := func(trouble string) string { return m.Name + " " + trouble + ": " + facts }
	switch {
	case m.Unchecked:
		return finding{check, warning, m.Name + " is not checked, since its helper image is too old", "set store.helperImage to this release's, or unset it"}
	case m.MetadataDamage != "":
		return finding{check, fault, about("has a metadata database that " + m.MetadataDamage),
			"one of three replicas is replaced unasked; for a lone one, run `platformd bucket store recover --from-snapshot`"}
	case m.CorruptBlocks+m.MissingBlocks > 0:
		return finding{check, fault, about("has damaged data"),
			"other replicas repair it unasked; `platformd bucket store verify --known` names the objects that are lost"}
	case m.SnapshotProblem != "":
		return finding{check, warning, about("cannot take a snapshot (" + m.SnapshotProblem + ")"), "see `kubectl logs " + m.Name + "-0`, and the volume's free space"}
	case m.ScrubDeadline != nil && now.After(m.ScrubDeadline.Time):
		return finding{check, warning, about("is late with its scrub"),
			"scrubs wait until every replica is up and no data moves; if they take longer than store.scrubInterval, raise that"}
	case m.CorruptionsFound > 0:
		return finding{check, warning, about(fmt.Sprintf("has returned wrong bytes (corrupt blocks so far: %d)", m.CorruptionsFound)),
			"no object lacks them now; have its disk checked, or move the member to another volume"}
	}
	return finding{Check: check, Verdict: passed, Message: m.Name + ": " + facts}
}
