package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// ErrChanged refuses a declaration of a run that resumes.
var ErrChanged = lifecycle.ErrChanged

// Declare adds one declaration to a Run that only grows. It attaches to an equal one, of this process or an earlier one.
func (d *Driver) Declare(declaration *Declaration) (*Resource, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := RecordName(d.Namespace, d.Run, declaration.Spec)
	if err := d.checkNoConflict(name, declaration.Spec); err != nil {
		return nil, err
	}
	switch r := d.declared[declaration.Spec.ID]; {
	case d.ended:
		return nil, errors.New("the run has ended")
	case r != nil && !sameObject(r.goal.declaration, declaration):
		return nil, ErrChanged
	case r != nil:
		return r, nil
	case len(d.declared) >= v1alpha1.MaxResources:
		return nil, fmt.Errorf("a run takes at most %d resources; split it", v1alpha1.MaxResources)
	}
	defer d.notify()
	return d.setDeclared(name, declaration), nil
}

// checkNoConflict refuses a second object under one id, a second id for one object, and a changed declaration.
func (d *Driver) checkNoConflict(name string, spec v1alpha1.RecordSpec) error {
	for _, r := range d.resources {
		sameID := r.spec.ID == spec.ID
		sameTarget := r.name == name
		switch {
		case sameID && !sameTarget:
			return fmt.Errorf("the run already has %s under this name; give one of them another with pipeline.WithID", r.spec.Target)
		case !sameID && sameTarget:
			return fmt.Errorf("%s is already declared as %q", r.spec.Target, r.spec.ID)
		case sameID && r.spec.Source != spec.Source:
			return ErrChanged
		}
	}
	return nil
}

// sameObject also compares a Secret's values, which a declaration's Source leaves out.
func sameObject(a, b *Declaration) bool {
	first, _ := a.Render(context.Background(), nil) // A program's manifests are fixed.
	second, _ := b.Render(context.Background(), nil)
	return reflect.DeepEqual(first.Object, second.Object)
}

// StoredManifest returns a copy of the manifest that an earlier process stored for an object, and the digest of that
// declaration. The manifest is nil if there is none.
func (d *Driver) StoredManifest(spec v1alpha1.RecordSpec) (object *Object, source string) {
	r := d.resourceNamed(RecordName(d.Namespace, d.Run, spec))
	if r == nil || r.initialRecord == nil {
		return nil, ""
	}
	stored, err := manifest.FromRecord(r.initialRecord)
	if err != nil {
		return nil, ""
	}
	return stored.Stored, r.initialRecord.Spec.Source
}

// Hold makes these the Run's declarations. Every other resource is removed, or kept if it asks for that.
func (d *Driver) Hold(declarations []*Declaration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.notify()
	d.declared = map[string]*Resource{}
	for i, name := range d.recordNames(declarations) {
		d.setDeclared(name, declarations[i])
	}
	var undeclared []*Resource
	for _, r := range d.resources {
		if d.declared[r.spec.ID] != r && r.goal.intent != intentRemove {
			undeclared = append(undeclared, r)
		}
	}
	d.keepOrRemove(undeclared)
}

// setDeclared gives the resource with this Record a declaration to apply, unless it has an equal one.
func (d *Driver) setDeclared(name string, declaration *Declaration) *Resource {
	r := d.resources[name]
	if r == nil {
		r = d.startResource(name, declaration.Spec.KubeconfigSecret, nil)
	}
	d.declared[declaration.Spec.ID] = r
	isUnchanged := r.spec.Source == declaration.Spec.Source
	if isUnchanged && r.goal.intent == intentApply && !r.goal.declaration.isFromRecord {
		return r
	}
	keep := r.spec.Keep
	r.spec = declaration.Spec
	if declaration.Final {
		r.spec.Keep = keep // An earlier process of the program may have called Keep.
	}
	if !isUnchanged || r.goal.intent == intentRemove {
		r.state = lifecycle.State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonWaiting, Message: "it is about to be applied"}
	}
	r.setGoal(goal{intent: intentApply, declaration: declaration})
	return r
}

// HoldRecorded goes on with the Records of a Run whose declarations are not known, because its spec is invalid. Of the
// candidates it uses those that a Record was made from. It applies nothing new, and begins no removal.
func (d *Driver) HoldRecorded(candidates []*Declaration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.notify()
	bySource := map[string]*Declaration{}
	for _, candidate := range candidates {
		bySource[candidate.Spec.Source] = candidate
	}
	var removing []*Resource
	for _, r := range d.resources {
		record := r.initialRecord
		if r.goal.intent != intentNone || record == nil {
			continue
		}
		declaration := bySource[record.Spec.Source]
		switch lifecycle.ResumptionOf(record, declaration != nil) {
		case lifecycle.ResumeDeclared:
			d.setDeclared(r.name, declaration)
		case lifecycle.ResumeFromRecord:
			d.setDeclared(r.name, declarationFromRecord(record))
		case lifecycle.ResumeRemoval:
			removing = append(removing, r)
		}
	}
	d.startRemoval(removing)
}
