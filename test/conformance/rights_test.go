package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestAnOwnerCannotBeAddedToARunOrRecord(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "settings", manifest: aMap})
	s.awaitRun("True")
	// The sandbox lets only those set an owner who may delete. Most clusters let anyone who may patch.
	s.Account("editor", `{apiGroups: [platformd.dev], resources: [runs, records], verbs: [patch, delete]}`)
	const absentOwner = `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"absent","uid":"absent"}]}}`
	for _, account := range []string{"editor", "runner"} {
		client := dynamic.NewForConfigOrDie(s.As(account))
		_, err := client.Resource(runs).Namespace(s.Name).Patch(t.Context(), "shop", types.MergePatchType, []byte(absentOwner), metav1.PatchOptions{})
		require.ErrorContains(t, err, "an owner cannot be added", account)
		_, err = client.Resource(records).Namespace(s.Name).Patch(t.Context(), s.record("settings"), types.MergePatchType, []byte(absentOwner), metav1.PatchOptions{})
		require.ErrorContains(t, err, "an owner cannot be added", account)
	}
	require.Empty(t, s.Get(runs, "shop", ending)+s.Get(configMaps, "settings", ending))
}

func TestARunThatWasCreatedWithOwnersFollowsThem(t *testing.T) {
	s := newSpace(t)
	s.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: second}}")
	s.Put(`{apiVersion: platformd.dev/v1alpha1, kind: Run, metadata: {name: shop, ownerReferences: [
      {apiVersion: v1, kind: ConfigMap, name: first, uid: %s}, {apiVersion: v1, kind: ConfigMap, name: second, uid: %s}]},
    spec: {serviceAccountName: runner, resources: [{name: settings, manifest: %s}]}}`, s.UID(configMaps, "first"), s.UID(configMaps, "second"), aMap)
	s.awaitRun("True")

	_, err := s.Client(runs).Patch(t.Context(), "shop", types.JSONPatchType, []byte(`[{"op":"replace","path":"/metadata/ownerReferences/0/name","value":"absent"}]`), metav1.PatchOptions{})
	require.ErrorContains(t, err, "an owner cannot be added")

	s.Delete(configMaps, "first")
	s.Await(runs, "shop", "{.metadata.ownerReferences[*].name}", "second$")
	s.Delete(configMaps, "second")
	s.AwaitGone(runs, "shop")
	s.Absent(configMaps, "settings")
}

func TestTheRightToWriteLeasesDoesNotEndARun(t *testing.T) {
	s := newSpace(t)
	end := inGo(s, item{name: "settings", manifest: aMap})
	s.awaitRun("True")
	s.Account("elector", `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"]}`)
	client := kubernetes.NewForConfigOrDie(s.As("elector")).CoordinationV1().Leases(s.Name)
	name := v1alpha1.LeaseName("shop")
	patch := func(body string) error {
		_, err := client.Patch(t.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{})
		return err
	}
	create := func(name string) error {
		_, err := client.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return err
	}
	for what, err := range map[string]error{
		"naming the daemon as holder": patch(`{"spec":{"holderIdentity":"platformd"}}`),
		"giving it an absent owner":   patch(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"absent","uid":"absent"}]}}`),
		"deleting it":                 client.Delete(t.Context(), name, metav1.DeleteOptions{}),
		"deleting all Leases":         client.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}),
		"taking that of a later Run":  create(v1alpha1.LeaseName("later")),
	} {
		assert.ErrorContains(t, err, "needs the right to delete that Run", what)
	}
	require.NoError(t, create("leader"), "other Leases are not affected")
	require.NoError(t, client.Delete(t.Context(), "leader", metav1.DeleteOptions{}))
	require.Empty(t, s.Get(configMaps, "settings", ending))
	s.finish(end)
}
