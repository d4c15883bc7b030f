package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func immutableMap(color string) item {
	return item{name: "settings", yaml: "replace: true, pollInterval: 20ms", manifest: "{apiVersion: v1, kind: ConfigMap, immutable: true, data: {color: " + color + "}}"}
}

func TestReplaceDeletesNothingThatCannotBeCreatedAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		obstruct func(space)
		cause    string
	}{
		"the account may not create": {
			func(s space) {
				s.Account("runner", `{apiGroups: [""], resources: [configmaps], verbs: [get, watch, patch, delete]}`)
			},
			"cannot create resource",
		},
		"a quota allows no new object": {
			func(s space) {
				s.Put(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {configmaps: "0"}}}`)
				s.awaitCreateRefused("{apiVersion: v1, kind: ConfigMap, metadata: {name: probe}}", "exceeded quota")
			},
			"exceeded quota",
		},
		"admission refuses the label of the Run": {
			func(s space) {
				s.Put(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  validations: [{expression: "!has(object.metadata.labels)", message: no labels here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, s.Name)
				s.awaitCreateRefused("{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, labels: {a: b}}}", "no labels here")
			},
			"no labels here",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			inYAML(s, immutableMap("blue"))
			s.awaitRun("True")
			uid := s.UID(configMaps, "settings")

			test.obstruct(s)
			inYAML(s, immutableMap("red"))
			s.awaitRecord("settings", "Failed")
			require.Equal(t, uid+" blue", s.Get(configMaps, "settings", "{.metadata.uid} {.data.color}"+ending))
			s.awaitRecord("settings", "Failed .*is not replaced.*"+test.cause)
		})
	}
}

func TestReplaceDoesNotGiveUpBetweenTheDeleteAndTheCreate(t *testing.T) {
	s := newSpace(t)
	inYAML(s, immutableMap("blue"))
	s.awaitRun("True")
	s.Patch(configMaps, "settings", hold)

	// The time is up at once, and the old object is slow to go.
	edited := immutableMap("red")
	edited.yaml += ", timeout: 1ms"
	inYAML(s, edited)
	s.awaitRecord("settings", "Converging False/NotReady: it is being deleted")

	// Then the create fails more often than is otherwise tried.
	s.Account("runner", `{apiGroups: [""], resources: [configmaps], verbs: [get, watch, patch, delete]}`)
	s.Patch(configMaps, "settings", letGo)
	s.Await(records, s.record("settings"), "{.status.phase} {.status.failures}", "Converging 10")

	s.Account("runner", everything)
	s.Await(configMaps, "settings", "{.data.color}", "red")
	s.awaitRun("True")
}
