package engine

import (
	"context"
	"errors"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

var (
	modelTarget   = v1alpha1.Target{APIVersion: "test.example/v1", Kind: "Thing", Namespace: "team", Name: "thing"}
	modelResource = schema.GroupResource{Group: "test.example", Resource: "things"}
)

// origin is the truth about whose an object is. The engine never sees it.
type origin int

const (
	madeBySomeoneElse origin = iota
	createdByUs
	// adoptedByUs is also what we create in place of an adopted object that was deleted.
	adoptedByUs
)

// modelObject is the object that has the target's name.
type modelObject struct {
	uid              types.UID
	version          int
	value, immutable int
	// owner is the owner annotation, and hasRunLabel decides whether the watch shows the object.
	owner       string
	hasRunLabel bool
	// health is "", "ready" or "broken".
	health                          string
	drifted, hasFinalizer, deleting bool

	// The other fields are what only the model knows.

	origin origin
	// wasReportedReady says that a user may have put data into the object.
	wasReportedReady bool
	// mayBeLeft says that the object was reported as an orphan, or that its Record was removed by force.
	mayBeLeft bool
}

func (o *modelObject) toObject() *Object {
	owned := map[string]any{"f:value": map[string]any{}}
	if o.drifted {
		owned = map[string]any{}
	}
	metadata := map[string]any{
		"name": modelTarget.Name, "uid": string(o.uid), "resourceVersion": strconv.Itoa(o.version),
		"managedFields": []any{map[string]any{"manager": fieldManager("shop"), "operation": "Apply", "fieldsV1": owned}},
	}
	if o.owner != "" {
		metadata["annotations"] = map[string]any{v1alpha1.OwnerAnnotation: o.owner}
	}
	if o.hasRunLabel {
		metadata["labels"] = map[string]any{v1alpha1.RunLabel: "shop"}
	}
	if o.deleting {
		metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
	}
	return &Object{Object: map[string]any{"apiVersion": modelTarget.APIVersion, "kind": modelTarget.Kind, "metadata": metadata, "status": map[string]any{"health": o.health}}}
}

// set takes over what the engine has sent.
func (o *modelObject) set(sent *Object) {
	o.value, o.immutable = specOf(sent)
	o.owner = sent.GetAnnotations()[v1alpha1.OwnerAnnotation]
	o.hasRunLabel = sent.GetLabels()[v1alpha1.RunLabel] != ""
	o.drifted = false
}

func specOf(sent *Object) (value, immutable int) {
	spec := sent.Object["spec"].(map[string]any)
	return int(spec["value"].(int64)), int(spec["immutable"].(int64))
}

// server is what the API server stores.
type server struct {
	record *v1alpha1.Record
	object *modelObject
	// counter gives UIDs and versions, and writes counts the engine's.
	counter, writes int
	refusesObjects  bool
	// hasAdopted says that the engine has adopted an object at some time.
	hasAdopted bool
}

func (m *model) newUID() types.UID {
	m.counter++
	return types.UID("uid-" + strconv.Itoa(m.counter))
}

// changeObject changes the object, if there is one, and tells the watch.
func (m *model) changeObject(change func(*modelObject)) {
	o := m.object
	if o == nil {
		return
	}
	wasWatched := o.hasRunLabel
	change(o)
	m.counter++
	o.version = m.counter
	if o.deleting && !o.hasFinalizer {
		m.object = nil
	}
	p := m.process
	switch {
	case p == nil || !p.subscribed || p.watchBroken:
	case m.object != nil && o.hasRunLabel:
		p.inFlight = append(p.inFlight, watch.Event{Type: watch.Modified, Object: o.toObject()})
	case wasWatched:
		p.inFlight = append(p.inFlight, watch.Event{Type: watch.Deleted, Object: o.toObject()})
	}
}

func (m *model) deleteObject() { m.changeObject(func(o *modelObject) { o.deleting = true }) }

func (m *model) removeFinalizer() { m.changeObject(func(o *modelObject) { o.hasFinalizer = false }) }

// createStranger creates someone else's object, if the name is free.
func (m *model) createStranger(owner string) {
	if m.object == nil {
		m.object = &modelObject{uid: m.newUID(), value: -1, immutable: m.wanted.immutable, owner: owner}
		m.changeObject(func(o *modelObject) { o.hasRunLabel = owner != "" })
	}
}

func (m *model) breakWatch() {
	if p := m.process; p != nil {
		p.watchBroken = true
		p.inFlight = nil
	}
}

func (m *model) resumeWatch() {
	if p := m.process; p != nil && p.watchBroken {
		p.watchBroken = false
		p.delivered = append(p.delivered, watch.Event{Type: watch.Error})
	}
}

// process is one life of the program or daemon that drives the Record.
type process struct {
	model      *model
	reconciler *recordReconciler
	// killed makes the rest of the reconcile have no effect.
	killed bool

	subscribed, watchBroken bool
	// inFlight are the events that the watch has yet to deliver.
	inFlight, delivered []watch.Event
}

func (p *process) deliverEvents() {
	p.delivered = append(p.delivered, p.inFlight...)
	p.inFlight = nil
}

var errNoReply = errors.New("the connection was lost")

// requestFault is what goes wrong with one request.
type requestFault int

const (
	noFault requestFault = iota
	neverArrives
	// isForbidden strikes only where a test scripts it.
	isForbidden
	// These two strike only a write, after it has taken effect.
	replyIsLost
	processIsKilled
)

func (m *model) pickFault(request string) requestFault {
	for prefix, fault := range m.scriptedFaults {
		if strings.HasPrefix(request, prefix) {
			return fault
		}
	}
	switch {
	case m.chance(m.faultRate / 3):
		return neverArrives
	case m.chance(m.faultRate / 2):
		return replyIsLost
	case m.chance(m.faultRate / 2):
		return processIsKilled
	}
	return noFault
}

// request serves one request, or has a fault strike it. Every request of the engine comes through here.
func (p *process) request(name string, isWrite bool, serve func() error) error {
	m := p.model
	if p.killed {
		return errNoReply
	}
	if m.chance(m.faultRate) {
		if event := m.pickEvent(); event.canRace {
			m.log("  meanwhile " + event.name)
			event.do(m)
		}
	}
	m.log("  " + name)
	fault := m.pickFault(name)
	if fault == neverArrives {
		m.log("    never arrives")
		return errNoReply
	}
	if fault == isForbidden {
		m.log("    is forbidden")
		return apierrors.NewForbidden(schema.GroupResource{}, name, errors.New("no"))
	}
	err := serve()
	m.checkInvariants()
	if err != nil {
		m.log("    is refused: " + err.Error())
	}
	if !isWrite {
		return err
	}
	m.writes++
	switch fault {
	case replyIsLost:
		m.log("    and its reply is lost")
		m.reach("lost reply")
		return errNoReply
	case processIsKilled:
		m.log("    and the process is killed")
		m.reach("kill after a write")
		p.killed = true
		return errNoReply
	}
	return err
}

func (p *process) sendEvent(_ context.Context, _ *v1alpha1.Record, event lifecycle.Event) {
	if p.killed {
		return
	}
	m := p.model
	m.log("  event " + event.Reason)
	m.reach("event " + event.Reason)
	if event.Reason == v1alpha1.EventOrphaned && m.object != nil {
		m.object.mayBeLeft = true
	}
}

// modelRecords implements recordClient.
type modelRecords struct{ *process }

var errNoRecord = apierrors.NewNotFound(v1alpha1.Records.GroupResource(), "record")

// call returns a copy of the Record as the request has left it.
func (r modelRecords) call(name string, isWrite bool, serve func() error) (*v1alpha1.Record, error) {
	if err := r.request(name, isWrite, serve); err != nil {
		return nil, err
	}
	return r.model.record.DeepCopy(), nil
}

func (r modelRecords) Get(context.Context, string) (*v1alpha1.Record, error) {
	return r.call("get the Record", false, func() error {
		if r.model.record == nil {
			return errNoRecord
		}
		return nil
	})
}

func (r modelRecords) Create(_ context.Context, name string, spec v1alpha1.RecordSpec, labels map[string]string) (*v1alpha1.Record, error) {
	m := r.model
	return r.call("create the Record", true, func() error {
		if m.record != nil {
			return apierrors.NewAlreadyExists(v1alpha1.Records.GroupResource(), name)
		}
		spec.Mark = string(m.newUID())
		m.record = &v1alpha1.Record{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: m.newUID(), Generation: 1, Labels: labels}, Spec: spec}
		return nil
	})
}

