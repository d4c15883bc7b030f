package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// startDaemon starts a daemon that leads at once.
type startDaemon func(t *testing.T, args ...string) *sandbox.Daemon

var invalidItem = item{name: "added", manifest: aMap, dependsOn: "misspelt"}

func lastValidPlanSurvivesARestart(t *testing.T, cluster *sandboxtest.Cluster, start startDaemon) {
	s, first := spaceIn(t, cluster), start(t)
	inYAML(s, item{name: "guarded", manifest: aMap, yaml: "drift: Fields"},
		item{name: "gate", manifest: aMap, yaml: `readyWhen: "has(live.data.open)"`},
		item{name: "waiting", manifest: aMap, dependsOn: "gate"})
	s.awaitRecord("guarded", "Ready")
	s.awaitRecord("gate", "Converging False/NotReady")
	inYAML(s, invalidItem)
	s.awaitRun("False/Invalid")
	first.Kill()

	second := start(t)
	s.Patch(configMaps, "guarded", "data: {color: red}")
	s.Await(configMaps, "guarded", "{.data.color}", "blue")
	s.Patch(configMaps, "gate", "data: {open: x}")
	s.Await(configMaps, "waiting", "{.data.color}", "blue")
	s.awaitRun("False/Invalid")
	s.Absent(configMaps, "added")

	// A valid edit ends the old plan for good.
	inYAML(s, item{name: "new", manifest: aMap})
	s.awaitRun("True")
	require.Empty(t, s.Get(runs, "shop", "{.status.lastValidPlan}"))
	s.deleteRun()
	second.Stop()
	require.Empty(t, s.List(configMaps))
}

// No daemon has seen the edit, so the Records are all that is known. So it is too after a restore from backup.
func recordsAreHealedAfterAnUnseenInvalidEdit(t *testing.T, cluster *sandboxtest.Cluster, start startDaemon) {
	s, first := spaceIn(t, cluster), start(t)
	unchanged := item{name: "unchanged", manifest: aMap, yaml: "drift: Fields"}
	edited := item{name: "edited", manifest: aMap, yaml: "drift: Fields"}
	inYAML(s, unchanged, edited, item{name: "dropped", manifest: aMap})
	s.awaitRun("True")
	first.Stop()
	inYAML(s, unchanged, item{name: "edited", manifest: "{apiVersion: v1, kind: ConfigMap, data: {color: red}}"}, item{name: "fine", manifest: aMap}, invalidItem)
	s.Patch(configMaps, "unchanged", "data: {color: red}")
	s.Delete(configMaps, "edited")
	s.Delete(configMaps, "dropped")

	start(t)
	for _, name := range []string{"unchanged", "edited", "dropped"} {
		s.Await(configMaps, name, "{.data.color}", "blue")
	}
	s.awaitRun("False/Invalid")
	s.Absent(configMaps, "fine")

	// Undoing the edit brings back what a Record does not say.
	s.Patch(configMaps, "edited", "data: {color: green}")
	inYAML(s, unchanged, edited)
	s.Await(configMaps, "edited", "{.data.color}", "blue")
	s.deleteRun()
	require.Empty(t, s.List(configMaps))
}
