package k8slib_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/pipeline/pipelinetest"
)

// These digests are what released versions have stored in Records. If one changes, mend the code: a program that was
// built again could not resume its run.
func TestDigestsOfDeclarationsAreStable(t *testing.T) {
	type object = unstructured.Unstructured
	withData := func(kind, namespace string) *object {
		o := &object{Object: map[string]any{"apiVersion": "v1", "kind": kind, "data": map[string]any{"a": "YQ=="}}}
		o.SetNamespace(namespace)
		return o
	}
	want := map[string]struct{ source, revision string }{
		"plain":        {"e0f05915c5138787c0a5cb0b", "a978075bbfcd88930c6c3733"},
		"secret":       {"39561ce7d9861ac43c685a67", "8e39357cf928a8591905dbec"},
		"every-option": {"31fc22ceb144782ba339d291", "73358f493c775cffcd430be7"},
	}
	pipelinetest.Test(t, func(t *testing.T, h *pipelinetest.Harness) {
		require.NoError(t, h.Run(t.Context(), "shop", func(ctx pipeline.Context) error {
			plain := k8slib.Resource(ctx, k8slib.NewClientInCluster(), "plain", withData("ConfigMap", ""))
			secret := k8slib.Resource(ctx, k8slib.NewClientInCluster(), "secret", withData("Secret", ""))
			k8slib.Resource(ctx, k8slib.NewClientFromSecret(pipeline.Secret(ctx, "remote")), "full", withData("ConfigMap", "other"),
				k8slib.WithReconcileEvery[object](time.Minute), k8slib.WithTimeout[object](time.Hour),
				k8slib.WithResourceOption[object](pipeline.WithID("every-option"), pipeline.DependsOn(plain), pipeline.Parent(plain),
					pipeline.Children(secret), pipeline.WithFlow(plain, "reads"), pipeline.WithFlow(secret, ""), pipeline.Adopt(),
					pipeline.WithLabels(map[string]string{"a": "b"})))
			h.Advance(0)

			session, err := engine.SessionOf(ctx)
			require.NoError(t, err)
			records, err := session.Driver.Home.RecordsOf(ctx, ctx.Namespace(), ctx.RunID())
			require.NoError(t, err)
			require.Len(t, records, len(want))
			for _, record := range records {
				id := record.Spec.ID
				assert.Equal(t, want[id].source, record.Spec.Source, id)
				assert.Equal(t, want[id].revision, record.Status.Revision, id)
			}
			return nil
		}))
	})
}
