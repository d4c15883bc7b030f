package lifecycle

import (
	"encoding/json"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// owner is the value of v1alpha1.OwnerAnnotation. It is a stored format. It is on the object so that the very request
// that creates or adopts the object also says whose it is.
type owner struct {
	Version int `json:"v"`
	// Record is the Record's namespace and name, and RecordUID its UID when it last applied the object.
	Record    string    `json:"record"`
	RecordUID types.UID `json:"uid"`
	Mark      string    `json:"mark"`
	// Remote says that the Record is in another cluster, where another Record could have the same name.
	Remote  bool `json:"remote,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
}

func ownerFor(record *v1alpha1.Record, adopted bool) owner {
	return owner{
		Version:   1,
		Record:    record.Namespace + "/" + record.Name,
		RecordUID: record.UID,
		Mark:      record.Spec.Mark,
		Remote:    record.Spec.KubeconfigSecret != "",
		Adopted:   adopted,
	}
}

func (o owner) String() string {
	text, _ := json.Marshal(o) // Strings and booleans always encode.
	return string(text)
}

// ownerOf is zero for an object without the annotation. One that cannot be read counts as another Record's.
func ownerOf(live *Object) owner {
	text, ok := live.GetAnnotations()[v1alpha1.OwnerAnnotation]
	if !ok {
		return owner{}
	}
	var found owner
	if err := json.Unmarshal([]byte(text), &found); err != nil {
		return owner{Record: "(unreadable)"}
	}
	return found
}

// WithOwner returns a copy of an object with the label that the Run's watch selects, and the annotation that names the
// Record as its owner.
func WithOwner(desired *Object, record *v1alpha1.Record, adopted bool) *Object {
	object := desired.DeepCopy()
	object.SetLabels(k8slabels.Merge(object.GetLabels(), map[string]string{v1alpha1.RunLabel: record.Spec.Run}))
	object.SetAnnotations(k8slabels.Merge(object.GetAnnotations(), map[string]string{v1alpha1.OwnerAnnotation: ownerFor(record, adopted).String()}))
	return object
}

// ownership is how the object that has the target's name relates to a Record.
type ownership int

const (
	absent ownership = iota
	ours
	// inherited was made by an earlier copy of the Record: before a restore from backup, or a reinstall.
	inherited
	// unowned belongs to no Record, and may be adopted.
	unowned
	// foreign belongs to another Record.
	foreign
	// recreated has another UID than the Record knows: someone deleted our object and made their own.
	recreated
)

func (o ownership) isOurs() bool { return o == ours || o == inherited }

// ownershipOf lets the UID decide where one is known, and otherwise the annotation. DecideApply forgets the UID before an
// object is created again.
func ownershipOf(record *v1alpha1.Record, knownUID types.UID, live *Object) ownership {
	switch {
	case live == nil:
		return absent
	case knownUID == live.GetUID():
		return ours
	case knownUID != "":
		return recreated
	}
	self := ownerFor(record, false)
	found := ownerOf(live)
	// Within one cluster a Record's name is proof enough. Across clusters only the mark is.
	isOneCluster := !found.Remote && !self.Remote
	switch {
	case found.Record == "":
		return unowned
	case found.Record != self.Record:
		return foreign
	case found.Mark == self.Mark && found.RecordUID == self.RecordUID:
		return ours
	case found.Mark == self.Mark || isOneCluster:
		return inherited
	}
	return unowned
}

// isAdopted also asks the object, since a crash or a restore may have kept the adoption out of the status.
func isAdopted(p Progress, live *Object) bool { return p.Status.Adopted || ownerOf(live).Adopted }

func notOursError(o ownership, target v1alpha1.Target, live *Object) *Failure {
	switch o {
	case foreign:
		return terminalError(v1alpha1.ReasonNotOurs, "%s belongs to the Record %s; choose another name, or remove its annotation %s and adopt it",
			target, ownerOf(live).Record, v1alpha1.OwnerAnnotation)
	case recreated:
		return terminalError(v1alpha1.ReasonNotOurs, "%s was replaced by someone else's object, which is left alone; delete that to have it made again", target)
	}
	return terminalError(v1alpha1.ReasonNotOurs, "%s exists already and is left alone; choose another name, or adopt it", target)
}
