package records

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Set is the operation that replaces a whole field, whether or not it is there.
func Set[T any](path string, value T) Operation {
	return Operation{Op: "add", Path: path, Value: value}
}

// Patch sets whole fields, so it does not matter whether an earlier patch with a lost reply took effect. It spares an
// object that has taken the name since: see IsGone. With an error it returns the object that it was given.
func Patch[T kube.Object](ctx context.Context, client *kube.Client[T], object T, operations []Operation, subresource ...string) (T, error) {
	sameUID := Operation{Op: "test", Path: "/metadata/uid", Value: object.GetUID()}
	body, err := json.Marshal(append([]Operation{sameUID}, operations...))
	if err != nil {
		return object, err
	}
	stored, err := client.In(object.GetNamespace()).Patch(ctx, object.GetName(), types.JSONPatchType, body, metav1.PatchOptions{}, subresource...)
	if err != nil {
		return object, err
	}
	stored.SetManagedFields(nil)
	return stored, nil
}

// IsGone reports whether a request found no object, or a Patch found one with another UID.
func IsGone(err error) bool { return apierrors.IsNotFound(err) || isFailedTest(err) }

// isFailedTest recognises a patch whose test of the UID failed. Unlike a refusal of its content, that names no field.
func isFailedTest(err error) bool {
	reply, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) {
		return false
	}
	details := reply.ErrStatus.Details
	return details == nil || len(details.Causes) == 0
}

// Discard deletes a Run or Record whose work is done. The finalizer goes last, so that a process which is killed in
// between leaves an object that the daemon still looks at.
func Discard[T kube.Object](ctx context.Context, client *kube.Client[T], object T) error {
	inNamespace := client.In(object.GetNamespace())
	if object.GetDeletionTimestamp() == nil {
		err := inNamespace.Delete(ctx, object.GetName(), *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := inNamespace.Get(ctx, object.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case stored.GetUID() != object.GetUID():
			return nil
		}
		_, err = client.SetFinalizer(ctx, stored, v1alpha1.Finalizer, false)
		return err
	})
}