func (r modelRecords) patch(name string, seen *v1alpha1.Record, change func(*v1alpha1.Record)) (*v1alpha1.Record, error) {
	return r.call(name, true, func() error {
		if r.model.record == nil || r.model.record.UID != seen.UID {
			return errNoRecord
		}
		change(r.model.record)
		return nil
	})
}

func (r modelRecords) SetSpec(_ context.Context, seen *v1alpha1.Record, spec v1alpha1.RecordSpec, labels map[string]string) (*v1alpha1.Record, error) {
	return r.patch("write the Record's spec", seen, func(record *v1alpha1.Record) {
		record.Spec = spec
		record.Labels = labels
		record.Generation++
	})
}

func (r modelRecords) SetLaunched(_ context.Context, seen *v1alpha1.Record, launched string) (*v1alpha1.Record, error) {
	return r.patch("write spec.launched", seen, func(record *v1alpha1.Record) { record.Spec.Launched = launched })
}

func (r modelRecords) SetStatus(_ context.Context, seen *v1alpha1.Record, status v1alpha1.RecordStatus) (*v1alpha1.Record, error) {
	name := "write the status: " + string(status.Phase) + " uid=" + string(status.UID) + " untouched=" + strconv.FormatBool(status.Untouched)
	return r.patch(name, seen, func(record *v1alpha1.Record) { record.Status = *status.DeepCopy() })
}

func (r modelRecords) Delete(_ context.Context, seen *v1alpha1.Record) error {
	return r.request("delete the Record", true, func() error {
		if r.model.record != nil && r.model.record.UID == seen.UID {
			r.model.record = nil
		}
		return nil
	})
}

