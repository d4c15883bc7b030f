package scheduler

import (
	"slices"
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// KeepInput is what KeptUntil needs.
type KeepInput struct {
	// Specs are those of the resources that are no longer declared.
	Specs []v1alpha1.RecordSpec
	// NeverReady says, for each, that it failed before it was ever ready. Its own spec.keep is then ignored.
	NeverReady []bool
	Now        time.Time
}

// KeptUntil returns, for each resource, the time until which it stays, or zero if it is removed. Those stay that ask for
// it, their children, and whatever any of these need.
func KeptUntil(in KeepInput) []time.Time {
	g := graphOf(in.Specs)
	keptUntil := make([]time.Time, len(in.Specs))
	var extend func(i int, until time.Time)
	extend = func(i int, until time.Time) {
		if !until.After(in.Now) || !until.After(keptUntil[i]) {
			return
		}
		keptUntil[i] = until
		for _, other := range slices.Concat(g.children[i], g.needs[i]) {
			extend(other, until)
		}
	}
	for i, spec := range in.Specs {
		switch {
		case spec.KeptUntil != nil:
			extend(i, spec.KeptUntil.Time)
		case spec.Keep != nil && !in.NeverReady[i]:
			extend(i, roundUpToSecond(in.Now.Add(spec.Keep.Duration)))
		}
	}
	return keptUntil
}

// roundUpToSecond gives a time that the API server stores unchanged.
func roundUpToSecond(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }
