package engine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// sight is what a resource knows of its object.
type sight struct {
	access *Access
	wake   func()
	// manager is the field manager of the Run's applies.
	manager string

	place Place
	feed  *feed
	// live is nil if the object is absent, or has not been seen.
	live *Object
	// parting is the object as it was when it went, if the watch showed that.
	parting *Object
	// fields is the digest of the fields that manager owns, and rival the manager that wrote last beside it.
	fields, rival string
	// current says that live holds until the feed says otherwise.
	current bool
}

// reach connects, and makes sure that changes from now on are seen.
func (s *sight) reach(ctx context.Context, spec v1alpha1.RecordSpec, anyVersion bool) (Place, error) {
	cluster, err := s.access.Connect(ctx, spec.KubeconfigSecret)
	if err != nil {
		return Place{}, err
	}
	locate := cluster.Locate
	if anyVersion {
		locate = cluster.locateAnyVersion
	}
	place, err := locate(ctx, spec.Target)
	if err != nil {
		return Place{}, err
	}
	if s.feed == nil || place.Target != s.place.Target || place.cluster != s.place.cluster {
		s.close()
		s.feed = s.access.subscribe(spec.KubeconfigSecret, place, s.wake)
	}
	s.place = place
	return place, nil
}

func (s *sight) close() {
	if s.feed != nil {
		s.feed.close()
	}
	s.feed, s.current = nil, false
}

// look brings live up to date, from the watch if it can. It goes through the object's changes one at a time.
func (s *sight) look(ctx context.Context, spec v1alpha1.RecordSpec, anyVersion bool) error {
	if s.feed != nil {
		s.takeNews()
	}
	if s.current && s.live != nil && s.feed.watcher.open.Load() && s.live.GetLabels()[v1alpha1.RunLabel] != "" {
		return nil
	}
	place, err := s.reach(ctx, spec, anyVersion)
	if err != nil {
		return err
	}
	live, err := place.get(ctx)
	if err != nil {
		s.current = false
		return err
	}
	s.see(live)
	return nil
}

func (s *sight) takeNews() {
	for event, ok := s.feed.next(); ok; event, ok = s.feed.next() {
		object, ok := event.Object.(*Object)
		if !ok {
			s.current = false
			continue
		}
		if event.Type == watch.Deleted {
			s.parting = object
		}
		if s.live == nil {
			continue
		}
		switch order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), s.live.GetResourceVersion()); {
		case err != nil || order >= 0 && event.Type == watch.Deleted:
			s.current = false // It may only have lost its label.
		case order > 0 && s.current:
			s.see(object)
			return
		}
	}
}

func (s *sight) see(live *Object) {
	if s.live, s.current = live, true; live != nil {
		s.parting = nil
		s.fields, s.rival = ownedFields(live, s.manager)
		live.SetManagedFields(nil)
	}
}

// ownedFields tells drift from defaulting without knowing the kind: the server takes a field out of a manager's set
// when anyone else changes or removes it.
func ownedFields(live *Object, manager string) (digest, rival string) {
	entries, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields")
	list, _ := entries.([]any)
	var latest string
	for _, item := range list {
		entry, _ := item.(map[string]any)
		name, when := text(entry, "manager"), text(entry, "time")
		switch {
		case text(entry, "subresource") == "status":
		case name == manager && text(entry, "operation") == string(metav1.ManagedFieldsOperationApply):
			if isClaim(live) { // Growth is no drift.
				unstructured.RemoveNestedField(entry, "fieldsV1", "f:spec", "f:resources")
			}
			digest = Digest(entry["fieldsV1"])
		case name != manager && when >= latest:
			rival, latest = name, when
		}
	}
	return digest, rival
}

// text returns the string at a path, or "".
func text(object map[string]any, fields ...string) string {
	value, _, _ := unstructured.NestedString(object, fields...)
	return value
}
