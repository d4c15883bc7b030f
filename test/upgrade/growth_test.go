package upgrade

import (
	"errors"
	"os"
	"path/filepath"

	expandv1 "github.com/platformd/platformd/autoexpand/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/status"
)

const (
	gi    = 1 << 30
	sizes = "{.spec.resources.requests.storage} {.status.capacity.storage}"

	volumeFormat = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s, annotations: {%[2]s}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: wavek8s.com/v1alpha1
kind: WavePvcAutoExpansion
metadata: {name: %[1]s}
spec: {targetRef: {name: %[1]s}, thresholdPercentage: 80, expansionSizeByte: 5Gi, %[3]s}`
)

var policies = expandv1.WavePvcAutoExpansions

// startGrowths makes two claims that will be above their threshold at the upgrade. Only what the release wrote on them
// keeps them from growing again: "resizing" is in the middle of a resize, and "cooling" within its cooldown.
func startGrowths(s *sandboxtest.Space) {
	s.Put(volumeFormat, "resizing", node.HoldResize+": held", "")
	s.Put(volumeFormat, "cooling", "", "cooldown: 24h")
	fill(s, "resizing", 9*gi)
	fill(s, "cooling", 14*gi)
}

// fill does without Sandbox.Fill, which needs the node to run in this process.
func fill(s *sandboxtest.Space, claim string, bytes int64) {
	sandboxtest.Eventually(s.T, func() error {
		file, err := os.OpenFile(filepath.Join(s.Dir, "volumes", s.Name, claim, "filler"), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(file.Truncate(bytes), file.Close())
	})
}

func awaitGrowths(s *sandboxtest.Space) {
	s.T.Helper()
	s.AwaitCondition(policies, "resizing", status.Ready, "True/Resizing")
	s.AwaitCondition(policies, "cooling", status.Ready, "True/CoolingDown")
	s.Await(sandbox.Claims, "resizing", sizes, "15Gi 10Gi")
	s.Await(sandbox.Claims, "cooling", sizes, "15Gi 15Gi")
}

// requireGrowthsAreRemembered edits the policies, so that the statuses it then waits for are today's daemon's.
func requireGrowthsAreRemembered(s *sandboxtest.Space) {
	s.T.Helper()
	s.Patch(policies, "resizing", "spec: {thresholdPercentage: 81}")
	s.Patch(policies, "cooling", "spec: {thresholdPercentage: 81}")
	awaitGrowths(s)
}

func requireGrowthGoesOn(s *sandboxtest.Space) {
	s.T.Helper()
	s.Patch(sandbox.Claims, "resizing", "metadata: {annotations: {%s: null}}", node.HoldResize)
	s.AwaitCondition(policies, "resizing", status.Ready, "True/BelowThreshold")
	s.Await(sandbox.Claims, "resizing", sizes, "15Gi 15Gi")
	s.Await(policies, "resizing", "{.status.growthCount}", "1$")

	fill(s, "resizing", 14*gi)
	s.Await(sandbox.Claims, "resizing", sizes, "20Gi 20Gi")
	s.Await(policies, "resizing", "{.status.growthCount}", "2$")
}
