package topology_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

const (
	modelPauseLease    = tt.Settle
	modelShrinkTimeout = 8 * tt.Settle
)

// pauseOf returns the id of the pause of a running gateway, or nothing.
func (s *simulation) pauseOf(o *objects) string {
	p := o.process()
	switch {
	case o.volume.sealed && p.pause == "":
		s.beginPause(p)
	case !o.volume.sealed && s.now.After(p.pausedUntil):
		p.pause = ""
	}
	return p.pause
}

func (s *simulation) beginPause(p *process) {
	s.runs++
	p.pause = strconv.Itoa(s.runs)
}

func (s *simulation) resume(o *objects) {
	if o != nil {
		o.volume.sealed = false
		o.process().pausedUntil = time.Time{}
	}
}

func (s *simulation) proveShrink(observed *topology.ObservedState) {
	if !topology.MayProveShrink(s.record, observed) {
		return
	}
	evidence := topology.Evidence{Pauses: map[string]garage.Pause{}, TableSyncs: map[string]garage.TableSync{}}
	step := s.shrink.Next(s.record, observed, &evidence)
	for step.Call != "" && s.progresses(98) && s.answerShrinkCall(step.Call, observed, &evidence) {
		evidence.Calls = append(evidence.Calls, step.Call)
		step = s.shrink.Next(s.record, observed, &evidence)
	}
	s.shrink = step.Attempt
	observed.Of(topology.Keeper(s.record)).Resync = step.Progress
}

// answerShrinkCall makes one call of the proof. All members run.
func (s *simulation) answerShrinkCall(call topology.Call, observed *topology.ObservedState, e *topology.Evidence) (succeeded bool) {
	for _, m := range s.record.Members {
		o := s.objectsOf(m)
		p := o.process()
		switch call {
		case topology.PauseWrites:
			if s.pauseOf(o) == "" {
				s.beginPause(p)
			}
			p.pausedUntil = s.now.Add(modelPauseLease)
			e.Pauses[m.Name] = garage.Pause{ID: p.pause}
		case topology.ReadTableSyncs:
			// Every write may be an overwrite, which the number of rows does not show.
			e.TableSyncs[m.Name] = garage.TableSync{Rows: 1, Backlog: p.undigested.count(), Calls: p.syncCalls, Failures: p.syncFailures}
		case topology.SealWrites:
			if s.pauseOf(o) != e.Pauses[m.Name].ID {
				return false
			}
			o.volume.sealed = true
		}
	}
	if call == topology.RenewLayout {
		source := s.objectsOf(observed.Layout.Source).volume
		version := observed.Layout.Version + 1
		s.applyLayout(source, &topology.LayoutChange{Version: version, RevertStaged: observed.Layout.Staged})
		source.layout.renewed = source.layout.version == version
		return source.layout.renewed
	}
	answerResyncCall(call, nil, s.objectsOf(topology.Keeper(s.record)), e)
	return true
}

// compareTables is a node's push after the layout was renewed with the same roles. Garage calls it finished if it reached
// one of the two others, and lets go of the older layout when two nodes have finished.
func (s *simulation) compareTables(o *objects, peers []*objects) {
	layout, p := o.volume.layout, o.process()
	if slices.Contains(layout.synced, o.volume.nodeID) {
		return
	}
	var reached int64
	for _, peer := range peers {
		// A partition may come and go between two observations.
		if peer != o && layout.stores(peer.volume.nodeID) && s.progresses(75) {
			peer.volume.metadata |= o.volume.metadata &^ p.undigested
			reached++
		}
	}
	p.syncCalls += 2
	p.syncFailures += 2 - reached
	if reached > 0 {
		layout.synced = append(layout.synced, o.volume.nodeID)
	}
	if len(layout.synced) >= 2 {
		layout.older = nil
	}
}
