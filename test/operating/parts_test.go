package operating

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/ledger"
)

var leases = coordinationv1.SchemeGroupVersion.WithResource("leases")

func TestReplicasWithDifferentParts(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{Bare: true})

	t.Run("STS by itself leaves the Lease to the controllers", func(t *testing.T) {
		system := cluster.In(t, daemon.DefaultNamespace)
		cluster.Daemon(t, "sts")
		// The sweep is the only controller of STS. It must not need the Lease.
		const id = "0123456789abcdef0123456789abcdef"
		system.Put(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {%s: "true"}},
  data: {ledger.json: '{"version": 1, "bucket": {"id": %q, "namespace": "gone", "name": "gone"}}'}}`, ledger.ConfigMapName(id), ledger.Label, id)
		system.AwaitGone(sandbox.ConfigMaps, ledger.ConfigMapName(id))
		system.Absent(leases, daemon.Name)

		cluster.Daemon(t, "autoexpand")
		requirePoliciesAreReconciled(cluster.Space(t))
	})

	t.Run("a leader hands over to a replica that runs its controllers and more", func(t *testing.T) {
		fewer := cluster.Daemon(t, "sts", "pipeline")
		awaitLeader(t, fewer)
		more := cluster.Daemon(t, "pipeline", "autoexpand")
		requirePoliciesAreReconciled(cluster.Space(t))
		require.Error(t, fewer.Wait(), "it must ask to be started again")
		require.Regexp(t, `error: handed the Lease to \S+ \(autoexpand,pipeline\)`, fewer.Log())
		awaitLeader(t, more)
	})

	t.Run("a part that no leader can run is reported until its replica stops", func(t *testing.T) {
		s := cluster.Space(t)
		leader := cluster.Daemon(t, "pipeline")
		awaitLeader(t, leader)
		follower := cluster.Daemon(t, "autoexpand")
		sandboxtest.Eventually(t, func() error {
			if screen := s.Run("status"); !strings.Contains(screen, "The leader does not run autoexpand") {
				return fmt.Errorf("status shows %q", screen)
			}
			if stalled, _ := sandboxtest.Metric(t.Context(), follower, "platformd_parts_without_leader"); stalled != 1 {
				return errors.New("the follower's metric does not count the part")
			}
			return nil
		})
		require.Contains(t, follower.Log(), "The leader does not run all of this replica's parts")
		report, _, err := s.Platformd(t, "doctor")
		require.Error(t, err)
		require.Regexp(t, `fault +daemon +the leader does not run autoexpand.*\n +fix: give `, report)

		follower.Stop()
		require.NotContains(t, s.Run("status"), "does not run")
		require.False(t, leader.Exited())
	})
}

func requirePoliciesAreReconciled(s *sandboxtest.Space) {
	s.T.Helper()
	s.Put(policyFormat, "absent", "")
	s.AwaitCondition(policies, "absent", ready, "False/TargetNotFound")
	s.Delete(policies, "absent")
}
