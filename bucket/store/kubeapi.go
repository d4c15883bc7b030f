package store

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"

	"github.com/platformd/platformd/shared/daemon"
)

// kubeAPI has the typed clients of the store's namespace.
type kubeAPI struct {
	claims       corev1client.PersistentVolumeClaimInterface
	volumes      corev1client.PersistentVolumeInterface
	statefulSets appsv1client.StatefulSetInterface
	pods         corev1client.PodInterface
	services     corev1client.ServiceInterface
	budgets      policyv1client.PodDisruptionBudgetInterface
}

func newKubeAPI(rt *daemon.Runtime) *kubeAPI {
	core := rt.Kube.CoreV1()
	return &kubeAPI{
		claims:       core.PersistentVolumeClaims(rt.Namespace),
		volumes:      core.PersistentVolumes(),
		statefulSets: rt.Kube.AppsV1().StatefulSets(rt.Namespace),
		pods:         core.Pods(rt.Namespace),
		services:     core.Services(rt.Namespace),
		budgets:      rt.Kube.PolicyV1().PodDisruptionBudgets(rt.Namespace),
	}
}

func (a *kubeAPI) updateStatefulSet(ctx context.Context, set *appsv1.StatefulSet) (*appsv1.StatefulSet, error) {
	updated, err := a.statefulSets.Update(ctx, set, metav1.UpdateOptions{})
	return updated, wrapf(err, "update StatefulSet %s", set.Name)
}

func (a *kubeAPI) deletePod(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	err := a.pods.Delete(ctx, pod.Name, onlyThisUID(pod))
	return wrapf(ignoreNotFound(err), "delete pod %s", pod.Name)
}

// onlyThisUID spares an object that has taken the name since this one was observed.
func onlyThisUID(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
}

// mergePatch is a JSON merge patch. A nil value removes its key.
type mergePatch struct {
	Metadata struct {
		Labels      map[string]*string `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec map[string]string `json:"spec,omitempty"`
}

func (p mergePatch) encode() []byte {
	text, _ := json.Marshal(p) // Strings always encode.
	return text
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func ignoreAlreadyExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// wrapf prefixes err, if there is one, with what was being done.
func wrapf(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
