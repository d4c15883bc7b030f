package growth

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/shared/usage"
)

const gi = 1 << 30

var (
	epoch      = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	expandable = &storagev1.StorageClass{AllowVolumeExpansion: new(true)}
	byHalf     = Policy{Threshold: 80, Step: Step{Percent: 50}}
)

func claimOf(request, capacity int64) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "uid", ResourceVersion: "1", Annotations: map[string]string{}}}
	claim.Spec.StorageClassName = new("class")
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *Quantity(request)}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: corev1.ResourceList{corev1.ResourceStorage: *Quantity(capacity)}}
	return claim
}

func sampleOf(used, capacity int64, at time.Time) *usage.Sample {
	return &usage.Sample{Time: at, Used: used, Capacity: capacity, Available: capacity - used}
}

// apply does to the claim what Apply has the API server do.
func apply(claim *corev1.PersistentVolumeClaim, d Decision) {
	record, _ := json.Marshal(d.record)
	claim.Annotations[Annotation], claim.Spec.Resources.Requests[corev1.ResourceStorage] = string(record), *Quantity(d.To)
}

func TestDecide(t *testing.T) {
	grownBefore := func(in *Input) {
		apply(in.Claim, Decide(*in))
		in.Claim.Status.Capacity[corev1.ResourceStorage] = *Quantity(15 * gi)
		in.Now = in.Now.Add(time.Minute)
		in.Sample = sampleOf(14*gi, 15*gi, in.Now)
	}
	for name, test := range map[string]struct {
		change func(*Input)
		reason Reason
		to     int64
	}{
		"exactly at the threshold it grows":    {func(*Input) {}, AboveThreshold, 15 * gi},
		"a byte below it does not":             {func(in *Input) { in.Sample.Used-- }, BelowThreshold, 0},
		"a share is rounded up to a byte":      {func(in *Input) { in.Policy.Step.Percent = 0.001 }, AboveThreshold, 10*gi + 107375},
		"a step lands on the ceiling":          {func(in *Input) { in.Policy.Ceiling = 11 * gi }, AboveThreshold, 11 * gi},
		"a huge step does not overflow":        {func(in *Input) { in.Policy.Step.Percent = 1e300 }, AboveThreshold, math.MaxInt64},
		"nothing available is full":            {func(in *Input) { in.Sample.Used, in.Sample.Available = gi, 0 }, AboveThreshold, 15 * gi},
		"a class that cannot expand refuses":   {func(in *Input) { in.Class = &storagev1.StorageClass{} }, NotExpandable, 0},
		"a sample from before the claim is no": {func(in *Input) { in.Claim.CreationTimestamp.Time = epoch.Add(time.Second) }, NoUsage, 0},
		"a wanted size needs no sample":        {func(in *Input) { in.Sample, in.Policy.AtLeast = nil, 20*gi }, BelowWantedSize, 20 * gi},
		"a second crossing grows again":        {grownBefore, AboveThreshold, 15 * gi * 3 / 2},
		"but not within the cooldown":          {func(in *Input) { grownBefore(in); in.Policy.Cooldown = time.Hour }, CoolingDown, 0},
		"a request that was lowered is left": {func(in *Input) {
			in.Policy.Step.Percent = 900
			grownBefore(in)
			in.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = *Quantity(15 * gi)
		}, RequestLowered, 0},
		"a fast filling grows early": {func(in *Input) {
			in.Policy.Threshold, in.Policy.LeadTime, in.Sample.Trend = 99, time.Hour, usage.Trend{BytesPerSecond: 1 << 20, Rising: true}
		}, FillingFast, 15 * gi},
		"inodes grow it": {func(in *Input) {
			in.Policy.Threshold, in.Policy.InodeThreshold, in.Sample.Inodes, in.Sample.InodesUsed = 99, 90, 100, 90
		}, AboveInodeThreshold, 15 * gi},
		"but not if the last growth added none": {func(in *Input) {
			in.Policy.Threshold, in.Policy.InodeThreshold, in.Sample.Inodes, in.Sample.InodesUsed = 99, 90, 100, 90
			grownBefore(in)
			in.Sample.Inodes, in.Sample.InodesUsed = 100, 90
		}, InodesNotAdded, 0},
		"a record of a later format stops it": {func(in *Input) { in.Claim.Annotations[Annotation] = `{"version":2}` }, UnreadableRecord, 0},
	} {
		in := Input{Policy: byHalf, Claim: claimOf(10*gi, 10*gi), Class: expandable, Sample: sampleOf(8*gi, 10*gi, epoch), Now: epoch}
		test.change(&in)
		d := Decide(in)
		require.Equal(t, fmt.Sprint(test.reason, " ", test.to, " ", test.to != 0), fmt.Sprint(d.Reason, " ", d.To, " ", d.Action == Grow), name)
	}
}
