//go:build long && linux

package faults

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var nodes = corev1.SchemeGroupVersion.WithResource("nodes")

func (s *site) replaceSoon() { s.set("store-replace-after", "3s") }

// replaceLater goes back to the default.
func (s *site) replaceLater() { s.set("store-replace-after", "") }

// awaitGone waits until the store is at rest without these members.
func (s *site) awaitGone(gone ...victim) {
	s.awaitChange(func(module *storev1.Module) error {
		for _, m := range module.Status.Cluster.Members {
			if slices.ContainsFunc(gone, func(v victim) bool { return v.name == m.Name }) {
				return fmt.Errorf("%s is still a member", m.Name)
			}
		}
		return nil
	})
}

// killNode sometimes evicts the pod too, which then stays Terminating.
func (s *site) killNode() victim {
	v := s.victim()
	require.NoError(s.t, s.Node.Kill(s.t.Context(), v.host))
	if s.random.IntN(2) == 0 {
		require.NoError(s.t, s.Node.Evict(s.t.Context(), v.host))
	}
	return v
}

func (s *site) restoreNode(v victim) { require.NoError(s.t, s.Node.Restore(s.t.Context(), v.host, 0)) }

func (s *site) rebootNode() {
	s.replaceLater()
	v := s.killNode()
	s.pause(3 * time.Second)
	s.restoreNode(v)
}

func (s *site) deadNode() {
	s.replaceSoon()
	v := s.killNode()
	s.awaitGone(v)
	s.restoreNode(v)
}

func (s *site) deletedNode() {
	s.replaceSoon()
	v := s.killNode()
	require.NoError(s.t, s.Node.Delete(s.t.Context(), v.host))
	s.awaitGone(v)
	s.restoreNode(v)
}

func (s *site) replaceDead() {
	s.replaceLater()
	v := s.killNode()
	if s.random.IntN(2) == 0 {
		require.NoError(s.t, s.Node.Delete(s.t.Context(), v.host))
	}
	// As an operator would, who acts on what the Module says.
	s.global.Await(storev1.Modules, storev1.StoreName, sandbox.Condition(storev1.ConditionPlacementReady), "False")
	s.Run("bucket", "store", "replace", v.name)
	s.awaitGone(v)
	s.restoreNode(v)
}

func (s *site) replaceLive() {
	v := s.victim()
	s.Run("bucket", "store", "replace", v.name)
	s.awaitGone(v)
}

// comeback lets a member run on beside its replacement. It has the objects that were deleted while it was cut off.
func (s *site) comeback() {
	s.replaceSoon()
	v := s.victim()
	byFilter := s.filter != nil && s.random.IntN(2) == 0
	if byFilter {
		s.filter.isolate(v)
		require.NoError(s.t, s.Node.CutOff(s.t.Context(), v.host))
	} else {
		require.NoError(s.t, s.Node.Freeze(s.t.Context(), v.host))
	}
	s.awaitGone(v)
	require.Contains(s.t, s.Node.Strays(), v.address.String(), "the replaced member should still run")
	if byFilter {
		s.filter.heal()
	}
	require.NoError(s.t, s.Node.Restore(s.t.Context(), v.host, 10*time.Second))
	sandboxtest.Eventually(s.t, func() error {
		if strays := s.Node.Strays(); len(strays) > 0 {
			return fmt.Errorf("%v still run", strays)
		}
		return nil
	})
}

func (s *site) retireNode() {
	v := s.victim()
	s.global.Patch(nodes, v.host, "spec: {taints: [{key: %s, effect: NoSchedule}]}", storev1.TaintRetire)
	s.awaitGone(v)
	s.global.Patch(nodes, v.host, "spec: {taints: null}")
}

func (s *site) cordonNode() {
	s.replaceSoon()
	v := s.victim()
	s.global.Patch(nodes, v.host, "spec: {unschedulable: true}")
	s.awaitGone(v)
	s.global.Patch(nodes, v.host, "spec: {unschedulable: false}")
}

// changePlacement rules out one member's node, and lets the one back in that was ruled out before.
func (s *site) changePlacement() {
	v := s.victim()
	s.set("store-pod", fmt.Sprintf(`{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [%s]}]}]}}}`, v.host))
	s.awaitGone(v)
}
