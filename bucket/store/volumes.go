package store

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// volumeKeeper marks the PersistentVolumes. It never deletes one.
type volumeKeeper struct {
	api   *kubeAPI
	cache *kube.Cache[*corev1.PersistentVolume]
}

// protect makes the volumes outlive their claims, and copies the record to both.
func (k *volumeKeeper) protect(ctx context.Context, seen *observation, plans []topology.MemberPlan) error {
	record := encodeRecord(seen.Record)
	var errs []error
	for _, plan := range plans {
		m := plan.Member
		state := seen.Observed.Of(m)
		if topology.ShouldRun(m) && state.Claim != nil {
			errs = append(errs, k.copyRecordToClaim(ctx, state.Claim, record))
		}
		isProtected := state.VolumeRetained && k.hasRecord(m.Volume, record)
		if plan.RetainVolume && !isProtected {
			errs = append(errs, k.retain(ctx, m, record))
		}
	}
	return errors.Join(errs...)
}

func (k *volumeKeeper) copyRecordToClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim, record string) error {
	if claim.Annotations[annotationRecord] == record {
		return nil
	}
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{annotationRecord: &record}
	_, err := k.api.claims.Patch(ctx, claim.Name, types.MergePatchType, patch.encode(), metav1.PatchOptions{})
	return wrapf(ignoreNotFound(err), "copy the record to claim %s", claim.Name)
}

func (k *volumeKeeper) hasRecord(volumeName, record string) bool {
	volume, ok := k.cache.Get("", volumeName)
	return ok && volume.Annotations[annotationRecord] == record
}

func (k *volumeKeeper) retain(ctx context.Context, m v1alpha1.Member, record string) error {
	var patch mergePatch
	patch.Metadata.Labels = map[string]*string{labelName: new(v1alpha1.StoreName), labelMember: &m.Name}
	patch.Metadata.Annotations = map[string]*string{annotationRecord: &record}
	patch.Spec = map[string]string{"persistentVolumeReclaimPolicy": string(corev1.PersistentVolumeReclaimRetain)}
	return wrapf(k.patch(ctx, m.Volume, patch), "set volume %s to Retain", m.Volume)
}

// labelReleased tells the operator which volumes are free to delete. It takes the record off them, so that no later
// store is restored from it.
func (k *volumeKeeper) labelReleased(ctx context.Context, record v1alpha1.Cluster) error {
	var errs []error
	for _, volume := range k.cache.List() {
		alreadyLabelled := volume.Annotations[annotationRecord] == ""
		if alreadyLabelled || !topology.IsVolumeReleased(record, volume.Labels[labelMember]) {
			continue
		}
		var patch mergePatch
		patch.Metadata.Labels = map[string]*string{labelReleased: new("true")}
		patch.Metadata.Annotations = map[string]*string{annotationRecord: nil}
		errs = append(errs, wrapf(k.patch(ctx, volume.Name, patch), "mark volume %s as released", volume.Name))
	}
	return errors.Join(errs...)
}

func (k *volumeKeeper) patch(ctx context.Context, name string, patch mergePatch) error {
	_, err := k.api.volumes.Patch(ctx, name, types.MergePatchType, patch.encode(), metav1.PatchOptions{})
	return ignoreNotFound(err)
}
