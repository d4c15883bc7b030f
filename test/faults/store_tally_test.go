//go:build long && linux

package faults

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"
)

// outcome is a fault after which the store came to rest with its data.
type outcome struct {
	turn
	Took time.Duration
	// ReadsAway and WritesAway are the longest times for which every request failed.
	ReadsAway, WritesAway time.Duration
	// Kills counts those of the daemon, or of a command, in the middle of its work.
	Kills int
}

// tally gathers the outcomes of all sandboxes.
type tally struct {
	t *testing.T

	mu       sync.Mutex
	outcomes []outcome
	failed   []turn
}

func (r *tally) add(sandbox int, o outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes = append(r.outcomes, o)
	r.t.Logf("fault %d, sandbox %d: %s on %d took %.1f s; reads away %.1f s, writes %.1f s",
		len(r.outcomes), sandbox, o.Kind, o.Replicas, o.Took.Seconds(), o.ReadsAway.Seconds(), o.WritesAway.Seconds())
}

func (r *tally) fail(failed turn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = append(r.failed, failed)
}

// table is in Markdown. A change of the replica count is listed under the count that it starts from.
func (r *tally) table() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	row := func(name string, replicas int, matches func(turn) bool) {
		var passed, failed, kills int
		var took, reads, writes time.Duration
		for _, o := range r.outcomes {
			if o.Replicas == replicas && matches(o.turn) {
				passed++
				kills += o.Kills
				took += o.Took
				reads, writes = max(reads, o.ReadsAway), max(writes, o.WritesAway)
			}
		}
		for _, f := range r.failed {
			if f.Replicas == replicas && matches(f) {
				failed++
			}
		}
		if passed+failed > 0 {
			_, _ = fmt.Fprintf(w, "| %s\t| %d\t| %d\t| %d\t| %d\t| %.1f s\t| %.1f s\t| %.1f s\t|\n",
				name, replicas, passed, failed, kills, took.Seconds()/float64(max(passed, 1)), reads.Seconds(), writes.Seconds())
		}
	}
	_, _ = fmt.Fprint(w, "| Fault\t| Replicas\t| Passed\t| Failed\t| Kills midway\t| Mean time to rest\t| Reads away, at most\t| Writes away, at most\t|\n")
	_, _ = fmt.Fprint(w, strings.Repeat("| ---\t", 8)+"|\n")
	for _, replicas := range []int{3, 1} {
		for _, k := range kinds {
			row(k.name, replicas, func(t turn) bool { return t.Kind == k.name })
		}
		row("all", replicas, func(turn) bool { return true })
	}
	_ = w.Flush()
	return fmt.Sprintf("%s%d faults passed, and %d failed", &text, len(r.outcomes), len(r.failed))
}
