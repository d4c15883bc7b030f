package interop

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	autoexpand "github.com/platformd/platformd/autoexpand/v1alpha1"
	bucket "github.com/platformd/platformd/bucket/v1alpha1"
	pipeline "github.com/platformd/platformd/pipeline/v1alpha1"
)

// The scripts run on the interpreter that Argo CD embeds.
func TestArgoCDHealthChecks(t *testing.T) {
	text, err := os.ReadFile("../../deploy/gitops/argocd-health.yaml")
	require.NoError(t, err)
	var patch corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(text, &patch))
	health := func(kind, status string) string {
		state := lua.NewState()
		defer state.Close()
		require.NoError(t, state.DoString("obj = {metadata = {generation = 2}, status = "+status+"}"))
		require.NoError(t, state.DoString(patch.Data["resource.customizations.health."+kind]))
		return state.GetField(state.Get(-1), "status").String()
	}
	status := func(generation int, phase, ready, reason string) string {
		return fmt.Sprintf(`{observedGeneration = %d, phase = %q, conditions = {{type = "Other", status = "True"}, {type = "Ready", status = %q, reason = %q}}}`,
			generation, phase, ready, reason)
	}

	const buckets, policies, runs = "storage.deckhouse.io_SystemBucket", "wavek8s.com_WavePvcAutoExpansion", "platformd.dev_Run"
	for _, kind := range []string{buckets, policies, runs} {
		require.Equal(t, "Progressing", health(kind, "nil"), "%s with no status", kind)
		require.Equal(t, "Progressing", health(kind, status(1, "", "True", "")), "%s ready in an earlier generation", kind)
		require.Equal(t, "Healthy", health(kind, status(2, "", "True", "")), kind)
	}
	for _, c := range []struct{ kind, phase, reason, want string }{
		{buckets, string(bucket.PhasePending), "", "Progressing"},
		{buckets, string(bucket.PhaseError), "", "Degraded"},
		{policies, "", autoexpand.ConditionTargetNotFound, "Healthy"},
		{policies, "", autoexpand.ConditionUsageUnavailable, "Healthy"},
		{policies, "", autoexpand.ConditionValidationFailed, "Degraded"},
		{runs, string(pipeline.RunProgressing), "", "Progressing"},
		{runs, string(pipeline.RunFailed), "", "Degraded"},
		{runs, string(pipeline.RunInvalid), "", "Degraded"},
		{runs, string(pipeline.RunExpired), "", "Suspended"},
	} {
		require.Equal(t, c.want, health(c.kind, status(2, c.phase, "False", c.reason)), "%+v", c)
	}
}
