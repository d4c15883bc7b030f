//go:build bench

// Package bench measures platformd against baselines from the same run. `make bench` prints the table.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// figure is one row of the table.
type figure struct {
	// Name says what Value measures, and Against what Baseline does.
	Name, Against   string
	Value, Baseline float64
	Unit            string
	// AtMost and AtLeast bound Value ÷ Baseline, or Value itself if Against is empty. Leave both nil to only report.
	AtMost, AtLeast *float64
}

func (f figure) judged() float64 {
	if f.Against == "" {
		return f.Value
	}
	return f.Value / f.Baseline
}

func (f figure) target() (text string, met bool) {
	unit := ""
	if f.Against == "" {
		unit = " " + f.Unit
	}
	switch {
	case f.AtMost != nil:
		return "≤ " + number(*f.AtMost) + unit, f.judged() <= *f.AtMost
	case f.AtLeast != nil:
		return "≥ " + number(*f.AtLeast) + unit, f.judged() >= *f.AtLeast
	}
	return "", true
}

var table struct {
	sync.Mutex
	figures []figure
}

// report adds a row. A missed target is marked there and fails nothing, since a busy machine can cause it.
func report(b *testing.B, f figure) {
	b.Helper()
	table.Lock()
	defer table.Unlock()
	table.figures = append(table.figures, f)
}

func TestMain(m *testing.M) {
	sandboxtest.Main(m)
	if len(table.figures) == 0 {
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	_, _ = fmt.Fprint(out, "\n| Figure\t| Value\t| Baseline\t| Ratio\t| Target\t|\n| ---\t| ---\t| ---\t| ---\t| ---\t|\n")
	for _, f := range table.figures {
		baseline, ratio := "", ""
		if f.Against != "" {
			baseline, ratio = number(f.Baseline)+" "+f.Unit+" ("+f.Against+")", number(f.judged())
		}
		target, met := f.target()
		if !met {
			target += " **missed**"
		}
		_, _ = fmt.Fprintf(out, "| %s\t| %s %s\t| %s\t| %s\t| %s\t|\n", f.Name, number(f.Value), f.Unit, baseline, ratio, target)
	}
	_ = out.Flush()
}

// number keeps three significant digits, and all of a whole part that has more.
func number(v float64) string {
	if v >= 1000 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// inParallel calls do for each of n numbers, 16 at a time, and returns how long that took.
func inParallel(b *testing.B, n int, do func(i int) error) time.Duration {
	b.Helper()
	var calls errgroup.Group
	calls.SetLimit(16)
	start := time.Now()
	for i := range n {
		calls.Go(func() error { return do(i) })
	}
	require.NoError(b, calls.Wait())
	return time.Since(start)
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// awaitMetric waits for as long as thousands of objects may take.
func awaitMetric(b *testing.B, d *sandbox.Daemon, what string, holds func(metrics string) bool) {
	b.Helper()
	for deadline := time.Now().Add(15 * time.Minute); ; <-time.After(time.Second) {
		if metrics, err := d.Get(b.Context(), "/metrics"); err == nil && holds(metrics) {
			return
		}
		require.True(b, time.Now().Before(deadline) && !d.Exited(), "waiting for %s", what)
	}
}

// cost is what a daemon costs while nothing changes.
type cost struct{ cpuPercent, residentMiB, writes float64 }

// restWindow covers two rounds of every default interval.
const restWindow = 2 * time.Minute

func measureRest(b *testing.B, cluster *sandboxtest.Cluster, d *sandbox.Daemon, window time.Duration) cost {
	start := time.Now()
	r := cost{cpuPercent: cpuPercent(b, d.PID(), window), residentMiB: memoryMiB(b, d.PID(), "VmRSS")}
	for _, write := range cluster.Writes(b) {
		// A TokenRequest is a POST, but stores nothing. The daemon makes one for the kubelets.
		isExempt := write.ObjectRef.Resource == "leases" || write.ObjectRef.Subresource == "token"
		if write.ByDaemon() && write.StageTimestamp.After(start) && !isExempt {
			b.Logf("a write at rest: %+v", write)
			r.writes++
		}
	}
	return r
}

func (r cost) report(b *testing.B, name string, cpuPercent, residentMiB float64) {
	report(b, figure{Name: name + ": processor at rest", Value: r.cpuPercent, Unit: "% of a core", AtMost: &cpuPercent})
	report(b, figure{Name: name + ": resident at rest", Value: r.residentMiB, Unit: "MiB", AtMost: &residentMiB})
	report(b, figure{Name: name + ": writes at rest, but for the Lease", Value: r.writes, AtMost: new(0.0)})
}
