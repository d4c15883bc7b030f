package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MaxResources is the most resources that one Run takes.
const MaxResources = 1000

// Run is a set of Kubernetes objects that are applied in order, healed and removed together.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=platformd
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.resources.ready`
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=`.status.resources.total`
// +kubebuilder:printcolumn:name="Blocker",type=string,JSONPath=`.status.blockers[0].id`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a Run's name is a label value: use at most 63 characters"
type Run struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what the Run holds, and as whom.
	Spec RunSpec `json:"spec"`
	// Status counts the resources and names the first few that block.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RunStatus `json:"status,omitzero"`
}

// RunSpec is written by a person, with resources, or by the Go library, with program.
//
// +kubebuilder:validation:XValidation:rule="has(self.program) == has(oldSelf.program)",message="a Run cannot change between YAML and a Go program; use another name"
// +kubebuilder:validation:XValidation:rule="!has(self.program) || !(has(self.resources) || has(self.ttl))",message="a program's Run takes neither resources nor ttl"
type RunSpec struct {
	// ServiceAccountName is the account, in the Run's namespace, as which the daemon reads and writes every object.
	// The Run's author must be that account or be allowed to impersonate it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the account cannot be changed; make a new Run"
	ServiceAccountName string `json:"serviceAccountName"`
	// Params are values that manifests read as ${params.NAME}. They are stored in the clear.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Params *runtime.RawExtension `json:"params,omitempty"`
	// Resources are the objects that the Run holds.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	// +optional
	Resources []Resource `json:"resources,omitempty"`
	// TTL is how long after its creation the Run removes its resources. The Run itself stays, as Expired.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	TTL *metav1.Duration `json:"ttl,omitempty"`
	// Program is set by the Go library on the Runs that it drives.
	// +optional
	Program *Program `json:"program,omitempty"`
}

// Program describes a Run that a Go program drives under a Lease.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.ended) || !oldSelf.ended || (has(self.ended) && self.ended)",message="a Run that has ended cannot start again"
type Program struct {
	// AbandonAfter is how long the daemon waits for a silent program before it tears the Run down. The default is 15m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	AbandonAfter *metav1.Duration `json:"abandonAfter,omitempty"`
	// Ended is set, for good, when teardown starts. It is in the spec so that a restore from backup keeps it.
	// +optional
	Ended bool `json:"ended,omitempty"`
}

// DriftPolicy says what is done about an object that no longer matches its manifest.
// +kubebuilder:validation:Enum=Missing;Fields;Report
type DriftPolicy string

// The drift policies.
const (
	// DriftMissing makes a deleted object again and leaves edits alone.
	DriftMissing DriftPolicy = "Missing"
	// DriftFields also restores the fields that the manifest sets.
	DriftFields DriftPolicy = "Fields"
	// DriftReport reports deletions and edits, and repairs neither.
	DriftReport DriftPolicy = "Report"
)

// Resource declares one object.
type Resource struct {
	// Name is the object's metadata.name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// ID is how other resources refer to this one. It defaults to the name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ID string `json:"id,omitempty"`
	// Manifest is the object. Its strings may hold ${params...}, ${resources...} and, in a Secret's data, ${secrets...}.
	// +kubebuilder:pruning:PreserveUnknownFields
	Manifest runtime.RawExtension `json:"manifest"`
	// ReadyWhen is CEL over live that replaces the default readiness check. A missing field means not yet.
	// +optional
	ReadyWhen string `json:"readyWhen,omitempty"`
	// FailedWhen is CEL over live. If it is true while the resource converges, the resource fails and is not retried.
	// +optional
	FailedWhen string `json:"failedWhen,omitempty"`
	// DriftedWhen is CEL over desired and live that says whether the object has drifted.
	// +optional
	DriftedWhen string `json:"driftedWhen,omitempty"`
	// Validate is CEL over desired. Unless it is true, nothing is written.
	// +optional
	Validate string `json:"validate,omitempty"`
	// Timeout limits converging. The default is 20m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// PollInterval is the longest time between checks while the resource is not ready. The default is 5s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`
	// ReconcileEvery is the longest time between checks of readiness and drift once it is ready. The default is 30s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	ReconcileEvery *metav1.Duration `json:"reconcileEvery,omitempty"`
	// DependsOn lists the ids that must be ready first and that are removed later. References add to it.
	// +listType=atomic
	// +optional
	DependsOn []string `json:"dependsOn,omitempty"`
	// Parent is the id of the resource that owns this one. A child is removed before its parent and kept with it.
	// +optional
	Parent string `json:"parent,omitempty"`
	// Labels go on the Record, not on the object.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Flows are labelled edges for drawing. They order nothing.
	// +listType=atomic
	// +optional
	Flows []Flow `json:"flows,omitempty"`
	// Adopt allows the object to exist already. An adopted object is released, never deleted.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// Keep is how long the resource, its children and what they depend on stay after the Run has ended or dropped it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$`
	// +optional
	Keep *metav1.Duration `json:"keep,omitempty"`
	// Replace allows deleting the object and making it anew when an edit changes an immutable field.
	// +optional
	Replace bool `json:"replace,omitempty"`
	// KubeconfigSecret names a Secret in the Run's namespace whose kubeconfig leads to the object's cluster.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// Drift is Missing (the default: make a deleted object again), Fields (also undo edits) or Report (repair nothing).
	// +optional
	Drift DriftPolicy `json:"drift,omitempty"`
}

