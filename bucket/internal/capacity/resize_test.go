package capacity

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/shared/growth"
)

func TestWhatEndsAResizeThatStandsStill(t *testing.T) {
	const wait, day = 15 * time.Minute, 24 * time.Hour
	for name, test := range map[string]struct {
		// Each is how long ago it happened. A zero means that it did not.
		weAsked, mountAwaited, podMade time.Duration
		done                           bool
		want                           topology.ResizeCure
	}{
		"nothing, once it is done":                {weAsked: day, podMade: day, done: true},
		"patience, at first":                      {weAsked: wait - 1, podMade: day},
		"then a new volume":                       {weAsked: wait, podMade: day, want: topology.CureByMoving},
		"but not of a size that a person typed":   {podMade: day},
		"a kubelet is given time too":             {weAsked: day, mountAwaited: wait - 1, podMade: day},
		"then the pod restarts":                   {weAsked: day, mountAwaited: wait, podMade: day, want: topology.CureByRestart},
		"whoever asked":                           {mountAwaited: wait, podMade: day, want: topology.CureByRestart},
		"only once":                               {weAsked: day, mountAwaited: time.Hour, podMade: wait - 1},
		"and if that does not help, a new volume": {weAsked: day, mountAwaited: time.Hour, podMade: wait, want: topology.CureByMoving},
	} {
		state := tt.New("0:Active").State(0)
		state.Pod.Created = tt.Now.Add(-test.podMade)
		if !test.done {
			state.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = *growth.Quantity(10 * gi)
		}
		if test.weAsked > 0 {
			record := fmt.Sprintf(`{"version":1,"to":%d,"time":%q}`, growth.Request(state.Claim), tt.Now.Add(-test.weAsked).Format(time.RFC3339Nano))
			state.Claim.Annotations = map[string]string{growth.Annotation: record}
		}
		if test.mountAwaited > 0 {
			state.Claim.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{
				Type: corev1.PersistentVolumeClaimFileSystemResizePending, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(tt.Now.Add(-test.mountAwaited)),
			}}
		}
		require.Equal(t, test.want, CureFor(state, tt.Now, wait), name)
	}
}