// modelObjects implements objectClient.
type modelObjects struct{ *process }

func (c modelObjects) Connect(_ context.Context, spec v1alpha1.RecordSpec, _ cluster.Versions) (cluster.Location, error) {
	isNew := !c.subscribed
	c.subscribed = true
	return cluster.Location{Target: spec.Target, HasStatus: true, IsNew: isNew}, nil
}

func (c modelObjects) Disconnect() {
	c.subscribed = false
	c.inFlight = nil
	c.delivered = nil
}

func (c modelObjects) IsWatching() bool { return c.subscribed && !c.watchBroken }

func (c modelObjects) NextEvent() (watch.Event, bool) {
	if len(c.delivered) == 0 {
		return watch.Event{}, false
	}
	event := c.delivered[0]
	c.delivered = c.delivered[1:]
	return event, true
}

// call returns the object as the request has left it, or nil.
func (c modelObjects) call(name string, isWrite bool, serve func(*modelObject) error) (*Object, error) {
	m := c.model
	err := c.request(name, isWrite, func() error {
		if m.refusesObjects {
			return apierrors.NewForbidden(modelResource, modelTarget.Name, errors.New("no"))
		}
		return serve(m.object)
	})
	if err != nil || m.object == nil {
		return nil, err
	}
	return m.object.toObject(), nil
}

func (c modelObjects) Get(context.Context) (*Object, error) {
	return c.call("get the object", false, func(*modelObject) error { return nil })
}

func (c modelObjects) Create(_ context.Context, sent *Object) (*Object, error) {
	m := c.model
	return c.call("create the object", true, func(existing *modelObject) error {
		if existing != nil {
			m.reach("create that met another object")
			return apierrors.NewConflict(modelResource, modelTarget.Name, errors.New("it exists"))
		}
		m.object = &modelObject{uid: m.newUID(), origin: createdByUs}
		m.changeObject(func(o *modelObject) { o.set(sent) })
		if m.hasAdopted && strings.Contains(m.object.owner, `"adopted":true`) {
			m.object.origin = adoptedByUs
		}
		m.object.mayBeLeft = m.record == nil && c.reconciler.record.progress.Record != nil // It was removed by force.
		return nil
	})
}

func (c modelObjects) DryRunCreate(context.Context, *Object) error {
	_, err := c.call("dry-run create", false, func(*modelObject) error { return nil })
	return err
}

func (c modelObjects) Edit(_ context.Context, plan lifecycle.Edit, _ func() error) (*Object, error) {
	m := c.model
	return c.call("edit the object", true, func(o *modelObject) error {
		if o == nil || o.uid != plan.Seen.GetUID() || plan.PinVersion && strconv.Itoa(o.version) != plan.Seen.GetResourceVersion() {
			return lifecycle.ErrStale
		}
		if _, immutable := specOf(plan.Desired); immutable != o.immutable {
			return apierrors.NewInvalid(schema.GroupKind{Kind: "Thing"}, modelTarget.Name, field.ErrorList{field.Invalid(field.NewPath("spec"), "", "field is immutable")})
		}
		if o.origin == madeBySomeoneElse {
			if !m.wanted.adopt || o.owner != "" {
				m.violate("changed an object that is not ours")
			}
			o.origin = adoptedByUs
			o.mayBeLeft = m.record == nil // It was removed by force.
			m.hasAdopted = true
		}
		m.changeObject(func(o *modelObject) { o.set(plan.Desired) })
		return nil
	})
}

func (c modelObjects) Delete(_ context.Context, uid types.UID) error {
	m := c.model
	_, err := c.call("delete the object", true, func(o *modelObject) error {
		if o == nil || o.uid != uid {
			m.reach("delete that met another object")
			return nil
		}
		isReplaced := m.wanted.replace && o.immutable != m.wanted.immutable
		switch {
		case o.origin != createdByUs:
			m.violate("deleted an object that is not ours")
		case o.wasReportedReady && m.goal.intent != intentRemove && !isReplaced && !o.deleting:
			m.violate("a failure deleted an object that had been ready")
		}
		m.deleteObject()
		return nil
	})
	return err
}

func (c modelObjects) Release(_ context.Context, uid types.UID) error {
	m := c.model
	_, err := c.call("release the object", true, func(o *modelObject) error {
		if o == nil || o.uid != uid {
			return nil
		}
		if o.origin == createdByUs || o.origin == madeBySomeoneElse && o.owner != "" {
			m.violate("released an object that we had not adopted")
		}
		m.changeObject(func(o *modelObject) {
			o.owner = ""
			o.hasRunLabel = false
			o.origin = madeBySomeoneElse
		})
		return nil
	})
	return err
}

// A Thing is neither a Job nor a claim, so the engine asks for no evidence about it.

func (modelObjects) AwaitWatch(context.Context) {}

func (modelObjects) FinalState(context.Context, types.UID, string) (*Object, error) { return nil, nil }

func (modelObjects) BindingMode(context.Context, string) (storagev1.VolumeBindingMode, error) {
	return "", nil
}

func (modelObjects) EventsAbout(context.Context, *Object) []corev1.Event { return nil }
