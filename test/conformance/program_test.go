package conformance

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func declareMap(ctx context.Context, name, color string, options ...pipeline.ResourceOption) *k8slib.Handle[corev1.ConfigMap] {
	return k8slib.Resource(ctx, k8slib.NewClientInCluster(), name, &corev1.ConfigMap{Data: map[string]string{"color": color}},
		k8slib.WithResourceOption[corev1.ConfigMap](options...))
}

func mustBeReady[T any](ctx context.Context, t *testing.T, handle *k8slib.Handle[T]) *T {
	t.Helper()
	live, err := handle.Ready(ctx)
	require.NoError(t, err)
	return live
}

func TestEveryEndOfTheFunctionTearsDown(t *testing.T) {
	t.Parallel()
	boom := errors.New("boom")
	for name, test := range map[string]struct {
		end  func(context.CancelFunc) error
		want error
	}{
		"success":      {func(context.CancelFunc) error { return nil }, nil},
		"error":        {func(context.CancelFunc) error { return boom }, boom},
		"panic":        {func(context.CancelFunc) error { panic(boom) }, boom},
		"cancellation": {func(cancel context.CancelFunc) error { cancel(); return context.Canceled }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var err error
			defer func() {
				if cause := recover(); cause != nil {
					err = cause.(error)
				}
				require.ErrorIs(t, err, test.want)
				s.Absent(configMaps, "settings")
				s.requireTidy()
			}()
			err = s.program(ctx, func(ctx pipeline.Context) error {
				mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
				return test.end(cancel)
			})
		})
	}
}

func TestTheShippedRoleIsEnoughForAProgram(t *testing.T) {
	s := newSpace(t)
	s.bindProgramRole()
	s.Account("runner", `{apiGroups: [""], resources: [configmaps], verbs: [get, watch, create, patch, delete]}`)
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
		s.awaitRun("True")
		require.Equal(t, "runner", s.Get(runs, "shop", "{.spec.serviceAccountName}"))

		client, err := k8slib.NewClientInCluster().ObjectClient(ctx, &corev1.ConfigMap{})
		require.NoError(t, err)
		objects, _ := sandbox.Parse([]byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: unrecorded}}"))
		_, err = client.Create(ctx, objects[0], metav1.CreateOptions{})
		return err
	}))
	s.requireTidy()
	require.NotEmpty(t, s.UID(configMaps, "unrecorded"))

	err := s.program(t.Context(), func(pipeline.Context) error { return nil }, pipeline.WithConfig(s.Config))
	require.ErrorContains(t, err, "name one with pipeline.WithServiceAccount")
}

func TestAnIDInUseIsRefused(t *testing.T) {
	s := newSpace(t)
	never := func(pipeline.Context) error { return errors.New("the function must not run") }
	end := inGo(s, item{name: "settings", manifest: aMap})
	s.awaitRun("True")
	require.ErrorIs(t, s.program(t.Context(), never), pipeline.ErrBusy)

	s.Patch(configMaps, "settings", hold)
	wait := end()
	s.Await(configMaps, "settings", ending, ".")
	require.ErrorIs(t, s.program(t.Context(), never), pipeline.ErrEnded)
	s.Patch(configMaps, "settings", letGo)
	require.NoError(t, wait())

	inYAML(s)
	require.ErrorContains(t, s.program(t.Context(), never), "written in YAML")
}

// loseLease runs fn and then takes the Lease from under it, which leaves what a killed program leaves.
func (s space) loseLease(fn func(pipeline.Context), options ...pipeline.Option) {
	s.t.Helper()
	require.ErrorIs(s.t, s.program(s.t.Context(), func(ctx pipeline.Context) error {
		fn(ctx)
		s.Patch(leases, v1alpha1.LeaseName("shop"), "spec: {holderIdentity: another, leaseDurationSeconds: 1}")
		<-ctx.Done()
		require.ErrorIs(s.t, context.Cause(ctx), pipeline.ErrLeaseLost)
		declareMap(ctx, "too-late", "blue")
		return nil
	}, append(options, pipeline.WithLeaseDuration(5*time.Second))...), pipeline.ErrLeaseLost)
	s.Absent(configMaps, "too-late")
}

