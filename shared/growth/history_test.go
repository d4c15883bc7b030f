package growth

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/shared/usage"
)

// history is one claim's life. It has a writer, a slow driver, a kubelet whose figures come late or half new, restarts of
// the daemon, and people who raise and lower the request.
type history struct {
	random *rand.Rand
	policy Policy
	now    time.Time
	claim  *corev1.PersistentVolumeClaim

	filesystem, used int64
	measured         []*usage.Sample

	// What the daemon holds in memory.
	sample *usage.Sample
	seen   Seen

	// What really happened, for the checks.
	grownFrom map[int64]bool // by the size of the filesystem in the sample
	grownTo   int64
	// undercutAt is when someone last lowered the request to less than the last growth had asked for.
	undercutAt time.Time
}

func filesystemOf(capacity int64) int64 { return capacity / 100 * 98 }

func newHistory(seed uint64) *history {
	random := rand.New(rand.NewPCG(seed, 0))
	return &history{
		random: random,
		policy: Policy{
			Threshold: 50 + 45*random.Float64(),
			Step:      Step{Percent: 10 + 90*random.Float64()},
			Ceiling:   random.Int64N(200) * gi,
			HoldOff:   20 * time.Minute,
		},
		now:        epoch,
		claim:      claimOf(10*gi, 10*gi),
		filesystem: filesystemOf(10 * gi),
		used:       gi,
		grownFrom:  map[int64]bool{},
	}
}

// advance lets some time pass, and one thing happen.
func (h *history) advance() {
	h.now = h.now.Add(time.Duration(1+h.random.IntN(60)) * time.Second)
	switch h.random.IntN(13) {
	case 0, 1, 2:
		h.used = min(h.used+h.random.Int64N(h.filesystem/8), h.filesystem)
	case 3:
		h.claim.Status.Capacity[corev1.ResourceStorage] = *Quantity(Request(h.claim))
	case 4:
		h.filesystem = filesystemOf(Capacity(h.claim))
	case 5, 6, 7:
		h.measure()
	case 8, 9:
		if n := len(h.measured); n > 0 {
			h.sample = h.measured[max(n-1-h.random.IntN(3), 0)]
		}
	case 10:
		h.seen, h.sample = Seen{}, nil
	case 11:
		if h.random.IntN(10) == 0 {
			h.claim.Spec.Resources.Requests[corev1.ResourceStorage] = *Quantity(Request(h.claim) * 2)
		}
	case 12:
		h.lowerRequest()
	}
	h.seen = h.seen.Update(h.claim, h.now)
}

func (h *history) measure() {
	sample := sampleOf(h.used, h.filesystem, h.now)
	if n := len(h.measured); n > 0 && h.random.IntN(4) == 0 { // The size is new, and the rest is not.
		sample.Used, sample.Available = h.measured[n-1].Used, h.measured[n-1].Available
	}
	h.measured = append(h.measured, sample)
}

// lowerRequest keeps to the API server's rule, that a request stays above the capacity.
func (h *history) lowerRequest() {
	least := Capacity(h.claim) + Capacity(h.claim)/100
	if Request(h.claim) != h.grownTo {
		// Another's resize leaves no record. If it is small, the filesystem from before it passes for one with the usual
		// overhead, and no decision could tell them apart.
		least = Capacity(h.claim) + Capacity(h.claim)/4
	}
	if Request(h.claim) <= least {
		return
	}
	lowered := least + h.random.Int64N(Request(h.claim)-least)
	h.claim.Spec.Resources.Requests[corev1.ResourceStorage] = *Quantity(lowered)
	if lowered < h.grownTo {
		h.undercutAt = h.now
	}
}

func (h *history) undercut() bool { return Request(h.claim) < h.grownTo }

func (h *history) checkGrowth(t *testing.T, seed uint64, d Decision) {
	require.Greater(t, d.To, Request(h.claim), "seed %d: lowered", seed)
	require.LessOrEqual(t, d.To, h.policy.ceiling(), "seed %d: past the ceiling", seed)
	require.Equal(t, Request(h.claim), Capacity(h.claim), "seed %d: added to a resize", seed)
	require.False(t, h.grownFrom[h.sample.Capacity], "seed %d: two growths for one crossing", seed)
	if h.undercut() {
		require.GreaterOrEqual(t, h.now.Sub(h.undercutAt), h.policy.HoldOff, "seed %d: raised a request that someone had just lowered", seed)
	}
	// Before the first growth there is no baseline, and "nothing available" must count as full.
	if len(h.grownFrom) > 0 || h.sample.Available > 0 {
		actual := sampleOf(h.used, filesystemOf(Capacity(h.claim)), h.now)
		require.GreaterOrEqual(t, actual.Percent(), h.policy.Threshold, "seed %d: there was no crossing", seed)
	}
}

func TestRandomHistories(t *testing.T) {
	var growths, heldOff, grownAfterHoldOff int
	for seed := range uint64(400) {
		h := newHistory(seed)
		for range 300 {
			h.advance()
			d := Decide(Input{Policy: h.policy, Claim: h.claim, Class: expandable, Sample: h.sample, Seen: h.seen, Now: h.now})
			if d.Reason == RequestLowered {
				require.True(t, h.undercut(), "seed %d: held off though nobody lowered the request", seed)
				heldOff++
			}
			if d.Action != Grow {
				continue
			}
			h.checkGrowth(t, seed, d)
			growths++
			if h.undercut() {
				grownAfterHoldOff++
			}
			h.grownFrom[h.sample.Capacity] = true
			h.grownTo = d.To
			apply(h.claim, d)
		}
	}
	require.Greater(t, growths, 800, "the histories hardly grow")
	require.Greater(t, heldOff, 100, "a lowered request is hardly ever held off")
	require.Greater(t, grownAfterHoldOff, 20, "hardly any claim grows again after its request was lowered")
}
