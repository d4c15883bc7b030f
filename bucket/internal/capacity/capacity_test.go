package capacity

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/shared/growth"
)

const gi = 1 << 30

var sizing = Sizing{Reserve: 2 << 30, Step: 5 << 30, Limit: 1 << 40}

func TestVolumeSizes(t *testing.T) {
	for buckets, volume := range map[int64]int64{0: 5, 1: 5, 3: 10, 8: 15, 100: 120} {
		require.Equal(t, volume<<30, sizing.needed(buckets<<30))
	}
	require.ErrorContains(t, sizing.Fits(math.MaxInt64), "--store-max-size")
}

func TestTheLimitHoldsToTheByte(t *testing.T) {
	exact := Sizing{Reserve: 5, Step: 1, Limit: 120}
	require.NoError(t, exact.Fits(100))
	require.Error(t, exact.Fits(101))
}

func inputOf(members string, bucketGi int64, changes ...tt.Change) Input {
	store := tt.New(members, changes...)
	return Input{
		Sizing:      Sizing{Reserve: 2 * gi, Step: 5 * gi, Limit: 100 * gi},
		BucketBytes: bucketGi * gi,
		Record:      store.Record,
		Observed:    store.Observed,
		Classes:     []*storagev1.StorageClass{{ObjectMeta: metav1.ObjectMeta{Name: tt.Class}, AllowVolumeExpansion: new(true)}},
	}
}

// volume gives member 0 a volume of this size and use.
func volume(sizeGi, usedPercent int64) tt.Change {
	return tt.With(0, func(state *topology.MemberState) {
		state.Claim = tt.BoundClaim(state.Claim.Name, "pv", sizeGi*gi)
		state.Node.Disk = garage.Space{Total: sizeGi * gi, Available: sizeGi * gi / 100 * (100 - usedPercent)}
	})
}

// grewTo notes on member 0's claim that the daemon grew it.
func grewTo(sizeGi int64) tt.Change {
	return tt.With(0, func(state *topology.MemberState) {
		state.Claim.Annotations = map[string]string{growth.Annotation: fmt.Sprintf(`{"version":1,"count":1,"to":%d}`, sizeGi*gi)}
	})
}

var onHostDisk = tt.With(0, func(state *topology.MemberState) { state.Node.Disk = garage.Space{Total: 500 * gi} })

func TestWhichClaimsGrow(t *testing.T) {
	const three = "0:Active 1:Active 2:Active"
	noClass := inputOf("0:Active", 8)
	noClass.Classes = nil
	oddLimit := inputOf("0:Active", 1, volume(90, 81))
	oddLimit.Sizing.Limit = 99*gi + 1
	for name, test := range map[string]struct {
		in Input
		// wantGi has the new request of each claim that is decided for, or 0 if it stays.
		wantGi []int64
	}{
		"none, while the buckets fit":                    {inputOf(three, 1), []int64{0, 0, 0}},
		"all, when the buckets ask for more":             {inputOf(three, 8), []int64{15, 15, 15}},
		"also that of a member that is down":             {inputOf(three, 8, tt.Down(1)), []int64{15, 15, 15}},
		"never past the limit":                           {inputOf("0:Active", 500), []int64{100}},
		"not one that is being replaced":                 {inputOf("0:Draining 0:CopyingBlocks", 8), []int64{15}},
		"not one that is gone":                           {inputOf(three, 8, tt.Gone(0)), []int64{15, 15}},
		"not one whose class is gone":                    {noClass, []int64{0}},
		"one that is 80% full grows by a step":           {inputOf(three, 1, volume(5, 81)), []int64{10, 0, 0}},
		"or by a tenth, if that is more, in whole steps": {inputOf("0:Active", 1, volume(80, 81)), []int64{90}},
		"one between two steps is left as it is":         {inputOf("0:Active", 1, volume(66, 40), grewTo(66)), []int64{0}},
		"the others pass it for the next step":           {inputOf(three, 1, volume(66, 40), grewTo(66)), []int64{0, 70, 70}},
		"a limit between two steps ends at the lower":    {oddLimit, []int64{95}},
		"the others follow it":                           {inputOf(three, 1, volume(10, 40), grewTo(10)), []int64{0, 10, 10}},
		"but not a size that a person set":               {inputOf(three, 1, volume(50, 10)), []int64{0, 0, 0}},
		"nor a growth that a person took back":           {inputOf(three, 1, grewTo(50)), []int64{0, 0, 0}},
		"a full host disk is not the claim's problem":    {inputOf("0:Active", 1, onHostDisk), []int64{0}},
	} {
		var got []int64
		for _, g := range PlanGrowth(test.in) {
			got = append(got, g.To/gi)
			require.Equal(t, g.To > 0, g.IsDue(tt.Now), name)
		}
		require.Equal(t, test.wantGi, got, name)
	}
}

func TestARefusedRequestIsNotRepeatedAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		bucketGi     int64
		after        time.Duration
		refused, due bool
	}{
		"the same request waits":                    {8, 0, true, false},
		"and is sent again in time":                 {8, time.Minute, true, true},
		"another request is sent at once":           {3, 0, false, true},
		"one that is no longer needed is forgotten": {1, 0, false, false},
	} {
		in := inputOf("0:Active", test.bucketGi)
		in.Refusals = map[string]Refusal{"system-s3-0": {To: 15 * gi, Cause: errors.New("quota"), RetryAt: tt.Now.Add(time.Minute)}}
		g := PlanGrowth(in)[0]
		require.Equal(t, test.refused, g.Refusal != nil, name)
		require.Equal(t, test.due, g.IsDue(tt.Now.Add(test.after)), name)
	}
}

func TestTheSizeOfANewClaim(t *testing.T) {
	const moving = "0:Active 0:Joining"
	for name, test := range map[string]struct {
		in     Input
		wantGi int64
	}{
		"it starts at what the buckets need":             {inputOf("0:Joining", 8, tt.Gone(0)), 15},
		"it is as large as the volume it is filled from": {inputOf(moving, 1, volume(50, 10)), 50},
		"even one that is past the limit":                {inputOf(moving, 1, volume(200, 90)), 200},
		"it is larger than one that is nearly full":      {inputOf(moving, 1, volume(20, 90)), 25},
		"it is a whole number of steps":                  {inputOf(moving, 1, volume(66, 10)), 70},
		"but only up to the limit":                       {inputOf(moving, 1, volume(98, 90)), 100},
		"the use of a host disk is ignored":              {inputOf(moving, 1, onHostDisk), 5},
		"so is a member without a claim":                 {inputOf(moving, 1, tt.Gone(0)), 5},
	} {
		require.Equal(t, test.wantGi*gi, NewClaimSize(test.in), name)
	}
}
