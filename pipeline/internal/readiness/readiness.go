// Package readiness says whether an object is ready, when its declaration has no check of its own. It does no I/O.
//
// To give a kind a rule, add a function to rulesByKind and rows to TestTheRuleOfEachKind. For a rule that needs
// another object, see claim.go and docs/contributing.md.
package readiness

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/platformd/platformd/pipeline/internal/manifest"
)

// Input is all that a rule may know.
type Input struct {
	Live *unstructured.Unstructured
	// HasStatus says that the kind has a status subresource.
	HasStatus bool
	// Claim is set if IsPendingClaim holds for Live. The engine gathers it.
	Claim *PendingClaim
}

// A rule says what an object lacks, as in "it has not completed", or "" if it is ready.
type rule func(Input) (missing string)

// rulesByKind has the kinds that genericRule would judge wrongly.
var rulesByKind = map[schema.GroupKind]rule{
	{Group: "batch", Kind: "Job"}:   jobRule,
	{Kind: "Pod"}:                   podRule,
	{Kind: "PersistentVolumeClaim"}: claimRule,
}

// Missing says what an object lacks, or "" if it is ready.
func Missing(in Input) string {
	if outdated := outdatedCondition(in.Live); outdated != "" {
		return fmt.Sprintf("its condition %s is from an earlier generation", outdated)
	}
	if ruleOfKind, ok := rulesByKind[in.Live.GroupVersionKind().GroupKind()]; ok {
		return ruleOfKind(in)
	}
	return genericRule(in)
}

// outdatedCondition names a condition that the object's controller wrote before the last edit, or is "".
func outdatedCondition(live *unstructured.Unstructured) string {
	conditions := ConditionsOf(live)
	for _, conditionType := range []string{"Ready", "Synced"} {
		found, _ := conditions.find(conditionType)
		if found.observedGeneration != 0 && found.observedGeneration < live.GetGeneration() {
			return conditionType
		}
	}
	return ""
}

// jobRule waits for the end of a Job. kstatus calls a running one current.
func jobRule(in Input) string {
	if !ConditionsOf(in.Live).IsTrue("Complete") {
		return "it has not completed"
	}
	return ""
}

// podRule accepts a pod that has succeeded, although its condition Ready is then False.
func podRule(in Input) string {
	if manifest.StringAt(in.Live.Object, "status", "phase") == string(corev1.PodSucceeded) {
		return ""
	}
	return genericRule(in)
}

// claimRule accepts a Pending claim that only waits for its first consumer.
func claimRule(in Input) string {
	if in.Claim != nil {
		return in.Claim.missing()
	}
	return genericRule(in)
}

// genericRule follows the condition Ready, and then kstatus.
func genericRule(in Input) string {
	conditions := ConditionsOf(in.Live)
	_, hasReady := conditions.find("Ready")
	if hasReady && !conditions.IsTrue("Ready") {
		return "its condition Ready is not True"
	}
	// kstatus calls a custom resource current before its controller has seen it.
	if in.HasStatus && !hasReady && !isBuiltIn(in.Live) {
		if isBlank(in.Live.Object["status"]) {
			return "it has no status yet"
		}
		if _, hasSynced := conditions.find("Synced"); hasSynced { // Crossplane reports Synced before Ready.
			return "it has no condition Ready yet"
		}
	}
	result, err := kstatus.Compute(in.Live)
	switch {
	case err != nil:
		return "its status cannot be read: " + err.Error()
	case result.Status != kstatus.CurrentStatus:
		return cmp.Or(result.Message, string(result.Status))
	}
	return ""
}

func isBuiltIn(object *unstructured.Unstructured) bool {
	group := object.GroupVersionKind().Group
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// isBlank also holds for what a schema's defaults put there, such as {atProvider: {}}.
func isBlank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if !isBlank(member) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil
}
