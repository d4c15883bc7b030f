package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// objectTracker keeps the last known state of one resource's object, from its watch where it can and by reading it otherwise.
type objectTracker struct {
	client objectReader
	// manager is the field manager of the Run's applies.
	manager string

	location cluster.Location
	// live is nil if the object is absent, or has not been read.
	live *Object
	// deleted is the object as it was when it was deleted, if the watch showed that.
	deleted *Object
	// fields and otherManager are from lifecycle.OwnedFields of live.
	fields, otherManager string
	// isCurrent says that live holds until the watch says otherwise.
	isCurrent bool
}

// fieldManager is a stored format: under another name a Run would not own the fields that it has applied.
func fieldManager(run string) string { return "platformd/" + run }

// connect makes sure that changes from now on are seen.
func (t *objectTracker) connect(ctx context.Context, spec v1alpha1.RecordSpec, versions cluster.Versions) error {
	location, err := t.client.Connect(ctx, spec, versions)
	if err != nil {
		return err
	}
	t.location = location
	if location.IsNew {
		t.invalidate()
	}
	return nil
}

func (t *objectTracker) disconnect() {
	t.client.Disconnect()
	t.invalidate()
}

// invalidate has the next refresh read the object.
func (t *objectTracker) invalidate() { t.isCurrent = false }

// refresh brings live up to date. From the watch it takes one change at a time, so that each is reconciled.
func (t *objectTracker) refresh(ctx context.Context, spec v1alpha1.RecordSpec, versions cluster.Versions) error {
	t.takeNextChange()
	if t.isKeptCurrentByWatch() {
		return nil
	}
	if err := t.connect(ctx, spec, versions); err != nil {
		return err
	}
	live, err := t.client.Get(ctx)
	if err != nil {
		t.invalidate()
		return err
	}
	t.setLive(live)
	return nil
}

// isKeptCurrentByWatch never holds for an absent or unlabelled object, since the watch selects on the Run's label.
func (t *objectTracker) isKeptCurrentByWatch() bool {
	isLabelled := t.live != nil && t.live.GetLabels()[v1alpha1.RunLabel] != ""
	return t.isCurrent && isLabelled && t.client.IsWatching()
}

// takeNextChange goes through the queued events, up to the first that is newer than live.
func (t *objectTracker) takeNextChange() {
	for {
		event, ok := t.client.NextEvent()
		if !ok {
			return
		}
		object, hasObject := event.Object.(*Object)
		if !hasObject { // Events may have been missed.
			t.invalidate()
			continue
		}
		if event.Type == watch.Deleted {
			t.deleted = object
		}
		if t.live == nil {
			continue
		}
		order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), t.live.GetResourceVersion())
		switch {
		case err != nil:
			t.invalidate()
		case event.Type == watch.Deleted && order >= 0:
			t.invalidate() // The watch says the same of an object that has only lost its label.
		case order > 0 && t.isCurrent:
			t.setLive(object)
			return
		}
	}
}

// setLive takes an object from the API server, or nil. It drops the managedFields, which are most of an object's size.
func (t *objectTracker) setLive(live *Object) {
	t.live = live
	t.isCurrent = true
	if live == nil {
		return
	}
	t.deleted = nil
	t.fields, t.otherManager = lifecycle.OwnedFields(live, t.manager)
	live.SetManagedFields(nil)
}

// assume sets live to something that was not read, so the next refresh does read.
func (t *objectTracker) assume(live *Object) {
	t.live = live
	t.invalidate()
}
