package bucket

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

const (
	// maxRotationWait keeps a timer of years from missing its date over a change of the clock.
	maxRotationWait = time.Hour
	// slowRetirement is longer than kubelets take to bring a certificate to the store's pods.
	slowRetirement = 5 * time.Minute
)

// rotator takes the CA through a rotation. It gathers and acts; pki.Rotation decides.
type rotator struct {
	rt          *daemon.Runtime
	secrets     *kube.Cache[*corev1.Secret]
	connections *kube.Cache[*corev1.ConfigMap]
	copies      *kube.Cache[*corev1.ConfigMap]
	gateways    *store.GatewayPods
}

func startRotator(ctx context.Context, rt *daemon.Runtime, options store.Options, keys *pki.Keeper, connections *kube.Cache[*corev1.ConfigMap]) (err error) {
	core := corev1.SchemeGroupVersion.WithResource
	r := &rotator{rt: rt, connections: connections}
	if r.secrets, err = daemon.Watch[*corev1.Secret](ctx, rt, core("secrets"), kube.Scope{Namespace: rt.Namespace, Fields: "metadata.name=" + pki.CASecretName}); err != nil {
		return err
	}
	if r.copies, err = daemon.Watch[*corev1.ConfigMap](ctx, rt, core("configmaps"), kube.Scope{Labels: catalog.CopyLabel}); err != nil {
		return err
	}
	if r.gateways, err = store.WatchGatewayPods(ctx, rt, options, keys, func() {}); err != nil {
		return err
	}
	loop.On(rt.Loop("ca-rotation", 1, r.reconcile), r.secrets, loop.Self)
	return nil
}

func (r *rotator) reconcile(ctx context.Context, key loop.Key) error {
	secret, exists := r.secrets.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	rotation, err := pki.OpenRotation(secret)
	if errors.Is(err, pki.ErrSuppliedCA) && !metav1.HasAnnotation(secret.ObjectMeta, pki.RotateAnnotation) {
		return nil
	}
	if err != nil {
		return r.stall(secret, err)
	}
	if rotation.BadRequest != nil {
		r.report(secret, corev1.EventTypeWarning, "CANotRotated", rotation.BadRequest.Error())
	}
	advanced, wait, err := rotation.Advance(r.observe(ctx, secret, rotation), r.rt.Clock.Now())
	if err != nil {
		return r.stall(secret, err)
	}
	if advanced == nil {
		return loop.Wait(min(wait, maxRotationWait))
	}
	_, err = r.rt.Kube.CoreV1().Secrets(key.Namespace).Update(ctx, advanced, metav1.UpdateOptions{})
	switch {
	case apierrors.IsConflict(err):
		return nil // The newer Secret starts a reconcile of its own.
	case apierrors.IsInvalid(err) || apierrors.IsForbidden(err):
		return r.stall(secret, err)
	case err != nil:
		return err
	}
	if rotation, err = pki.OpenRotation(advanced); err != nil {
		return err
	}
	r.rt.Log.Info("Rotating the CA: " + rotation.Describe())
	r.report(secret, corev1.EventTypeNormal, "CARotation", rotation.Describe())
	return nil
}

// observe looks only at what the present phase waits for.
func (r *rotator) observe(ctx context.Context, secret *corev1.Secret, rotation *pki.Rotation) (spread pki.Spread) {
	switch rotation.Phase {
	case pki.PhasePublishing:
		bundle := string(rotation.CA().PEM())
		isStale := func(configMap *corev1.ConfigMap) bool {
			held, filled := configMap.Data[v1alpha1.KeyCACert]
			return filled && held != bundle
		}
		spread.Published = !slices.ContainsFunc(slices.Concat(r.connections.List(), r.copies.List()), isStale)
	case pki.PhaseRetiring:
		err := r.gateways.CheckServedBy(ctx, rotation.CA())
		if err != nil && r.rt.Clock.Since(rotation.Since) > slowRetirement {
			r.report(secret, corev1.EventTypeWarning, "CANotRetired", "The old CA stays in the bundle: "+err.Error())
		}
		spread.Served = err == nil
	}
	return spread
}

func (r *rotator) stall(secret *corev1.Secret, err error) error {
	r.report(secret, corev1.EventTypeWarning, "CANotRotated", err.Error())
	return loop.Stall(err)
}

func (r *rotator) report(secret *corev1.Secret, kind, reason, message string) {
	subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name, UID: secret.UID}
	r.rt.Events.Event(subject, kind, reason, message)
}
