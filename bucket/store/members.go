package store

import (
	"context"
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// ensureMembers creates what a running member lacks and removes what remains of the others.
func (s *Store) ensureMembers(ctx context.Context, c v1alpha1.Cluster, w *world) error {
	var errs []error
	for _, m := range c.Members {
		if runs(m) {
			errs = append(errs, s.ensureRunning(ctx, c, m, w))
		} else {
			errs = append(errs, s.ensureGone(ctx, m, w.of(m)))
		}
	}
	return errors.Join(errs...)
}

func (s *Store) ensureRunning(ctx context.Context, c v1alpha1.Cluster, m v1alpha1.Member, w *world) error {
	seen := w.of(m)
	if seen.claim == nil {
		// A member that has held data never gets an empty claim.
		if !isJoining(m) {
			return nil
		}
		claim := newClaim(c, m, s.options.sizing.newClaimSize(c, w))
		if _, err := s.claims().Create(ctx, claim, metav1.CreateOptions{}); err != nil {
			return explain(err, "create claim %s", m.Name)
		}
	}
	if seen.set == nil {
		_, err := s.sets().Create(ctx, newStatefulSet(m, s.template(c, m, nil)), metav1.CreateOptions{})
		return explain(err, "create StatefulSet %s", m.Name)
	}
	return s.ensureServing(ctx, m, seen)
}

// ensureServing puts the pod into the Service or takes it out. The template gets the label too, so that a pod which
// is made again while no daemon runs still serves.
func (s *Store) ensureServing(ctx context.Context, m v1alpha1.Member, seen *parts) error {
	serving := strconv.FormatBool(mayServe(m))
	if seen.set.Spec.Template.Labels[labelServing] != serving || *seen.set.Spec.Replicas != 1 {
		set := seen.set.DeepCopy()
		set.Spec.Template.Labels[labelServing], set.Spec.Replicas = serving, new(int32(1))
		updated, err := s.sets().Update(ctx, set, metav1.UpdateOptions{})
		if err != nil {
			return explain(err, "update StatefulSet %s", m.Name)
		}
		seen.set = updated
	}
	if seen.pod == nil || seen.pod.Labels[labelServing] == serving {
		return nil
	}
	var patch metadataPatch
	patch.Metadata.Labels = map[string]*string{labelServing: &serving}
	_, err := s.pods().Patch(ctx, seen.pod.Name, types.MergePatchType, patch.encode(), metav1.PatchOptions{})
	return explain(ignoreNotFound(err), "label pod %s", seen.pod.Name)
}

// ensureGone stops a lost or leaving member, and releases a leaving one's claim. Its volume is retained.
func (s *Store) ensureGone(ctx context.Context, m v1alpha1.Member, seen *parts) error {
	switch {
	case seen.set != nil:
		return explain(ignoreNotFound(s.sets().Delete(ctx, m.Name, exactly(seen.set))), "delete StatefulSet %s", m.Name)
	case seen.pod != nil:
		return s.deletePod(ctx, seen.pod)
	case seen.claim != nil && isLeaving(m) && seen.claim.DeletionTimestamp == nil:
		return explain(ignoreNotFound(s.claims().Delete(ctx, m.Name, exactly(seen.claim))), "release claim %s", m.Name)
	}
	return nil
}

func (s *Store) deletePod(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	return explain(ignoreNotFound(s.pods().Delete(ctx, pod.Name, exactly(pod))), "delete pod %s", pod.Name)
}

// exactly spares an object that has taken the name since this one was seen.
func exactly(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
}

func newStatefulSet(m v1alpha1.Member, template corev1.PodTemplateSpec) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: memberLabels(m)},
		Spec: appsv1.StatefulSetSpec{
			Replicas:            new(int32(1)),
			ServiceName:         v1alpha1.StoreName,
			Selector:            &metav1.LabelSelector{MatchLabels: map[string]string{labelName: v1alpha1.StoreName, labelMember: m.Name}},
			Template:            template,
			PodManagementPolicy: appsv1.ParallelPodManagement,
			// The daemon restarts pods itself: only it knows whether the other replicas can spare this one.
			UpdateStrategy:       appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			RevisionHistoryLimit: new(int32(2)),
		},
	}
}
