package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// retiringTaints say that a node is about to go for good.
var retiringTaints = []string{v1alpha1.TaintRetire, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}

// passingTaints follow from a node's conditions. Readiness is judged by itself. Pressure is left out because the store
// may be its cause, and would take it from node to node.
var passingTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable,
	corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
}

// obstacle is why a node takes no new pod of a member. The zero value means that it does.
type obstacle struct {
	// text continues a sentence that starts with the node.
	text    string
	lasting bool
	// awaySince is zero for a node that is ready.
	awaySince time.Time
}

// awaySince returns when the node stopped being ready, or zero.
func awaySince(node *corev1.Node) time.Time {
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionTrue:
			return time.Time{}
		case !condition.LastTransitionTime.IsZero():
			return condition.LastTransitionTime.Time
		}
	}
	return node.CreationTimestamp.Time
}

func notReady(node *corev1.Node) obstacle {
	return obstacle{text: "is not ready", awaySince: awaySince(node)}
}

// obstacleOn takes the failure domains that other slots occupy, each with the name of the member that is there.
func (r Rules) obstacleOn(node *corev1.Node, occupied map[string]string) obstacle {
	// The API server refuses a pod whose affinity cannot be parsed, so such a one matches no node.
	if matches, _ := r.Affinity.Match(node); !matches {
		return obstacle{text: "does not match the pods' node selector or affinity", lasting: true}
	}
	if domain, has := node.Labels[r.SpreadKey]; has && occupied[domain] != "" {
		return obstacle{text: fmt.Sprintf("has the same %s as %s", r.SpreadKey, occupied[domain]), lasting: true}
	}
	if !awaySince(node).IsZero() {
		return notReady(node)
	}
	taints := r.untolerated(node)
	switch {
	case slices.ContainsFunc(taints, isRetiring):
		return obstacle{text: "is being retired", lasting: true}
	case slices.ContainsFunc(taints, isCordon):
		return obstacle{text: "is cordoned"}
	case len(taints) > 0:
		return obstacle{text: "has the taint " + taints[0].Key}
	}
	return obstacle{}
}

func (r Rules) untolerated(node *corev1.Node) []corev1.Taint {
	taints := slices.Clone(node.Spec.Taints)
	if node.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return slices.DeleteFunc(taints, func(taint corev1.Taint) bool {
		const withComparisons = true
		return taint.Effect == corev1.TaintEffectPreferNoSchedule || slices.Contains(passingTaints, taint.Key) ||
			schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), r.Tolerations, &taint, withComparisons)
	})
}

func isRetiring(taint corev1.Taint) bool { return slices.Contains(retiringTaints, taint.Key) }
func isCordon(taint corev1.Taint) bool   { return taint.Key == corev1.TaintNodeUnschedulable }

// isTakenOut reports whether someone means to remove the node, so that its going is no failure.
func isTakenOut(node *corev1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, isRetiring)
}

// AddedTolerations returns those that admission gave a pod beyond its template, and would give the next one too.
func AddedTolerations(pod *corev1.Pod, template corev1.PodTemplateSpec) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), func(toleration corev1.Toleration) bool {
		return slices.ContainsFunc(template.Spec.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) })
	})
}
