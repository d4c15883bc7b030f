package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// askTimeout is how long a node may take to describe itself before it counts as down.
const askTimeout = 10 * time.Second

func (s *Store) claims() corev1client.PersistentVolumeClaimInterface {
	return s.rt.Kube.CoreV1().PersistentVolumeClaims(s.rt.Namespace)
}

func (s *Store) sets() appsv1client.StatefulSetInterface {
	return s.rt.Kube.AppsV1().StatefulSets(s.rt.Namespace)
}

func (s *Store) pods() corev1client.PodInterface { return s.rt.Kube.CoreV1().Pods(s.rt.Namespace) }

func (s *Store) observe(ctx context.Context, module *v1alpha1.Module) (*world, error) {
	c := module.Status.Cluster
	revision := strconv.FormatInt(c.Revision, 10)
	w := &world{
		members: map[string]*parts{},
		demand:  s.demand(!slices.ContainsFunc(c.Members, hasRole)),
		reset:   module.Annotations[v1alpha1.AnnotationReset] == revision,
		rebuild: module.Annotations[v1alpha1.AnnotationRebuild] == revision,
	}
	w.class, w.classFault = chooseClass(s.options.class, c, s.classes.List())
	for _, m := range c.Members {
		w.members[m.Name] = &parts{}
	}
	if err := s.observeObjects(ctx, w); err != nil {
		return nil, err
	}
	s.relink(w)

	var asking sync.WaitGroup
	for _, m := range filter(c.Members, runs) {
		seen := w.of(m)
		seen.outdated = isOutdated(seen, s.template(c, m, seen.set))
		if volume, ok := s.volumes.Get("", m.Volume); ok {
			seen.retained = volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
		}
		if link := s.links[m.Name]; link != nil {
			asking.Go(func() { seen.node, seen.silence = askNode(ctx, link.client) })
		}
	}
	asking.Wait()
	w.now = s.rt.Clock.Now()
	w.layout = readLayout(ctx, c, w)
	s.followCatchUp(ctx, c, w)
	s.followFills(ctx, c, w)
	return w, ctx.Err()
}

// observeObjects reads from the API server. A claim that a cache has yet to show would pass for a lost one.
func (s *Store) observeObjects(ctx context.Context, w *world) error {
	ours := metav1.ListOptions{LabelSelector: storeSelector}
	// Claims are matched by name alone, so that losing a label loses no replica.
	claims, err := s.claims().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the store's claims: %w", err)
	}
	sets, err := s.sets().List(ctx, ours)
	if err != nil {
		return fmt.Errorf("list the store's StatefulSets: %w", err)
	}
	pods, err := s.pods().List(ctx, ours)
	if err != nil {
		return fmt.Errorf("list the store's pods: %w", err)
	}
	for _, claim := range claims.Items {
		if seen := w.members[claim.Name]; seen != nil {
			seen.claim = &claim
		}
	}
	for _, set := range sets.Items {
		if seen := w.members[set.Name]; seen != nil {
			seen.set = &set
		}
	}
	for _, pod := range pods.Items {
		if member := pod.Labels[labelMember]; w.members[member] != nil && pod.Name == member+"-0" {
			w.members[member].pod = &pod
		}
	}
	return nil
}

func askNode(ctx context.Context, client *garage.Client) (*node, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	info, err := client.NodeInfo(ctx)
	if err != nil {
		return nil, err
	}
	view, err := client.Status(ctx)
	if err != nil {
		return nil, err
	}
	volume, err := client.Volume(ctx)
	if err != nil {
		return nil, err
	}
	n := &node{
		id: info.ID, client: client, layoutVersion: view.LayoutVersion, disk: volume.Space,
		hasQuorum: client.Healthy(ctx) == nil, peers: map[string]peer{},
	}
	for _, other := range view.Nodes {
		n.peers[other.ID] = peer{up: other.Up, draining: other.Draining}
	}
	return n, nil
}

// chooseClass returns the StorageClass for new claims, or why there is none. Without the flag a store stays in the
// class that it has: a new default for the cluster is no order to move data.
func chooseClass(flag string, c v1alpha1.Cluster, classes []*storagev1.StorageClass) (name, fault string) {
	name = flag
	if holders := filter(c.Members, hasRole); name == "" && len(holders) > 0 {
		name = holders[len(holders)-1].StorageClass
	}
	if name != "" {
		if slices.ContainsFunc(classes, func(class *storagev1.StorageClass) bool { return class.Name == name }) {
			return name, ""
		}
		return "", fmt.Sprintf("StorageClass %q does not exist. Create it, or name another with --store-class.", name)
	}
	// Of several defaults Kubernetes takes the newest, and then the first by name.
	defaults := map[string]time.Time{}
	for _, class := range classes {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true" {
			defaults[class.Name] = class.CreationTimestamp.Time
		}
	}
	if len(defaults) == 0 {
		return "", "The cluster has no default StorageClass. Mark one as the default, or name one with --store-class."
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(defaults)), func(a, b string) int { return defaults[a].Compare(defaults[b]) }), ""
}
