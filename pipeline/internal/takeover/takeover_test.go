package takeover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhenARunIsTakenFromItsProgram(t *testing.T) {
	held := Lease{Version: "1", Duration: 15 * time.Second, IsHeld: true}
	none := Lease{Duration: 15 * time.Second}
	for name, test := range map[string]struct {
		lease          Lease
		abandonAfter   time.Duration
		ended, deleted bool
		// renewedAt is when the Lease changes. The daemon sees nothing for a minute from outageAt.
		renewedAt, outageAt time.Duration
		want                Action
		wantAfter           time.Duration
	}{
		"a silent program gets its time to come back":   {lease: held, abandonAfter: 100 * time.Second, want: TakeLease, wantAfter: 100 * time.Second},
		"a renewal starts that time again":              {lease: held, abandonAfter: 100 * time.Second, renewedAt: 90 * time.Second, want: TakeLease, wantAfter: 190 * time.Second},
		"so does an outage":                             {lease: held, abandonAfter: 100 * time.Second, outageAt: 90 * time.Second, want: TakeLease, wantAfter: 250 * time.Second},
		"a Lease is never taken before it has expired":  {lease: held, abandonAfter: time.Second, want: TakeLease, wantAfter: 15 * time.Second},
		"a program may be yet to create its Lease":      {lease: none, abandonAfter: time.Second, want: TakeLease, wantAfter: time.Second},
		"a deleted Run waits only for the Lease":        {lease: held, abandonAfter: time.Hour, deleted: true, want: TakeLease, wantAfter: 15 * time.Second},
		"so does one that died in its teardown":         {lease: held, abandonAfter: time.Hour, ended: true, want: TakeLease, wantAfter: 15 * time.Second},
		"one that has ended and let go needs no wait":   {lease: none, abandonAfter: time.Hour, ended: true, want: End},
		"nor does one that an earlier leader has taken": {lease: Lease{Version: "1", IsHeld: true, IsHeldByDaemon: true}, abandonAfter: time.Hour, want: End},
	} {
		t.Run(name, func(t *testing.T) {
			run := &v1alpha1.Run{ObjectMeta: metav1.ObjectMeta{UID: "run"}, Spec: v1alpha1.RunSpec{Program: &v1alpha1.Program{Ended: test.ended}}}
			if test.deleted {
				run.DeletionTimestamp = &metav1.Time{}
			}
			start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			in := Input{Run: run, AbandonAfter: test.abandonAfter, Lease: test.lease, Now: start}
			decision := Decide(in)
			for decision.Action == Wait && in.Now.Sub(start) < time.Hour {
				in.Observer = decision.Observer
				in.Now = in.Now.Add(decision.Interval)
				switch in.Now.Sub(start) {
				case test.renewedAt:
					in.Lease.Version = "2"
				case test.outageAt:
					in.Now = in.Now.Add(time.Minute)
				}
				decision = Decide(in)
			}
			require.Equal(t, test.want, decision.Action)
			require.Equal(t, test.wantAfter, in.Now.Sub(start))
		})
	}
}
