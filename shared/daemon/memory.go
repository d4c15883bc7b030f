package daemon

import (
	"context"
	"os"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"time"
)

// heapSlack is how far the heap may grow between two collections. Go's default would double a large one, although nearly
// all of it is caches that never become garbage.
const heapSlack = 10 << 20

// The bounds keep a large heap from being collected all the time, and a small one from growing many times over.
const (
	minGCPercent = 25
	maxGCPercent = 200
)

// gcPercent returns the GOGC that lets a heap of this size grow by heapSlack.
func gcPercent(liveBytes uint64) int {
	percent := 100 * heapSlack / max(liveBytes, 1)
	return int(min(max(percent, minGCPercent), maxGCPercent))
}

// tuneGC fits GOGC to the heap, unless the environment sets it.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
}

// manageMemory keeps GOGC tuned, and returns free memory to the system in place of the collection that the runtime
// forces every two minutes.
func manageMemory(ctx context.Context) {
	tune := time.Tick(2 * time.Second)
	free := time.Tick(90 * time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tune:
		case <-free:
			debug.FreeOSMemory()
		}
		tuneGC()
	}
}
