package conformance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
)

// These tests wait until teardown gives up, so they have a daemon of their own that does so soon. In any other test, a slow
// machine would then make orphans.
func TestOrphans(t *testing.T) {
	t.Parallel()
	const removalTimeout = time.Second
	cluster := sandboxtest.New(t, sandbox.Options{Bare: true})
	cluster.SharedDaemon(t, append([]string{"--pipeline-removal-timeout=" + removalTimeout.String()}, daemonArgs...)...)
	installDatabases(t, cluster)
	for name, test := range map[string]func(*testing.T, space, frontEnd){
		"are reported when rights are lost during teardown":         lostRightsLeaveOrphans,
		"are reported when a failed resource will not go":           aFailedResourceThatWillNotGoIsOrphaned,
		"are left when a kubeconfig breaks, with no other identity": aBrokenKubeconfigLeavesOrphans,
	} {
		for language, declare := range frontEnds {
			t.Run(name+"/"+language, func(t *testing.T) {
				t.Parallel()
				s := spaceIn(t, cluster)
				s.removalTimeout = removalTimeout
				test(t, s, declare)
			})
		}
	}
}

func (s space) finishWithOrphans(end func() func() error) {
	s.t.Helper()
	if isProgram, err := s.endRun(end); isProgram {
		require.ErrorIs(s.t, err, pipeline.ErrOrphaned)
	}
	s.requireTidy()
}

func lostRightsLeaveOrphans(_ *testing.T, s space, declare frontEnd) {
	end := declare(s, item{name: "first", manifest: aMap}, item{name: "second", manifest: aMap, dependsOn: "first"})
	s.awaitRun("True")
	s.Account("runner", `{apiGroups: ["*"], resources: [runs, runs/status, records, records/status, leases, events], verbs: ["*"]}`)
	s.finishWithOrphans(end)
	s.AwaitEvent("Warning orphaned: ConfigMap .*/first is left behind.*forbidden")
	s.AwaitEvent("Warning orphaned: ConfigMap .*/second is left behind.*forbidden")
}

func aFailedResourceThatWillNotGoIsOrphaned(t *testing.T, s space, declare frontEnd) {
	cloud := provider{stubborn: true}
	cloud.quota.Store(new(0))
	cloud.start(s)
	end := declare(s, failsOnQuota)
	s.awaitRecord("orders", "Failed False/Failed: .*orphaned")
	require.Equal(t, "true", s.Get(records, s.record("orders"), "{.status.orphaned}"))
	s.AwaitEvent("Warning orphaned: Database " + s.Name + "/orders is left behind.*test.example/provider")
	s.finishWithOrphans(end)
}

func aBrokenKubeconfigLeavesOrphans(t *testing.T, s space, declare frontEnd) {
	remote := spaceIn(t, sandboxtest.Shared(t))
	s.putKubeconfig("remote", kubeconfigOf(remote, "token: "+remote.As("runner").BearerToken))
	end := declare(s, item{name: "settings", manifest: aMap, secret: "remote"})
	s.awaitRun("True")
	s.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")

	s.putKubeconfig("remote", []byte("token: ["+password))
	s.finishWithOrphans(end)
	s.AwaitEvent("Warning orphaned: .*the kubeconfig in Secret remote")
	require.Empty(t, remote.Get(configMaps, "settings", ending)+s.Get(configMaps, "settings", ending))
	s.requireNoTraceOfThePassword()
}
