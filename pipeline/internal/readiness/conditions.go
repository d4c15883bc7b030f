package readiness

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/message"
)

// condition is one of an object's status.conditions.
type condition struct {
	conditionType, status, reason, message string
	// observedGeneration is 0 if the controller does not say.
	observedGeneration int64
}

// Conditions are the status.conditions of an object of any kind.
type Conditions []condition

// ConditionsOf skips whatever does not have the shape of a condition.
func ConditionsOf(live *unstructured.Unstructured) Conditions {
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "conditions")
	list, _ := value.([]any)
	var all Conditions
	for _, item := range list {
		entry, ok := item.(map[string]any)
		if !ok {
			continue
		}
		generation, _ := entry["observedGeneration"].(int64)
		all = append(all, condition{
			conditionType:      manifest.StringAt(entry, "type"),
			status:             manifest.StringAt(entry, "status"),
			reason:             manifest.StringAt(entry, "reason"),
			message:            manifest.StringAt(entry, "message"),
			observedGeneration: generation,
		})
	}
	return all
}

func (all Conditions) find(conditionType string) (condition, bool) {
	for _, c := range all {
		if c.conditionType == conditionType {
			return c, true
		}
	}
	return condition{}, false
}

// IsTrue reports whether the condition of this type is there and True.
func (all Conditions) IsTrue(conditionType string) bool {
	c, _ := all.find(conditionType)
	return c.status == string(metav1.ConditionTrue)
}

// HasProblem reports whether a condition is False with a reason.
func (all Conditions) HasProblem() bool {
	return slices.ContainsFunc(all, func(c condition) bool { return c.status == string(metav1.ConditionFalse) && c.reason != "" })
}

// String gives conditions as in "Synced=False (ReconcileError: quota exceeded), Ready=True".
func (all Conditions) String() string {
	parts := make([]string, len(all))
	for i, c := range all {
		parts[i] = c.conditionType + "=" + c.status
		if detail := strings.Trim(c.reason+": "+c.message, ": "); detail != "" {
			parts[i] += " (" + detail + ")"
		}
	}
	return message.Shorten(strings.Join(parts, ", "), 2000)
}
