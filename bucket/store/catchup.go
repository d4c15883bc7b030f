package store

import (
	"context"
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// catalogTables are those of which every node holds all rows, and answers from its own copy.
var catalogTables = []string{"bucket_v2", "bucket_alias", "key"}

// followCatchUp notes in w which members know every bucket. A node that was away learns of new ones in the background,
// which takes a few seconds on an idle machine and has no bound on a busy one. So after the settle time its rows are
// counted, once for each time that it becomes ready.
func (s *Store) followCatchUp(ctx context.Context, c v1alpha1.Cluster, w *world) {
	last := s.caughtUp
	s.caughtUp = map[string]time.Time{}
	serving := filter(c.Members, w.isServing)
	var unproven []v1alpha1.Member
	for _, m := range serving {
		since, _ := readySince(w.of(m).pod)
		if proven, ok := last[m.Name]; ok && proven.Equal(since) {
			s.noteCaughtUp(m, w)
		} else if len(c.Members) > 1 && w.readyFor(m) >= s.options.settle {
			unproven = append(unproven, m)
		}
	}
	if len(unproven) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	most, err := mostRows(ctx, w, serving)
	if err != nil {
		s.rt.Log.Warn("Could not tell whether the store's nodes know every bucket", "error", err)
		return
	}
	// Each is counted after its peers, so that a bucket which is made in between does not count against it.
	for _, m := range unproven {
		if rows, err := w.of(m).node.client.TableSizes(ctx); err == nil && hasWholeCatalog(rows, most) {
			s.noteCaughtUp(m, w)
		}
	}
}

func (s *Store) noteCaughtUp(m v1alpha1.Member, w *world) {
	s.caughtUp[m.Name], _ = readySince(w.of(m).pod)
	w.of(m).caughtUp = true
}

// hasWholeCatalog compares a node's row counts with the highest of any node. A deletion leaves its row behind, so a
// node that lacks a bucket or a key has fewer.
func hasWholeCatalog(rows, most map[string]int64) bool {
	return !slices.ContainsFunc(catalogTables, func(table string) bool { return rows[table] < most[table] })
}