func TestAProgramThatIsRefusedDoesNotHang(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		deleted schema.GroupVersionResource
		cure    string
	}{
		"account": {corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "refused the credentials"},
		"binding": {rbacv1.SchemeGroupVersion.WithResource("rolebindings"), "grant that right"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			err := s.program(t.Context(), func(ctx pipeline.Context) error {
				mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
				s.Delete(test.deleted, "runner")
				sandboxtest.Eventually(t, func() error {
					if ctx.Err() == nil {
						return errors.New("the program goes on")
					}
					return nil
				})
				return nil
			}, pipeline.WithLeaseDuration(5*time.Second))
			require.ErrorIs(t, err, pipeline.ErrLeaseLost)
			require.ErrorContains(t, err, test.cure)
			require.Equal(t, "blue", s.Get(configMaps, "settings", "{.data.color}"))
		})
	}
}

func TestAProgramReturnsWhenAdmissionRefusesItsEnd(t *testing.T) {
	s := newSpace(t)
	s.Put(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [platformd.dev], apiVersions: ["*"], resources: [runs], operations: [UPDATE]}]
  validations: [{expression: "false", message: Runs are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, s.Name)
	require.ErrorContains(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		sandboxtest.Eventually(t, func() error {
			if _, err := s.Client(runs).Patch(ctx, "shop", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`),
				metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsInvalid(err) {
				return errors.Join(errors.New("the policy does not apply yet"), err)
			}
			return nil
		})
		return nil
	}), "Runs are frozen")
}

func TestARunResumes(t *testing.T) {
	s := newSpace(t)
	login := func(ctx pipeline.Context, value string) *k8slib.Handle[corev1.Secret] {
		return k8slib.Resource(ctx, k8slib.NewClientInCluster(), "login", &corev1.Secret{StringData: map[string]string{"password": value}})
	}
	var first *corev1.ConfigMap
	s.loseLease(func(ctx pipeline.Context) {
		first = mustBeReady(ctx, t, declareMap(ctx, "same", "blue"))
		mustBeReady(ctx, t, declareMap(ctx, "changed", "blue"))
		mustBeReady(ctx, t, declareMap(ctx, "forgotten", "blue"))
		mustBeReady(ctx, t, login(ctx, "one"))
	})
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		require.Equal(t, first, mustBeReady(ctx, t, declareMap(ctx, "same", "blue")))
		_, err := declareMap(ctx, "changed", "red").Ready(ctx)
		require.ErrorContains(t, err, "differs from what this run has declared before")
		_, err = login(ctx, "two").Ready(ctx)
		require.ErrorContains(t, err, "differs from what this run has declared before")
		require.Equal(t, "blue", s.Get(configMaps, "changed", "{.data.color}"))
		return nil
	}))
	require.Empty(t, slices.Concat(s.List(configMaps), s.List(secrets)))
	s.requireTidy()
}

func TestTheDaemonTearsDownAfterADeadProgramAndTendsWhatItKept(t *testing.T) {
	s := newSpace(t)
	s.loseLease(func(ctx pipeline.Context) {
		child := declareMap(ctx, "child", "blue")
		kept := declareMap(ctx, "kept", "blue", pipeline.Children(child))
		for _, handle := range []*k8slib.Handle[corev1.ConfigMap]{child, kept, declareMap(ctx, "scratch", "blue")} {
			mustBeReady(ctx, t, handle)
		}
		require.NoError(t, pipeline.Keep(ctx, kept, time.Hour))
	}, pipeline.WithAbandonAfter(time.Second))
	s.AwaitEvent("Warning abandoned")
	s.awaitRun("False/Kept")
	s.Absent(configMaps, "scratch")
	require.ErrorIs(t, s.program(t.Context(), func(pipeline.Context) error { return nil }), pipeline.ErrEnded)

	s.Delete(configMaps, "child")
	s.Await(configMaps, "child", "{.data.color}", "blue")
	s.Run("pipeline", "release", "shop")
	s.AwaitGone(runs, "shop")
	require.Empty(t, s.List(configMaps))
	s.requireTidy()
}

func TestWhatIsKeptGoesWhenItsTimeIsUp(t *testing.T) {
	s := newSpace(t)
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		return pipeline.Keep(ctx, declareMap(ctx, "kept", "blue"), 2*time.Second)
	}))
	s.AwaitEvent("Normal kept: ConfigMap .*/kept is kept until")
	s.AwaitGone(runs, "shop")
	s.Absent(configMaps, "kept")
	s.requireTidy()
}

func TestDeletingALiveProgramsRunStopsIt(t *testing.T) {
	s := newSpace(t)
	require.ErrorIs(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
		s.Delete(runs, "shop")
		<-ctx.Done()
		return context.Cause(ctx)
	}, pipeline.WithLeaseDuration(5*time.Second)), pipeline.ErrEnded)
	s.AwaitGone(runs, "shop")
	s.Absent(configMaps, "settings")
	s.requireTidy()
}
