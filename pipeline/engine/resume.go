package engine

import (
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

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
	var leaving []*Resource
	for _, r := range d.resources {
		if r.goal.aim != aimNothing || r.found == nil {
			continue
		}
		declaration := bySource[r.found.Spec.Source]
		switch resumptionOf(r.found, declaration != nil) {
		case resumeDeclared:
			d.want(r.name, declaration)
		case resumeFromRecord:
			d.want(r.name, fromRecord(r.found))
		case resumeRemoval:
			leaving = append(leaving, r)
		}
	}
	d.remove(leaving)
}

// resumption is how to go on with a Record of an invalid Run.
type resumption int

const (
	resumeNothing resumption = iota
	resumeDeclared
	// resumeFromRecord only makes the object again if it disappears.
	resumeFromRecord
	resumeRemoval
)

func resumptionOf(record *v1alpha1.Record, isDeclared bool) resumption {
	switch phase := record.Status.Phase; {
	case record.Spec.KeptUntil != nil:
		return resumeNothing // Tend looks after it.
	case isDeclared:
		return resumeDeclared
	case phase == v1alpha1.RecordRemoving:
		return resumeRemoval
	case phase == v1alpha1.RecordReady, phase == v1alpha1.RecordDegraded, phase == "":
		// A Record has no phase after a restore from backup.
		return resumeFromRecord
	}
	// Its readiness check is not known, so it can be called neither ready nor failed.
	return resumeNothing
}
