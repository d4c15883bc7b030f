// Package upgrade stores things with the last release, and opens them with today's code.
package upgrade

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/test/internal/release"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// builds are the programs of one version.
type builds struct{ platformd, program string }

func buildProgram(t *testing.T, tree string) string {
	program := filepath.Join(t.TempDir(), "program")
	release.Build(t, tree, filepath.Join(release.WorkingTree(t), "test/upgrade/testdata/program/main.go"), program)
	return program
}

// releasedFlags are written out because they must be those that the release knows. They only quicken its pace, and give
// its leader time on a busy machine.
var releasedFlags = []string{
	"--store-poll=2s", "--store-settle=1s", "--store-shutdown-delay=0s", "--bucket-usage-interval=300ms", "--bucket-recheck=3s",
	"--usage-interval=200ms", "--lease-duration=60s",
}

func TestTodaysCodeOpensWhatTheReleaseStored(t *testing.T) {
	released := builds{release.Binary(t), buildProgram(t, release.Tree(t))}
	today := builds{sandboxtest.Binary(t), buildProgram(t, release.WorkingTree(t))}
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprintf("replicas=%d", replicas), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			flags := append(slices.Clone(releasedFlags), fmt.Sprintf("--store-replicas=%d", replicas))

			t.Log("The release stores buckets, keys, growths and Runs")
			before, stop := startRelease(t, released, dir, flags)
			startGrowths(before)
			runs := startRuns(before, released)
			objects := storeObjects(before, replicas)
			awaitGrowths(before)
			identities := identitiesIn(before)
			stop()

			t.Log("Today's manifests are applied, and today's daemon replaces the release's store pods")
			after := upgrade(t, released, today, dir, before.Name, flags, objects)
			resumed := runs.resume(after, today)
			objects.requireReadable()
			awaitNewStorePods(after, replicas)
			objects.requireReadable()

			t.Log("Nothing was made again or grown twice")
			requireSameIdentities(after, identities)
			requireGrowthsAreRemembered(after)

			t.Log("All of it goes on working")
			objects.requireUsable(after)
			requireGrowthGoesOn(after)
			requireHealingGoesOn(after)
			resumed.requireSuccess(after)
		})
	}
}
