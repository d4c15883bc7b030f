package placement

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
)

// Memory is what Kubernetes does not keep: when a node was cordoned or deleted. A new leader starts with none. So it waits
// anew for such a node, and does not count the deleted ones among the many.
type Memory struct {
	// nodes is keyed by name. It includes those that were lately deleted without notice.
	nodes map[string]nodeHistory
	// ties is keyed by the member's name.
	ties map[string]tie
}

type nodeHistory struct {
	// awaySince is zero for a node that is ready.
	awaySince time.Time
	takenOut  bool
}

type tie struct {
	since time.Time
	away  bool
}

func (m Memory) withNodes(nodes []*corev1.Node, now time.Time, together time.Duration) Memory {
	next := Memory{nodes: map[string]nodeHistory{}, ties: map[string]tie{}}
	for _, node := range nodes {
		next.nodes[node.Name] = nodeHistory{awaySince: awaySince(node), takenOut: isTakenOut(node)}
	}
	for name, history := range m.nodes {
		if _, exists := next.nodes[name]; exists || history.takenOut {
			continue
		}
		history.awaySince = cmp.Or(history.awaySince, now)
		if len(m.ties) > 0 || now.Sub(history.awaySince) <= together {
			next.nodes[name] = history
		}
	}
	return next
}

// noteTie returns since when the member has been tied in this way. A node that was not ready and is then deleted keeps its
// time, and one that was cordoned and then goes away does not.
func (m Memory) noteTie(last Memory, member string, site topology.Site) time.Time {
	present := tie{since: site.Since, away: site.Away}
	if earlier, was := last.ties[member]; was && earlier.away == present.away && earlier.since.Before(present.since) {
		present = earlier
	}
	m.ties[member] = present
	return present.since
}

// wentWithMany reports whether at least two nodes, and a tenth of all, went away around that time and are still away.
func (m Memory) wentWithMany(when time.Time, together time.Duration) bool {
	went := 0
	for _, history := range m.nodes {
		if !history.awaySince.IsZero() && !history.takenOut && history.awaySince.Sub(when).Abs() <= together {
			went++
		}
	}
	return went >= 2 && went*10 >= len(m.nodes)
}
