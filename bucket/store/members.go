package store

import (
	"context"
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// memberManager creates and deletes the members' claims, StatefulSets and pods.
type memberManager struct {
	api       *kubeAPI
	templates podTemplates
}

func (mm *memberManager) apply(ctx context.Context, seen *observation, plans []topology.MemberPlan, newClaimSize int64) error {
	var errs []error
	for _, plan := range plans {
		if plan.CreateClaim {
			_, err := mm.api.claims.Create(ctx, newClaim(seen.Record, plan.Member, newClaimSize), metav1.CreateOptions{})
			if err != nil {
				errs = append(errs, wrapf(err, "create claim %s", plan.Member.Name))
				continue
			}
		}
		errs = append(errs, mm.do(ctx, seen, plan.Member, plan.Action))
	}
	return errors.Join(errs...)
}

func (mm *memberManager) do(ctx context.Context, seen *observation, m v1alpha1.Member, action topology.MemberAction) error {
	switch action {
	case topology.CreateStatefulSet:
		set := newStatefulSet(m, mm.templates.desired(seen.Record, m, nil))
		_, err := mm.api.statefulSets.Create(ctx, set, metav1.CreateOptions{})
		return wrapf(err, "create StatefulSet %s", m.Name)
	case topology.SyncServingLabel:
		return mm.syncServingLabel(ctx, seen, m)
	case topology.DeleteStatefulSet:
		err := mm.api.statefulSets.Delete(ctx, m.Name, onlyThisUID(seen.statefulSets[m.Name]))
		return wrapf(ignoreNotFound(err), "delete StatefulSet %s", m.Name)
	case topology.DeletePod:
		return mm.api.deletePod(ctx, seen.pods[m.Name])
	case topology.ForceDeletePod:
		pod := seen.pods[m.Name]
		now := onlyThisUID(pod)
		now.GracePeriodSeconds = new(int64(0))
		return wrapf(ignoreNotFound(mm.api.pods.Delete(ctx, pod.Name, now)), "delete pod %s without its kubelet", pod.Name)
	case topology.DeleteClaim:
		err := mm.api.claims.Delete(ctx, m.Name, onlyThisUID(seen.Observed.Of(m).Claim))
		return wrapf(ignoreNotFound(err), "release claim %s", m.Name)
	}
	return nil
}

// syncServingLabel puts the pod into the Service or takes it out. The template gets the label too, so that a pod which
// is made again while no daemon runs still serves. It also undoes any scaling of the StatefulSet.
func (mm *memberManager) syncServingLabel(ctx context.Context, seen *observation, m v1alpha1.Member) error {
	serving := strconv.FormatBool(topology.MayServe(m))
	set := seen.statefulSets[m.Name]
	if set.Spec.Template.Labels[labelServing] != serving || *set.Spec.Replicas != 1 {
		set = set.DeepCopy()
		set.Spec.Template.Labels[labelServing] = serving
		set.Spec.Replicas = new(int32(1))
		updated, err := mm.api.updateStatefulSet(ctx, set)
		if err != nil {
			return err
		}
		// The restarter may update it again in this reconcile, and needs the new resourceVersion.
		seen.statefulSets[m.Name] = updated
	}
	pod := seen.pods[m.Name]
	if pod == nil || pod.Labels[labelServing] == serving {
		return nil
	}
	var patch mergePatch
	patch.Metadata.Labels = map[string]*string{labelServing: &serving}
	_, err := mm.api.pods.Patch(ctx, pod.Name, types.MergePatchType, patch.encode(), metav1.PatchOptions{})
	return wrapf(ignoreNotFound(err), "label pod %s", pod.Name)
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
