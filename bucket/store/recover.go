package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/kube"
)

// Recover binds the volumes of lost members to claims again, and says what it does on out. With fromSurvivors, a member
// whose volume is gone or empty is filled from the others.
func Recover(ctx context.Context, config *rest.Config, fromSurvivors bool, out io.Writer) error {
	module, record, err := readRecord(ctx, config)
	if err != nil {
		return err
	}
	if storageReason(module) == v1alpha1.ReasonMetadataDamaged {
		if !topology.CanRebuild(record, withDamagedMetadata(module, record)) {
			return errors.New("the metadata is damaged, and no replica has a whole copy; run `platformd bucket store recover --from-snapshot`")
		}
		if !fromSurvivors {
			return errors.New("the metadata of some replicas is damaged; add --from-survivors to fill them from the one that remains")
		}
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	destroyed, rebound, err := rebindAll(ctx, client, record, fromSurvivors, out)
	if err != nil {
		return err
	}
	in := topology.RecoveryInput{Record: record, StoreLost: isStoreLost(module), FromSurvivors: fromSurvivors, Rebound: rebound, Destroyed: destroyed}
	switch topology.DecideRecovery(in) {
	case topology.RecoveryFindsNoSurvivor:
		return errors.New("no replica with a whole copy has survived; `platformd bucket store reset` accepts the loss")
	case topology.RecoveryAcceptsRebuild:
		_, _ = fmt.Fprintln(out, "the lost replicas will be filled from those that remain, if one of them has a whole copy")
		return acceptLoss(ctx, config, record, v1alpha1.AnnotationRebuild)
	case topology.RecoveryFindsVolumesGone:
		return fmt.Errorf("the volumes of %s no longer exist; restore their PersistentVolumes and run this again, add --from-survivors if a replica remains, "+
			"or accept the loss with `platformd bucket store reset`", strings.Join(topology.Names(destroyed), ", "))
	case topology.RecoveryFindsNothingToBind:
		_, _ = fmt.Fprintln(out, "every replica has its claim. If the Module goes on saying StoreLost, a volume has come back empty: "+
			"add --from-survivors if a replica remains, or accept the loss with `platformd bucket store reset`")
	case topology.RecoveryNotNeeded:
		_, _ = fmt.Fprintln(out, "every replica has its claim; there is nothing to recover")
	case topology.RecoveryLeftToDaemon:
	}
	return nil
}

// rebindAll makes each missing claim again. It returns the members whose volumes cannot be bound.
func rebindAll(ctx context.Context, client kubernetes.Interface, record v1alpha1.Cluster, fromSurvivors bool, out io.Writer) (destroyed []v1alpha1.Member, rebound int, _ error) {
	for _, m := range topology.Filter(record.Members, topology.HasRole) {
		claim, err := client.CoreV1().PersistentVolumeClaims(record.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
		switch {
		case err == nil && holdsVolume(claim, m.Volume):
			continue
		case err == nil && !fromSurvivors:
			return nil, 0, fmt.Errorf("claim %s exists but does not hold volume %s; delete that claim, then run this again", m.Name, m.Volume)
		case err == nil:
			destroyed = append(destroyed, m)
			continue
		case !apierrors.IsNotFound(err):
			return nil, 0, kube.Explain(err, corev1.Resource("persistentvolumeclaims"))
		}
		err = rebind(ctx, client, record, m)
		switch {
		case errors.Is(err, errVolumeGone):
			destroyed = append(destroyed, m)
		case err != nil:
			return nil, 0, fmt.Errorf("bind volume %s to claim %s: %w", m.Volume, m.Name, err)
		default:
			rebound++
			_, _ = fmt.Fprintf(out, "volume %s is bound to claim %s again\n", m.Volume, m.Name)
		}
	}
	return destroyed, rebound, nil
}

func holdsVolume(claim *corev1.PersistentVolumeClaim, volume string) bool {
	return claim.Spec.VolumeName == volume && claim.Status.Phase != corev1.ClaimLost && claim.DeletionTimestamp == nil
}

var errVolumeGone = errors.New("the volume no longer exists")

// rebind reserves the volume for the claim's name before it makes the claim, so that no other claim can take it.
func rebind(ctx context.Context, client kubernetes.Interface, record v1alpha1.Cluster, m v1alpha1.Member) error {
	volume, err := client.CoreV1().PersistentVolumes().Get(ctx, m.Volume, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errVolumeGone
	}
	if err != nil {
		return err
	}
	if holder := volume.Spec.ClaimRef; holder != nil && (holder.Namespace != record.Namespace || holder.Name != m.Name) {
		return fmt.Errorf("it now belongs to claim %s/%s", holder.Namespace, holder.Name)
	}
	volume.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: record.Namespace, Name: m.Name}
	if _, err := client.CoreV1().PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{}); err != nil {
		return err
	}
	claim := newClaim(record, m, growth.Bytes(volume.Spec.Capacity[corev1.ResourceStorage]))
	claim.Spec.VolumeName = volume.Name
	_, err = client.CoreV1().PersistentVolumeClaims(record.Namespace).Create(ctx, claim, metav1.CreateOptions{})
	return err
}

