package readiness

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPendingClaimIsReadyOnlyOnEvidence(t *testing.T) {
	forbidden := apierrors.NewForbidden(storagev1.Resource("storageclasses"), "fast", errors.New("no"))
	event := func(second int64, reason string) corev1.Event {
		return corev1.Event{Reason: reason, Message: "as the event says", LastTimestamp: metav1.Unix(second, 0)}
	}
	for name, test := range map[string]struct {
		claim PendingClaim
		want  string
	}{
		"its class waits for a consumer": {PendingClaim{Mode: storagev1.VolumeBindingWaitForFirstConsumer}, "^$"},
		"its class binds at once":        {PendingClaim{Mode: storagev1.VolumeBindingImmediate}, "not bound yet"},
		"its class does not exist":       {PendingClaim{ClassErr: apierrors.NewNotFound(storagev1.Resource("storageclasses"), "fast")}, "does not exist"},
		"the server does not answer":     {PendingClaim{ClassErr: errors.New("timeout")}, "cannot be read: timeout"},
		"nothing may be read":            {PendingClaim{ClassErr: forbidden}, "get storageclasses or list events"},
		"a consumer has a node":          {PendingClaim{ClassErr: forbidden, HasNode: true}, "^$"},
		"an event says that it waits":    {PendingClaim{ClassErr: forbidden, Events: []corev1.Event{event(1, waitForFirstConsumer), event(2, "Other")}}, "^$"},
		"its class has gone since": {
			PendingClaim{ClassErr: forbidden, Events: []corev1.Event{event(2, provisioningFailed), event(1, waitForFirstConsumer)}}, "as the event says",
		},
	} {
		t.Run(name, func(t *testing.T) { require.Regexp(t, test.want, test.claim.missing()) })
	}
}
