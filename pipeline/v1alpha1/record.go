package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Record is the pipeline's memory of one object. It is written before the object and removed after it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=platformd
// +kubebuilder:selectablefield:JSONPath=`.spec.run`
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=`.spec.run`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Kept until",type=string,priority=1,JSONPath=`.spec.keptUntil`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Record struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is all that healing and teardown need to know.
	Spec RecordSpec `json:"spec"`
	// Status is how far the object has come.
	// +optional
	Status RecordStatus `json:"status,omitzero"`
}

// RecordSpec is written by the process that drives the Run.
//
// +kubebuilder:validation:XValidation:rule="has(self.kubeconfigSecret) == has(oldSelf.kubeconfigSecret)",message="the connection cannot be changed"
type RecordSpec struct {
	// Run is the name of the Run in this namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the run cannot be changed"
	Run string `json:"run"`
	// ID is the resource's id within the Run.
	// +kubebuilder:validation:MinLength=1
	ID string `json:"id"`
	// ServiceAccountName is the account as which the daemon acts. A Run ignores Records of any other account.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the account cannot be changed"
	ServiceAccountName string `json:"serviceAccountName"`
	// KubeconfigSecret names the Secret that leads to the object's cluster. Without it the object is in this cluster.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the connection cannot be changed"
	// +optional
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// Mark is a random word that the object carries too. Unlike a UID, it survives a restore from backup.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	Mark string `json:"mark"`
	// Target identifies the object.
	Target Target `json:"target"`
	// Manifest is what is applied. It never holds a Secret's values.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Manifest *runtime.RawExtension `json:"manifest,omitempty"`
	// Source is a digest of the declaration from which the manifest came.
	// +optional
	Source string `json:"source,omitempty"`
	// Launched is set before a Job with a TTL is applied, to the revision and this Record's UID. Such a Job vanishes when
	// it is done, and must not be taken for one that never ran.
	// +optional
	Launched string `json:"launched,omitempty"`

	// DependsOn lists the ids that are removed after this one.
	// +listType=atomic
	// +optional
	DependsOn []string `json:"dependsOn,omitempty"`
	// Parent is the id of the owner. Without one, the Run owns the resource.
	// +optional
	Parent string `json:"parent,omitempty"`
	// Children lists the ids that this resource took over from the Run.
	// +listType=atomic
	// +optional
	Children []string `json:"children,omitempty"`
	// Flows are labelled edges for drawing.
	// +listType=atomic
	// +optional
	Flows []Flow `json:"flows,omitempty"`
	// Adopt allows the object to exist already.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// ReportOnly forbids making a deleted object again.
	// +optional
	ReportOnly bool `json:"reportOnly,omitempty"`
	// ReconcileEvery is the longest time between drift checks.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	ReconcileEvery *metav1.Duration `json:"reconcileEvery,omitempty"`
	// Keep is how long the resource outlives its declaration.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	Keep *metav1.Duration `json:"keep,omitempty"`
	// KeptUntil is set when keeping starts. Deleting the Record ends it early.
	// +optional
	KeptUntil *metav1.Time `json:"keptUntil,omitempty"`
}

// Target identifies an object within a cluster.
type Target struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// GroupVersionKind returns the target's type.
func (t Target) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

// String gives the target as in "ConfigMap team/settings".
func (t Target) String() string {
	if t.Namespace == "" {
		return t.Kind + " " + t.Name
	}
	return t.Kind + " " + t.Namespace + "/" + t.Name
}

// RecordPhase is a resource's state in one word.
type RecordPhase string

// The phases of a resource.
const (
	// RecordPending waits for another resource. It is never stored: such a resource has no Record yet.
	RecordPending RecordPhase = "Pending"
	// RecordConverging is being applied and awaited, against a deadline.
	RecordConverging RecordPhase = "Converging"
	// RecordReady is ready and watched for drift.
	RecordReady RecordPhase = "Ready"
	// RecordDegraded was ready and is not now. It has no deadline.
	RecordDegraded RecordPhase = "Degraded"
	// RecordFailing has failed, and waits for its half-made object to go.
	RecordFailing RecordPhase = "Failing"
	// RecordFailed is closed. Only an edit gives it a new try.
	RecordFailed RecordPhase = "Failed"
	// RecordRemoving waits for its object to go.
	RecordRemoving RecordPhase = "Removing"
)

// RecordStatus lets any process go on where another stopped.
type RecordStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is Converging, Ready, Degraded, Failing, Failed or Removing.
	// +optional
	Phase RecordPhase `json:"phase,omitempty"`
	// Revision is a digest of the declaration and manifest to which the phase applies.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Applied is a digest of the manifest that was last applied.
	// +optional
	Applied string `json:"applied,omitempty"`
	// Fields is a digest of the set of fields that the last apply owned. Whoever changes a field takes it out of that set.
	// +optional
	Fields string `json:"fields,omitempty"`
	// AppliedFields names the fields that the last apply set, after a version such as "v1:". An edit that drops one of
	// them removes it from the object, whoever has written it since.
	// +optional
	AppliedFields string `json:"appliedFields,omitempty"`

	// UID is the object's UID. An object with another one is neither changed nor deleted.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Untouched says that no object of this Record exists, so teardown needs no access to its cluster.
	// +optional
	Untouched bool `json:"untouched,omitempty"`
	// Adopted says that the object existed before the Record.
	// +optional
	Adopted bool `json:"adopted,omitempty"`
	// WasReady says that the object has been ready, so that a failure does not delete it.
	// +optional
	WasReady bool `json:"wasReady,omitempty"`
	// Finished says that the object is a Job that has completed and that its TTL removes.
	// +optional
	Finished bool `json:"finished,omitempty"`
	// RunningAt is a resourceVersion at which such a Job existed. A watch from there shows how it ended.
	// +optional
	RunningAt string `json:"runningAt,omitempty"`
	// Orphaned says that the object could not be removed and was left behind.
	// +optional
	Orphaned bool `json:"orphaned,omitempty"`
	// Deadline is when the current phase gives up.
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// Failures counts the calls that have failed in a row.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// ObjectConditions are the object's conditions as last seen while it converged.
	// +optional
	ObjectConditions string `json:"objectConditions,omitempty"`
	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RecordList is a list of Records.
//
// +kubebuilder:object:root=true
type RecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Record `json:"items"`
}
