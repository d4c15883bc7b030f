package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// Place is a target whose kind and namespace are resolved, with the client for it.
type Place struct {
	// Target has a namespace exactly if its kind does.
	Target v1alpha1.Target
	Client dynamic.ResourceInterface

	kind    Kind
	cluster *Cluster
}

// get returns nil for an object that is not there.
func (p Place) get(ctx context.Context) (*Object, error) {
	live, err := p.Client.Get(ctx, p.Target.Name, metav1.GetOptions{})
	if kube.IsUnknownResource(err) {
		p.cluster.invalidateKind(p.Target.GroupVersionKind())
		return nil, fmt.Errorf("%w %s any more", lifecycle.ErrUnknownKind, p.Target.Kind)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (p Place) apply(ctx context.Context, object *Object, manager string, dryRun bool) (*Object, error) {
	return p.Client.Apply(ctx, p.Target.Name, object, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRunIf(dryRun)})
}

func dryRunIf(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// delete has a workload stay until its pods are gone, so that what they use is not removed under them.
func (p Place) delete(ctx context.Context, uid types.UID) error {
	cascade := metav1.DeletePropagationBackground
	if group := p.kind.Resource.Group; group == "apps" || group == "batch" {
		cascade = metav1.DeletePropagationForeground
	}
	err := p.Client.Delete(ctx, p.Target.Name, metav1.DeleteOptions{PropagationPolicy: &cascade, Preconditions: &metav1.Preconditions{UID: &uid}})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// release takes the Run's label and the owner annotation off an object and leaves the rest.
func (p Place) release(ctx context.Context, uid types.UID) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:null},"annotations":{%q:null}}}`, uid, v1alpha1.RunLabel, v1alpha1.OwnerAnnotation)
	_, err := p.Client.Patch(ctx, p.Target.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
