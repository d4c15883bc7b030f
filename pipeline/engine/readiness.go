package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// condition is one of an object's status.conditions.
type condition struct {
	kind, status, reason, message string
	// generation is 0 if the controller does not say.
	generation int64
}

type conditions []condition

func conditionsOf(live *Object) (all conditions) {
	field, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "conditions")
	list, _ := field.([]any)
	for _, item := range list {
		if c, ok := item.(map[string]any); ok {
			generation, _ := c["observedGeneration"].(int64)
			all = append(all, condition{text(c, "type"), text(c, "status"), text(c, "reason"), text(c, "message"), generation})
		}
	}
	return all
}

func (all conditions) find(kind string) (condition, bool) {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.kind == kind }); i >= 0 {
		return all[i], true
	}
	return condition{}, false
}

func (all conditions) holds(kind string) bool {
	c, _ := all.find(kind)
	return c.status == string(metav1.ConditionTrue)
}

// worrying reports whether a condition is False with a reason.
func (all conditions) worrying() bool {
	return slices.ContainsFunc(all, func(c condition) bool { return c.status == string(metav1.ConditionFalse) && c.reason != "" })
}

// String gives conditions as in "Synced=False (ReconcileError: quota exceeded), Ready=True".
func (all conditions) String() string {
	parts := make([]string, len(all))
	for i, c := range all {
		parts[i] = c.kind + "=" + c.status
		if detail := strings.Trim(c.reason+": "+c.message, ": "); detail != "" {
			parts[i] += " (" + detail + ")"
		}
	}
	return shorten(strings.Join(parts, ", "), 2000)
}

func shorten(message string, limit int) string {
	if len(message) > limit {
		message = message[:limit] + "…"
	}
	return strings.ToValidUTF8(message, "")
}

// unready is the default readiness check. It says what is missing, or "" if the object is ready.
func unready(live *Object, hasStatus bool) string {
	all := conditionsOf(live)
	for _, kind := range []string{"Ready", "Synced"} {
		if c, _ := all.find(kind); c.generation != 0 && c.generation < live.GetGeneration() {
			return fmt.Sprintf("its condition %s is from an earlier generation", kind)
		}
	}
	_, hasReady := all.find("Ready")
	_, hasSynced := all.find("Synced")
	switch {
	case isKind(live, "batch", "Job"):
		if !all.holds("Complete") {
			return "it has not completed"
		}
		return ""
	case isKind(live, "", "Pod") && text(live.Object, "status", "phase") == string(corev1.PodSucceeded):
		return ""
	case hasReady && !all.holds("Ready"):
		return "its condition Ready is not True"
	case !hasStatus || isBuiltIn(live) || hasReady:
	case isBlank(live.Object["status"]):
		return "it has no status yet"
	case hasSynced: // Crossplane reports Synced before Ready.
		return "it has no condition Ready yet"
	}
	result, err := kstatus.Compute(live)
	switch {
	case err != nil:
		return "its status cannot be read: " + err.Error()
	case result.Status != kstatus.CurrentStatus:
		return cmp.Or(result.Message, string(result.Status))
	}
	return ""
}

func isBuiltIn(object *Object) bool {
	group := object.GroupVersionKind().Group
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// isBlank also holds for what a schema's defaults put there, such as {atProvider: {}}.
func isBlank(status any) bool {
	switch status := status.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(status)), func(field any) bool { return !isBlank(field) })
	case []any:
		return len(status) == 0
	}
	return status == nil
}
