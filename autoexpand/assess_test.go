package autoexpand

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/usage"
)

// fullClaim returns the facts of a policy whose one claim is due to grow from 10Gi to 15Gi.
func fullClaim() facts {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	size := corev1.ResourceList{corev1.ResourceStorage: *growth.Quantity(10 << 30)}
	claim := &corev1.PersistentVolumeClaim{
		Spec:   corev1.PersistentVolumeClaimSpec{StorageClassName: new("class"), Resources: corev1.VolumeResourceRequirements{Requests: size}},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size},
	}
	p := &policy{}
	p.Spec.ThresholdPercentage = 80
	p.Spec.ExpansionPercentage = new(50.0)
	return facts{policy: p, now: now, warm: true, claims: []claimFacts{{
		member: member{claim: claim},
		class:  &storagev1.StorageClass{AllowVolumeExpansion: new(true)},
		sample: &usage.Sample{Time: now, Capacity: 10 << 30, Used: 9 << 30, Available: 1 << 30},
	}}}
}

func TestAssess(t *testing.T) {
	failed := func(err error, to int64, retryIn time.Duration) func(*facts, *claimFacts) {
		return func(f *facts, c *claimFacts) { c.failure = &failure{err: err, to: to, retryAt: f.now.Add(retryIn)} }
	}
	refusal := fmt.Errorf("quota: %w", growth.ErrRefused)
	for name, test := range map[string]struct {
		change func(*facts, *claimFacts)
		reason growth.Reason
		grows  bool
	}{
		"a full claim grows":                       {func(*facts, *claimFacts) {}, growth.AboveThreshold, true},
		"only the oldest policy of a claim acts":   {func(_ *facts, c *claimFacts) { c.olderPolicy = "first" }, reasonOlderPolicy, false},
		"a paused policy grows nothing":            {func(f *facts, _ *claimFacts) { f.policy.Spec.Enabled = new(false) }, reasonPaused, false},
		"a dry run grows nothing":                  {func(f *facts, _ *claimFacts) { f.policy.Spec.DryRun = true }, reasonWouldGrow, false},
		"a refused patch waits for its backoff":    {failed(refusal, 15<<30, time.Second), reasonRefused, false},
		"a failed patch waits for its backoff":     {failed(errors.New("timeout"), 15<<30, time.Second), reasonPatchFailed, false},
		"a patch is retried when the backoff ends": {failed(refusal, 15<<30, 0), growth.AboveThreshold, true},
		"a refusal of another size delays nothing": {failed(refusal, 20<<30, time.Second), growth.AboveThreshold, true},
		"a claim with no sample does not grow":     {func(_ *facts, c *claimFacts) { c.sample = nil }, growth.NoUsage, false},
		"a failed read is given as the cause of that": {func(_ *facts, c *claimFacts) {
			c.sample = nil
			c.readError = &usage.Error{}
		}, reasonReadFailed, false},
		"a claim with no pod after a scale-down needs no sample": {func(_ *facts, c *claimFacts) {
			c.sample = nil
			c.scaledDown = true
		}, reasonScaledDown, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := fullClaim()
			test.change(&f, &f.claims[0])
			result := assess(f)
			require.Equal(t, test.reason, result.verdicts[0].Reason)
			require.Equal(t, test.grows, result.growing())
		})
	}
}

func TestAMissingSampleIsNotReportedBeforeEverySourceHasBeenRead(t *testing.T) {
	f := fullClaim()
	f.claims[0].sample = nil
	require.False(t, assess(f).awaitingSamples)
	f.warm = false
	require.True(t, assess(f).awaitingSamples)
}