// Identifier returns the id, which defaults to the name.
func (r *Resource) Identifier() string {
	if r.ID != "" {
		return r.ID
	}
	return r.Name
}

// Flow is a labelled edge to another resource.
type Flow struct {
	// To is the id at which the edge ends.
	To string `json:"to"`
	// Label is the text on the edge.
	// +optional
	Label string `json:"label,omitempty"`
}

// RunPhase is a Run's state in one word.
type RunPhase string

// The phases of a Run.
const (
	RunProgressing RunPhase = "Progressing"
	RunReady       RunPhase = "Ready"
	RunFailed      RunPhase = "Failed"
	RunInvalid     RunPhase = "Invalid"
	RunEnding      RunPhase = "Ending"
	RunKept        RunPhase = "Kept"
	RunExpired     RunPhase = "Expired"
)

// RunStatus stays small however many resources the Run has. The Records hold the rest.
type RunStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is Progressing, Ready, Failed, Invalid, Ending, Kept or Expired.
	// +optional
	Phase RunPhase `json:"phase,omitempty"`
	// Resources counts the resources by state.
	// +optional
	Resources Counts `json:"resources"`
	// Blockers are the first few resources that hold the Run up, causes before their effects.
	// +kubebuilder:validation:MaxItems=5
	// +listType=atomic
	// +optional
	Blockers []Blocker `json:"blockers,omitempty"`
	// Conditions holds Ready, and Stalled while only an edit can help.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// LastValidPlan is set only while the spec is invalid. It holds the params and resources that go on meanwhile,
	// compressed, after a version such as "v1:".
	// +optional
	LastValidPlan string `json:"lastValidPlan,omitempty"`
}

// Counts counts a Run's resources.
type Counts struct {
	// Total is the number of declared resources.
	// +optional
	Total int32 `json:"total"`
	// Ready is how many of them are ready.
	// +optional
	Ready int32 `json:"ready"`
	// Failed is how many of them have failed.
	// +optional
	Failed int32 `json:"failed,omitempty"`
	// Removing is how many resources are on their way out.
	// +optional
	Removing int32 `json:"removing,omitempty"`
	// Kept is how many resources outlive their declaration.
	// +optional
	Kept int32 `json:"kept,omitempty"`
}

// Blocker is a resource that holds its Run up.
type Blocker struct {
	// ID is the resource's id.
	ID string `json:"id"`
	// Phase is the resource's phase.
	Phase RecordPhase `json:"phase"`
	// Reason is the cause in one word.
	Reason string `json:"reason"`
	// Message is the cause in full.
	// +optional
	Message string `json:"message,omitempty"`
}

// RunList is a list of Runs.
//
// +kubebuilder:object:root=true
type RunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Run `json:"items"`
}
