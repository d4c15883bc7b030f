package store

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// caches hold the objects of which a stale copy does no harm. The Module, claims, StatefulSets and pods are watched only
// to start a reconcile, which reads them from the API server.
type caches struct {
	volumes  *kube.Cache[*corev1.PersistentVolume]
	classes  *kube.Cache[*storagev1.StorageClass]
	services *kube.Cache[*corev1.Service]
	nodes    *kube.Cache[*corev1.Node]
	budgets  *kube.Cache[*policyv1.PodDisruptionBudget]
}

func startWatches(ctx context.Context, rt *daemon.Runtime, queue *loop.Loop) (caches, error) {
	core := corev1.SchemeGroupVersion.WithResource
	labelled := kube.Scope{Namespace: rt.Namespace, Labels: storeSelector}
	named := kube.Scope{Namespace: rt.Namespace, Fields: "metadata.name=" + v1alpha1.StoreName}

	w := &watcher{rt: rt, queue: queue}
	watch[*v1alpha1.Module](ctx, w, v1alpha1.Modules, kube.Scope{})
	watch[*corev1.Pod](ctx, w, core("pods"), labelled)
	watch[*corev1.PersistentVolumeClaim](ctx, w, core("persistentvolumeclaims"), labelled)
	watch[*appsv1.StatefulSet](ctx, w, appsv1.SchemeGroupVersion.WithResource("statefulsets"), labelled)
	started := caches{
		volumes:  watch[*corev1.PersistentVolume](ctx, w, core("persistentvolumes"), kube.Scope{Labels: storeSelector}),
		classes:  watch[*storagev1.StorageClass](ctx, w, storagev1.SchemeGroupVersion.WithResource("storageclasses"), kube.Scope{}),
		services: watch[*corev1.Service](ctx, w, core("services"), named),
		budgets:  watch[*policyv1.PodDisruptionBudget](ctx, w, policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), named),
	}
	if w.err != nil {
		return started, w.err
	}
	// Nodes change too often to start a reconcile. The next poll sees them.
	started.nodes, w.err = daemon.Watch[*corev1.Node](ctx, rt, core("nodes"), kube.Scope{})
	return started, w.err
}

// watcher keeps the first error of a series of calls to watch.
type watcher struct {
	rt    *daemon.Runtime
	queue *loop.Loop
	err   error
}

// watch has every change in scope start a reconcile. It does nothing after an earlier watch has failed.
func watch[T kube.Object](ctx context.Context, w *watcher, resource schema.GroupVersionResource, scope kube.Scope) *kube.Cache[T] {
	if w.err != nil {
		return nil
	}
	cache, err := daemon.Watch[T](ctx, w.rt, resource, scope)
	if err != nil {
		w.err = err
		return nil
	}
	loop.On(w.queue, cache, func(T) []loop.Key { return []loop.Key{storeKey} })
	return cache
}
