package catalog

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

const (
	// ConnectionLabel marks the connection ConfigMaps, so that only they are cached.
	ConnectionLabel = "platformd.dev/connection"
	// Kind is the kind in the owner reference of a connection ConfigMap.
	Kind = "SystemBucket"
)

// ErrConfigMapTaken means that someone else's ConfigMap has the name of a bucket's connection.
var ErrConfigMapTaken = errors.New("another ConfigMap has the name of the connection")

// OwnsConfigMap reports whether the ConfigMap that has the name of b's connection may be overwritten.
func OwnsConfigMap(b *v1alpha1.SystemBucket, configMap *corev1.ConfigMap) bool {
	if owner := metav1.GetControllerOf(configMap); owner != nil {
		// By name, not UID: the SystemBucket may have been restored from a backup.
		return owner.Kind == Kind && owner.Name == b.Name
	}
	_, labelled := configMap.Labels[ConnectionLabel]
	return labelled
}

// ShouldPublish reports whether b gets its ConfigMap. Once the bucket has existed the ConfigMap is kept up, so that pods
// can still start while the store is down.
func ShouldPublish(b *v1alpha1.SystemBucket, observed Observation) bool {
	hasBucket := observed.Ready.Status == metav1.ConditionTrue || b.Status.BucketID != ""
	return hasBucket && observed.Endpoint != ""
}

// NotPublished returns the condition ConnectionReady for when ShouldPublish says no.
func NotPublished() metav1.Condition {
	return status.False(v1alpha1.ConditionConnectionReady, v1alpha1.ReasonWaitingForBucket, "The ConfigMap is made once the bucket is.")
}

// ConnectionCondition returns the condition ConnectionReady after an attempt to write the ConfigMap. terminal is set for
// an error that a quick retry will not cure.
func ConnectionCondition(b *v1alpha1.SystemBucket, err error) (_ metav1.Condition, terminal bool) {
	const condition = v1alpha1.ConditionConnectionReady
	switch {
	case err == nil:
		return status.True(condition, v1alpha1.ReasonPublished, "ConfigMap "+b.ConnectionName()+" says how to connect."), false
	case errors.Is(err, ErrConfigMapTaken):
		return status.False(condition, v1alpha1.ReasonConfigMapTaken,
			"A ConfigMap "+b.ConnectionName()+" exists that is not this bucket's. It is left alone; rename or delete it."), true
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return status.False(condition, v1alpha1.ReasonConfigMapRefused, "The API server refused the ConfigMap: "+err.Error()), true
	}
	// A transient error keeps the last condition: it must not stop keys from being issued.
	if last := meta.FindStatusCondition(b.Status.Conditions, condition); last != nil {
		return *last, false
	}
	return status.False(condition, v1alpha1.ReasonWaitingForStore, "The ConfigMap is being made."), false
}
