package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/storageclass"
	"github.com/platformd/platformd/bucket/internal/storestatus"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/replica"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// observation is what one reconcile has gathered: the input of its decisions, and the objects that it acts on.
type observation struct {
	topology.Input
	demand    Demand
	integrity integrityReport
	// statefulSets and pods are keyed by the member's name.
	statefulSets map[string]*appsv1.StatefulSet
	pods         map[string]*corev1.Pod
}

// observer gathers the state of the members from Kubernetes and from Garage.
type observer struct {
	options   *Options
	api       *kubeAPI
	caches    caches
	clock     clock.PassiveClock
	clients   *clientPool
	templates podTemplates
	demand    func(blank bool) Demand
	catchUp   *catchUpChecker
	resync    *resyncProver
	integrity *integrityKeeper
	sites     *siteFinder
	shrink    *shrinker
}

func (o *observer) observe(ctx context.Context, module *v1alpha1.Module, record v1alpha1.Cluster) (*observation, error) {
	revision := strconv.FormatInt(record.Revision, 10)
	requests := replaceRequests(module)
	observed := &topology.ObservedState{
		Requested:       slices.Sorted(maps.Keys(requests)),
		Members:         map[string]*topology.MemberState{},
		ResetAccepted:   module.Annotations[v1alpha1.AnnotationReset] == revision,
		RebuildAccepted: module.Annotations[v1alpha1.AnnotationRebuild] == revision,
	}
	for _, m := range record.Members {
		observed.Members[m.Name] = &topology.MemberState{Request: requests[m.Name]}
	}
	seen := &observation{
		demand:       o.demand(!topology.HasData(record)),
		Input:        topology.Input{Record: record, Desired: o.desired(record), Observed: observed},
		statefulSets: map[string]*appsv1.StatefulSet{},
		pods:         map[string]*corev1.Pod{},
	}

	if err := o.listObjects(ctx, seen); err != nil {
		return nil, err
	}
	for _, m := range topology.Filter(record.Members, topology.ShouldRun) {
		set := seen.statefulSets[m.Name]
		state := observed.Of(m)
		state.Outdated = isOutdated(set, seen.pods[m.Name], o.templates.desired(record, m, set))
		state.VolumeRetained = o.isRetained(m.Volume)
		state.Resize = capacity.CureFor(state, o.clock.Now(), o.options.resizeWait)
	}

	o.clients.sync(seen.pods)
	o.queryNodes(ctx, record, observed)
	observed.Now = o.clock.Now()
	o.sites.find(seen)
	if source, found := topology.LayoutSource(record, observed); found {
		observed.Layout = readLayout(ctx, o.clients.of(source), source)
	}
	o.integrity.observe(ctx, module, seen)
	o.catchUp.check(ctx, seen.Input)
	o.resync.prove(ctx, record, observed)
	o.shrink.prove(ctx, record, observed)
	return seen, ctx.Err()
}

func (o *observer) desired(record v1alpha1.Cluster) topology.Desired {
	class, problem := storageclass.Choose(o.options.class, record, o.caches.classes.List())
	chosen, exists := o.caches.classes.Get("", class)
	return topology.Desired{
		ClassBindsAtOnce: exists && ptr.Deref(chosen.VolumeBindingMode, storagev1.VolumeBindingImmediate) == storagev1.VolumeBindingImmediate,
		Replicas:         o.options.replicas,
		Class:            class,
		ClassProblem:     problem,
		Settle:           o.options.settle,
		ReplaceAfter:     o.options.replaceAfter,
		ShrinkTimeout:    o.options.shrinkTimeout,
	}
}

// listObjects reads from the API server. A claim that a cache has yet to show would be taken for a lost one.
func (o *observer) listObjects(ctx context.Context, seen *observation) error {
	labelled := metav1.ListOptions{LabelSelector: storeSelector}
	// Claims are matched by name alone, so that losing a label loses no replica.
	claims, err := o.api.claims.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the store's claims: %w", err)
	}
	sets, err := o.api.statefulSets.List(ctx, labelled)
	if err != nil {
		return fmt.Errorf("list the store's StatefulSets: %w", err)
	}
	pods, err := o.api.pods.List(ctx, labelled)
	if err != nil {
		return fmt.Errorf("list the store's pods: %w", err)
	}

	members := seen.Observed.Members
	for _, claim := range claims.Items {
		if state := members[claim.Name]; state != nil {
			state.Claim = &claim
		}
	}
	for _, set := range sets.Items {
		if state := members[set.Name]; state != nil {
			state.HasStatefulSet = true
			seen.statefulSets[set.Name] = &set
		}
	}
	for _, pod := range pods.Items {
		name := pod.Labels[labelMember]
		if state := members[name]; state != nil && pod.Name == name+"-0" {
			state.Pod = summarizePod(&pod)
			seen.pods[name] = &pod
		}
	}
	return nil
}

func (o *observer) isRetained(volumeName string) bool {
	volume, ok := o.caches.volumes.Get("", volumeName)
	return ok && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
}

// queryNodes asks all nodes at once, so that several silent ones cost only one timeout.
func (o *observer) queryNodes(ctx context.Context, record v1alpha1.Cluster, observed *topology.ObservedState) {
	var queries sync.WaitGroup
	for _, m := range topology.Filter(record.Members, topology.ShouldRun) {
		client := o.clients.of(m)
		if client == nil {
			continue
		}
		state := observed.Of(m)
		queries.Go(func() { state.Node, state.NodeError = readNode(ctx, client, state.Pod.IP) })
	}
	queries.Wait()
}

func summarizePod(pod *corev1.Pod) *topology.Pod {
	factor, _ := strconv.ParseInt(pod.Annotations[annotationFactor], 10, 32) // A pod without one matches no factor.
	summary := &topology.Pod{
		Name:        pod.Name,
		IP:          pod.Status.PodIP,
		Host:        pod.Spec.NodeName,
		Created:     pod.CreationTimestamp.Time,
		RunID:       string(pod.UID),
		Factor:      int32(factor),
		InService:   pod.Labels[labelServing] == "true",
		Pending:     pod.Status.Phase == corev1.PodPending,
		Terminating: pod.DeletionTimestamp != nil,
		Problem:     storestatus.PodProblem(pod),
	}
	if summary.Terminating {
		summary.EndsBy = pod.DeletionTimestamp.Time
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			summary.Ready = condition.Status == corev1.ConditionTrue && !summary.Terminating
			summary.ReadySince = condition.LastTransitionTime.Time
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		summary.RunID += fmt.Sprint(" ", container.RestartCount)
		if container.Name == garageContainer {
			summary.LastTermination = container.LastTerminationState.Terminated
		}
	}
	summary.Isolated = summary.LastTermination != nil && strings.Contains(summary.LastTermination.Message, replica.NeedsNewPod)
	return summary
}
