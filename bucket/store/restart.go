package store

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// snapshotTimeout allows for a metadata database of many gigabytes.
const snapshotTimeout = 4 * time.Minute

// restarter gives pods a new configuration or root secret. A restart takes two reconciles: one updates the template,
// and a later one deletes the pod.
type restarter struct {
	api       *kubeAPI
	clients   *clientPool
	templates podTemplates
	events    eventLogger
}

// restart moves the members that are due one step on, unless the root secret has changed, which comes first.
func (r *restarter) restart(ctx context.Context, module *v1alpha1.Module, seen *observation, due []v1alpha1.Member) error {
	if rotating, err := r.rotateRoot(ctx, module, seen); rotating {
		return err
	}
	var errs []error
	for _, m := range due {
		errs = append(errs, r.reconfigure(ctx, module, seen, m))
	}
	return errors.Join(errs...)
}

func (r *restarter) reconfigure(ctx context.Context, module *v1alpha1.Module, seen *observation, m v1alpha1.Member) error {
	set := seen.statefulSets[m.Name]
	if set == nil {
		return nil
	}
	desired := r.templates.desired(seen.Record, m, set)
	if set.Spec.Template.Annotations[annotationConfig] != desired.Annotations[annotationConfig] {
		return r.updateTemplate(ctx, module, seen, m, desired)
	}
	pod := seen.pods[m.Name]
	if !isLive(pod) || !isTemplateInEffect(set) {
		return nil
	}
	if err := r.api.deletePod(ctx, pod); err != nil {
		return err
	}
	if seen.Observed.IsOutdated(m) {
		r.events.normalf(module, "Restarted", "Restarted %s with its new configuration.", m.Name)
	} else {
		r.events.normalf(module, "Restarted", "Restarted %s, so that its filesystem grows.", m.Name)
	}
	return nil
}

func (r *restarter) updateTemplate(ctx context.Context, module *v1alpha1.Module, seen *observation, m v1alpha1.Member, desired corev1.PodTemplateSpec) error {
	set := seen.statefulSets[m.Name].DeepCopy()
	canSnapshot := topology.HasRole(m) && seen.Observed.Of(m).Node != nil
	if canSnapshot && mayRewriteMetadata(set.Spec.Template, desired) {
		if err := r.snapshot(ctx, m); err != nil {
			return wrapf(err, "snapshot the metadata of %s before Garage changes", m.Name)
		}
		r.events.normalf(module, "SnapshotTaken", "Took a snapshot of the metadata of %s before Garage changes.", m.Name)
	}
	set.Spec.Template = desired
	_, err := r.api.updateStatefulSet(ctx, set)
	return err
}

func (r *restarter) snapshot(ctx context.Context, m v1alpha1.Member) error {
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	return r.clients.of(m).SnapshotAndWait(ctx)
}

// rotateRoot restarts all pods together after the root secret has changed: nodes with different secrets cannot
// talk, so one at a time would only lengthen the stop. Other changed settings wait, because they need a snapshot, which
// cannot be taken with the wrong secret.
func (r *restarter) rotateRoot(ctx context.Context, module *v1alpha1.Module, seen *observation) (rotating bool, _ error) {
	root := r.templates.rootFingerprint()
	var errs []error
	for _, m := range topology.Filter(seen.Record.Members, topology.ShouldRun) {
		set := seen.statefulSets[m.Name]
		pod := seen.pods[m.Name]
		switch {
		case set == nil:
			continue
		case set.Spec.Template.Annotations[annotationRoot] != root:
			rotating = true
			set = set.DeepCopy()
			metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, annotationRoot, root)
			_, err := r.api.updateStatefulSet(ctx, set)
			errs = append(errs, err)
		case isLive(pod) && pod.Annotations[annotationRoot] != root:
			rotating = true
			if isTemplateInEffect(set) {
				errs = append(errs, r.restartForNewRoot(ctx, module, m, pod))
			}
		}
	}
	return rotating, errors.Join(errs...)
}

func (r *restarter) restartForNewRoot(ctx context.Context, module *v1alpha1.Module, m v1alpha1.Member, pod *corev1.Pod) error {
	if err := r.api.deletePod(ctx, pod); err != nil {
		return err
	}
	r.events.warningf(module, "RootSecretChanged",
		"Restarted %s because the root secret was lost or replaced. Live keys are void; no object is lost.", m.Name)
	return nil
}

// isOutdated takes a nil StatefulSet or pod for an up-to-date one.
func isOutdated(set *appsv1.StatefulSet, pod *corev1.Pod, desired corev1.PodTemplateSpec) bool {
	config := desired.Annotations[annotationConfig]
	setOutdated := set != nil && set.Spec.Template.Annotations[annotationConfig] != config
	podOutdated := pod != nil && pod.Annotations[annotationConfig] != config
	return setOutdated || podOutdated
}

// mayRewriteMetadata reports whether Garage gets another image or a higher replication factor. A lower one needs no snapshot,
// which would lengthen the pause of writes: two whole volumes are kept.
func mayRewriteMetadata(present, desired corev1.PodTemplateSpec) bool {
	return present.Spec.Containers[0].Image != desired.Spec.Containers[0].Image ||
		present.Annotations[annotationFactor] < desired.Annotations[annotationFactor]
}

// isTemplateInEffect reports whether the StatefulSet's controller has seen the template. A pod that is deleted before
// then would come back with the old one.
func isTemplateInEffect(set *appsv1.StatefulSet) bool {
	return set.Status.ObservedGeneration >= set.Generation
}

func isLive(pod *corev1.Pod) bool { return pod != nil && pod.DeletionTimestamp == nil }
