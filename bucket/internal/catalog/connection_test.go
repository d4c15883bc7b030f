package catalog

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

func TestWhichConfigMapMayBeOverwritten(t *testing.T) {
	label := map[string]string{ConnectionLabel: "true"}
	owner := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Name: name, UID: "from before a restore", Controller: new(true)}}
	}
	for name, test := range map[string]struct {
		meta metav1.ObjectMeta
		want bool
	}{
		"a user's own may not":                         {metav1.ObjectMeta{}, false},
		"ours may, with another UID and no label":      {metav1.ObjectMeta{OwnerReferences: owner(Kind, "logs")}, true},
		"ours may, with the label and no owner":        {metav1.ObjectMeta{Labels: label}, true},
		"another kind's may not, even with the label":  {metav1.ObjectMeta{Labels: label, OwnerReferences: owner("Deployment", "logs")}, false},
		"another SystemBucket's may not, even with it": {metav1.ObjectMeta{Labels: label, OwnerReferences: owner(Kind, "media")}, false},
	} {
		require.Equal(t, test.want, OwnsConfigMap(logs(), &corev1.ConfigMap{ObjectMeta: test.meta}), name)
	}
}

func TestWhenTheConfigMapIsPublished(t *testing.T) {
	storeDown := Observation{Endpoint: "https://s3", Ready: StoreNotReady(Allocation{}, "NoQuorum")}
	for name, test := range map[string]struct {
		bucket   *v1alpha1.SystemBucket
		observed Observation
		want     bool
	}{
		"once the bucket is made":          {logs(), healthy(), true},
		"not before that":                  {logs(), storeDown, false},
		"still while the store is down":    {logs(ready), storeDown, true},
		"not while there is no URL to say": {logs(ready), Observation{Ready: provisioned()}, false},
	} {
		require.Equal(t, test.want, ShouldPublish(test.bucket, test.observed), name)
	}
}

func TestWhatAFailureToPublishMeans(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "logs-s3-connection", errors.New("exceeded quota"))
	invalid := apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("ConfigMap").GroupKind(), "logs-s3-connection", nil)
	for name, test := range map[string]struct {
		bucket   *v1alpha1.SystemBucket
		err      error
		want     string
		terminal bool
	}{
		"no error means published":                       {logs(), nil, "True/Published", false},
		"someone else's ConfigMap needs a person":        {logs(ready), ErrConfigMapTaken, "False/ConfigMapTaken", true},
		"so does a resource quota":                       {logs(ready), forbidden, "False/ConfigMapRefused: .*exceeded quota", true},
		"so does a ConfigMap that is invalid":            {logs(), invalid, "False/ConfigMapRefused", true},
		"an outage leaves a ready bucket ready":          {logs(ready), errors.New("timeout"), "True/Published", false},
		"an outage leaves a new bucket without an error": {logs(), errors.New("timeout"), "False/WaitingForStore", false},
	} {
		condition, terminal := ConnectionCondition(test.bucket, test.err)
		require.Regexp(t, "^"+test.want, summary(condition), name)
		require.Equal(t, test.terminal, terminal, name)
	}
}
