// Package records reads and writes Records and their Events, in the cluster that holds the Run. Runs are patched and
// deleted in the same way, so those two functions take either kind.
package records

import (
	"context"
	cryptorand "crypto/rand"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// Store has the Records of one namespace. Those that it creates or patches come without managedFields, to save memory.
type Store struct {
	client    *kube.Client[*v1alpha1.Record]
	namespace string
}

// NewStore makes no request.
func NewStore(client *kube.Client[*v1alpha1.Record], namespace string) Store {
	return Store{client: client, namespace: namespace}
}

// List returns a Run's Records. It selects on the spec, since anyone who may edit a Record can change its labels.
func (s Store) List(ctx context.Context, run string) ([]*v1alpha1.Record, error) {
	found, err := s.client.List(ctx, s.namespace, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.run", run).String()})
	for _, record := range found {
		record.ManagedFields = nil
	}
	return found, kube.Explain(err, v1alpha1.Records.GroupResource())
}

// Get reads a Record from the API server.
func (s Store) Get(ctx context.Context, name string) (*v1alpha1.Record, error) {
	return s.client.In(s.namespace).Get(ctx, name, metav1.GetOptions{})
}

// Create stores a Record with the finalizer and a new random mark.
func (s Store) Create(ctx context.Context, name string, spec v1alpha1.RecordSpec, labels map[string]string) (*v1alpha1.Record, error) {
	spec.Mark = strings.ToLower(cryptorand.Text())
	record, err := s.client.In(s.namespace).Create(ctx, &v1alpha1.Record{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Finalizers: []string{v1alpha1.Finalizer}},
		Spec:       spec,
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	record.ManagedFields = nil
	return record, nil
}

// SetSpec replaces a Record's spec and labels.
func (s Store) SetSpec(ctx context.Context, record *v1alpha1.Record, spec v1alpha1.RecordSpec, labels map[string]string) (*v1alpha1.Record, error) {
	return Patch(ctx, s.client, record, []Operation{Set("/spec", spec), Set("/metadata/labels", labels)})
}

// SetLaunched replaces a Record's spec.launched.
func (s Store) SetLaunched(ctx context.Context, record *v1alpha1.Record, launched string) (*v1alpha1.Record, error) {
	return Patch(ctx, s.client, record, []Operation{Set("/spec/launched", launched)})
}

// SetStatus replaces a Record's status.
func (s Store) SetStatus(ctx context.Context, record *v1alpha1.Record, status v1alpha1.RecordStatus) (*v1alpha1.Record, error) {
	return Patch(ctx, s.client, record, []Operation{Set("/status", status)}, "status")
}

// Delete deletes a Record and releases its finalizer.
func (s Store) Delete(ctx context.Context, record *v1alpha1.Record) error {
	return Discard(ctx, s.client, record)
}
