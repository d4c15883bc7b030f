package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// annotationRecord holds a copy of the Module's record on each claim and volume. The Module can be deleted, or
// restored from a backup without its status, and the store must not be taken for a new one then.
const annotationRecord = "platformd.dev/store-record"

// recordStore reads and writes the record as it is stored. topology.OpenRecord deals with its versions.
type recordStore struct {
	config    *rest.Config
	namespace string
	modules   *kube.Client[*v1alpha1.Module]
	api       *kubeAPI
	events    eventLogger
}

// loadModule returns the Module with its record, and creates either if it is missing. It reads from the API server, not
// the cache: a step must never be decided on an older record.
func (r *recordStore) loadModule(ctx context.Context) (*v1alpha1.Module, error) {
	modules := r.modules.In("")
	module, err := modules.Get(ctx, v1alpha1.StoreName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		module = &v1alpha1.Module{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StoreName, Labels: storeLabels()}}
		module, err = modules.Create(ctx, module, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("get or create module %s: %w", v1alpha1.StoreName, err)
	}
	if hasRecord := module.Status.Cluster.Format != 0; hasRecord {
		return module, nil
	}
	copies, err := r.findCopies(ctx)
	if err != nil {
		return nil, err
	}
	module.Status.Cluster = topology.NewestRecord(copies, r.namespace)
	module, err = modules.UpdateStatus(ctx, module, metav1.UpdateOptions{})
	if err != nil {
		return nil, fmt.Errorf("start the record on module %s: %w", v1alpha1.StoreName, err)
	}
	return module, nil
}

// findCopies returns the records that an earlier store left on its claims and volumes.
func (r *recordStore) findCopies(ctx context.Context) ([]v1alpha1.Cluster, error) {
	labelled := metav1.ListOptions{LabelSelector: storeSelector}
	claims, err := r.api.claims.List(ctx, labelled)
	if err != nil {
		return nil, fmt.Errorf("look for the claims of an earlier store: %w", err)
	}
	volumes, err := r.api.volumes.List(ctx, labelled)
	if err != nil {
		return nil, fmt.Errorf("look for the volumes of an earlier store: %w", err)
	}
	var objects []metav1.ObjectMeta
	for _, claim := range claims.Items {
		objects = append(objects, claim.ObjectMeta)
	}
	for _, volume := range volumes.Items {
		objects = append(objects, volume.ObjectMeta)
	}
	var copies []v1alpha1.Cluster
	for _, object := range objects {
		text, ok := object.Annotations[annotationRecord]
		if !ok {
			continue
		}
		var record v1alpha1.Cluster
		if err := json.Unmarshal([]byte(text), &record); err != nil {
			return nil, fmt.Errorf("the annotation %s of %s is damaged; mend or remove it: %w", annotationRecord, object.Name, err)
		}
		copies = append(copies, record)
	}
	return copies, nil
}

// save is the only step of a change that cannot be repeated. The write carries the Module's resourceVersion,
// so of two leaders only one takes it.
func (r *recordStore) save(ctx context.Context, module *v1alpha1.Module, next v1alpha1.Cluster) (*v1alpha1.Module, error) {
	last := module.Status.Cluster
	module = module.DeepCopy()
	module.Status.Cluster = next
	module.Status.Cluster.Revision = last.Revision + 1
	module, err := r.modules.In("").UpdateStatus(ctx, module, metav1.UpdateOptions{})
	if err != nil {
		return nil, fmt.Errorf("store the record on module %s: %w", v1alpha1.StoreName, err)
	}
	for _, m := range topology.PhaseChanges(last, next) {
		r.events.normalf(module, "Member"+string(m.Phase), "Member %s of slot %d is %s.", m.Name, m.Slot, m.Phase)
	}
	for _, m := range topology.NewlyReleased(last, next) {
		r.events.normalf(module, "VolumeReleased",
			"The store no longer uses volume %s of %s. It is not deleted; delete it when you no longer want it.", m.Volume, m.Name)
	}
	return module, nil
}

func (r *recordStore) clearAcceptedLoss(ctx context.Context) error {
	return errors.Join(
		Annotate(ctx, r.config, v1alpha1.AnnotationReset, nil),
		Annotate(ctx, r.config, v1alpha1.AnnotationRebuild, nil),
	)
}

func (r *recordStore) clearRequests(ctx context.Context, members []string) error {
	var errs []error
	for _, member := range members {
		errs = append(errs, Annotate(ctx, r.config, v1alpha1.ReplacePrefix+member, nil))
	}
	return errors.Join(errs...)
}

func encodeRecord(record v1alpha1.Cluster) string {
	text, _ := json.Marshal(record) // Strings and integers always encode.
	return string(text)
}