// Reset has the daemon give up a lost store and start an empty one. It deletes no volume.
func Reset(ctx context.Context, config *rest.Config) error {
	module, record, err := readRecord(ctx, config)
	if err != nil {
		return err
	}
	if !isStoreLost(module) {
		return errors.New("the store is not lost, so it is not reset; see `kubectl get module/system-s3`")
	}
	return acceptLoss(ctx, config, record, v1alpha1.AnnotationReset)
}

// isStoreLost reports whether the store stands still until an operator acts.
func isStoreLost(module *v1alpha1.Module) bool {
	reason := storageReason(module)
	return reason == v1alpha1.ReasonStoreLost || reason == v1alpha1.ReasonMetadataDamaged
}

func storageReason(module *v1alpha1.Module) string {
	if storage := meta.FindStatusCondition(module.Status.Conditions, v1alpha1.ConditionStorageReady); storage != nil {
		return storage.Reason
	}
	return ""
}

// withDamagedMetadata returns the members that hold data, and whose database the Module reports as damaged.
func withDamagedMetadata(module *v1alpha1.Module, record v1alpha1.Cluster) []v1alpha1.Member {
	return topology.Filter(record.Members, func(m v1alpha1.Member) bool {
		isDamaged := func(entry v1alpha1.MemberIntegrity) bool { return entry.Name == m.Name && entry.MetadataDamage != "" }
		return topology.HasRole(m) && slices.ContainsFunc(module.Status.Integrity, isDamaged)
	})
}

// readRecord is for a command, which takes the store's namespace from the record.
func readRecord(ctx context.Context, config *rest.Config) (*v1alpha1.Module, v1alpha1.Cluster, error) {
	module, err := GetModule(ctx, config)
	if err != nil {
		return nil, v1alpha1.Cluster{}, err
	}
	stored := module.Status.Cluster
	record, err := topology.OpenRecord(stored, stored.Namespace)
	return module, record, err
}

// GetModule reads the store's Module, for a command.
func GetModule(ctx context.Context, config *rest.Config) (*v1alpha1.Module, error) {
	modules, err := kube.NewClient[*v1alpha1.Module](config, v1alpha1.Modules)
	if err != nil {
		return nil, err
	}
	module, err := modules.In("").Get(ctx, v1alpha1.StoreName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && !kube.IsUnknownResource(err) {
		return nil, errors.New("there is no module/system-s3; the daemon makes it once its bucket part runs")
	}
	return module, kube.Explain(err, v1alpha1.Modules.GroupResource())
}

// Annotate sets one annotation of the store's Module, or removes it if value is nil.
func Annotate(ctx context.Context, config *rest.Config, name string, value *string) error {
	modules, err := kube.NewClient[*v1alpha1.Module](config, v1alpha1.Modules)
	if err != nil {
		return err
	}
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{name: value}
	_, err = modules.In("").Patch(ctx, v1alpha1.StoreName, types.MergePatchType, patch.encode(), metav1.PatchOptions{})
	return kube.Explain(err, v1alpha1.Modules.GroupResource())
}

// acceptLoss names the revision that the operator saw, so that the annotation cannot apply to a later loss.
func acceptLoss(ctx context.Context, config *rest.Config, record v1alpha1.Cluster, annotation string) error {
	return Annotate(ctx, config, annotation, new(strconv.FormatInt(record.Revision, 10)))
}
