package deploy_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestGitOpsExamplesGiveValuesThatTheChartTakes(t *testing.T) {
	t.Parallel()
	for file, path := range map[string][]string{
		"gitops/flux.yaml":   {"spec", "values"},
		"gitops/argocd.yaml": {"spec", "source", "helm", "valuesObject"},
	} {
		objects := decode(t, read(t, file))
		values, _, err := unstructured.NestedMap(objects[len(objects)-1].Object, path...)
		require.NoError(t, err)
		text, err := json.Marshal(values)
		require.NoError(t, err)
		require.Contains(t, daemonArgs(t, render(t, "--set-json="+string(text))), "--log-format=json", file)
	}
}
