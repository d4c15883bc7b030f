package store

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// snapshotTimeout allows for a metadata database of many gigabytes.
const snapshotTimeout = 4 * time.Minute

func isOutdated(seen *parts, wanted corev1.PodTemplateSpec) bool {
	config := wanted.Annotations[annotationConfig]
	return seen.set != nil && seen.set.Spec.Template.Annotations[annotationConfig] != config ||
		seen.pod != nil && seen.pod.Annotations[annotationConfig] != config
}

// dueForRestart returns the outdated members that may take their new configuration now.
func dueForRestart(c v1alpha1.Cluster, w *world, settle time.Duration) []v1alpha1.Member {
	outdated := filter(c.Members, func(m v1alpha1.Member) bool { return runs(m) && w.of(m).outdated })
	// These serve nobody, or hold everything up. One that cannot run may need just this change to run again.
	free := filter(outdated, func(m v1alpha1.Member) bool {
		pod := w.of(m).pod
		return isJoining(m) || pod == nil || pod.Status.Phase == corev1.PodPending || podFault(pod) != "" || factorOf(pod) != factorFor(c, m)
	})
	if len(free) > 0 || len(outdated) == 0 {
		return free
	}
	if !w.atRest(c) || slices.ContainsFunc(c.Members, func(m v1alpha1.Member) bool { return w.readyFor(m) < settle }) {
		return nil
	}
	return outdated[:1]
}

func (s *Store) restart(ctx context.Context, module *v1alpha1.Module, w *world) error {
	c := module.Status.Cluster
	if rotating, err := s.rotateRoot(ctx, module, w); rotating {
		return err
	}
	var errs []error
	for _, m := range dueForRestart(c, w, s.options.settle) {
		errs = append(errs, s.reconfigure(ctx, module, m, w.of(m)))
	}
	return errors.Join(errs...)
}

// reconfigure takes one of two steps: it updates the template, or, once the StatefulSet's controller has seen that,
// deletes the pod.
func (s *Store) reconfigure(ctx context.Context, module *v1alpha1.Module, m v1alpha1.Member, seen *parts) error {
	if seen.set == nil {
		return nil
	}
	wanted, present := s.template(module.Status.Cluster, m, seen.set), seen.set.Spec.Template
	if present.Annotations[annotationConfig] == wanted.Annotations[annotationConfig] {
		if seen.pod == nil || seen.pod.DeletionTimestamp != nil || seen.set.Status.ObservedGeneration < seen.set.Generation {
			return nil
		}
		if err := s.deletePod(ctx, seen.pod); err != nil {
			return err
		}
		s.announce(module, corev1.EventTypeNormal, "Restarted", "Restarted %s with its new configuration.", m.Name)
		return nil
	}

	risky := present.Spec.Containers[0].Image != wanted.Spec.Containers[0].Image || present.Annotations[annotationFactor] != wanted.Annotations[annotationFactor]
	if risky && hasRole(m) && seen.node != nil {
		if err := snapshot(ctx, seen.node); err != nil {
			return explain(err, "snapshot the metadata of %s before Garage changes", m.Name)
		}
		s.announce(module, corev1.EventTypeNormal, "SnapshotTaken", "Took a snapshot of the metadata of %s before Garage changes.", m.Name)
	}
	set := seen.set.DeepCopy()
	set.Spec.Template = wanted
	_, err := s.sets().Update(ctx, set, metav1.UpdateOptions{})
	return explain(err, "update StatefulSet %s", m.Name)
}

func snapshot(ctx context.Context, n *node) error {
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	return n.client.SnapshotAndWait(ctx)
}

// rotateRoot restarts all pods together after the root secret has changed: nodes with different secrets cannot
// talk, so one at a time would only lengthen the stop. It changes nothing else, as no snapshot can be taken.
func (s *Store) rotateRoot(ctx context.Context, module *v1alpha1.Module, w *world) (rotating bool, err error) {
	root := s.keys.Root().Fingerprint()
	var errs []error
	for _, m := range filter(module.Status.Cluster.Members, runs) {
		switch seen := w.of(m); {
		case seen.set == nil:
		case seen.set.Spec.Template.Annotations[annotationRoot] != root:
			rotating = true
			set := seen.set.DeepCopy()
			metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, annotationRoot, root)
			_, err := s.sets().Update(ctx, set, metav1.UpdateOptions{})
			errs = append(errs, explain(err, "update StatefulSet %s", m.Name))
		case seen.pod != nil && seen.pod.DeletionTimestamp == nil && seen.pod.Annotations[annotationRoot] != root:
			rotating = true
			if seen.set.Status.ObservedGeneration < seen.set.Generation {
				continue
			}
			if err := s.deletePod(ctx, seen.pod); err != nil {
				errs = append(errs, err)
				continue
			}
			s.announce(module, corev1.EventTypeWarning, "RootSecretChanged",
				"Restarted %s because the root secret was lost or replaced. Live keys are void; no object is lost.", m.Name)
		}
	}
	return rotating, errors.Join(errs...)
}
