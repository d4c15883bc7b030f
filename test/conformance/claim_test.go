package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
)

// The runner's Role ends at its namespace, so in these tests it cannot read StorageClasses.

const onlyClaims = `{apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, watch, create, patch, delete]}`

func (s space) putClassThatWaits() {
	s.Put("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}", s.Name, node.Provisioner)
}

func TestAClaimOfAMisspeltClassIsNotReady(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		declare(s, item{name: "data", manifest: claimOf("standrad")}, item{name: "app", manifest: aMap, dependsOn: "data"})
		s.awaitRecord("data", "Converging False/NotReady: .*standrad")
		s.Absent(configMaps, "app")
	})
}

func TestTheDocumentedRightsAreEnoughForAClaimThatWaitsForItsConsumer(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.putClassThatWaits()
		s.bindProgramRole()
		s.Account("runner", onlyClaims)
		declare(s, item{name: "data", manifest: claimOf(s.Name)})
		s.awaitRun("True")
		require.Equal(t, "Pending", s.Get(sandbox.Claims, "data", "{.status.phase}"))
	})
}

func TestAYAMLRunNeedsNoRightOnEventsForAClaimThatWaits(t *testing.T) {
	s := newSpace(t)
	s.putClassThatWaits()
	s.Account("runner", onlyClaims)
	inYAML(s, item{name: "data", manifest: claimOf(s.Name)})
	s.awaitRun("True")
}
