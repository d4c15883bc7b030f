package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// maxSteps bounds the requests that one Run has in flight for the objects of one cluster.
const maxSteps = 16

// Config says which Run to drive, and how.
type Config struct {
	Home   *Home
	Access *Access
	// Namespace, Run and Account select the Records. Those of another account are ignored.
	Namespace, Run, Account string
	Log                     *slog.Logger
	// Patience is how long to wait for an object to go, or for lost access to come back.
	Patience time.Duration
	// MayWrite fails while another process may be driving the Run. It is asked before every change of an object.
	MayWrite func() error
	// NamespaceEnding, if set, reports whether the Run's namespace is being deleted.
	NamespaceEnding func(context.Context) bool
	// BindingMode, if set, reads a StorageClass of the Run's cluster when the account may not.
	BindingMode func(ctx context.Context, class string) (storagev1.VolumeBindingMode, error)
	// OnChange is called when the Summary may have changed, and OnEvent for each event. Neither may block.
	OnChange func()
	OnEvent  func(reason string)
}

// Driver drives the Records of one Run. Only one may do so at a time, across all processes.
type Driver struct {
	Config
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// resources has every resource by the name of its Record, and declared those that are wanted, by id.
	resources, declared map[string]*Resource
	// readers has, by id, the resources that must hear of that one's next change.
	readers map[string]map[*Resource]bool
	// slots has a semaphore for each kubeconfig Secret, so that a cluster which does not answer holds up no other.
	slots map[string]chan struct{}
	// lostSince is when teardown first failed to reach each connection.
	lostSince map[string]time.Time
	orphans   []string
	ended     bool
	// changed is closed and replaced whenever any resource's state changes.
	changed chan struct{}
}

// NewDriver reads the Run's Records. It leaves them alone until it is told what is wanted, and works until ctx ends.
func NewDriver(ctx context.Context, config Config) (*Driver, error) {
	listing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	records, err := config.Home.RecordsOf(listing, config.Namespace, config.Run)
	if err != nil {
		return nil, err
	}
	d := &Driver{
		Config: config, slots: map[string]chan struct{}{}, changed: make(chan struct{}),
		resources: map[string]*Resource{}, declared: map[string]*Resource{},
		readers: map[string]map[*Resource]bool{}, lostSince: map[string]time.Time{},
	}
	d.ctx, d.stop = context.WithCancel(ctx)
	for _, record := range records {
		if record.Spec.ServiceAccountName == config.Account {
			d.add(record.Name, record.Spec.KubeconfigSecret, record)
		}
	}
	return d, nil
}

// Stop ends all work, leaving the objects and Records as they are.
func (d *Driver) Stop() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
}

// add starts a resource's goroutine. A resource never changes its kubeconfig Secret, which is part of its Record's name.
func (d *Driver) add(name, kubeconfigSecret string, record *v1alpha1.Record) *Resource {
	r := newResource(d, name, record)
	d.resources[name] = r
	if d.slots[kubeconfigSecret] == nil {
		d.slots[kubeconfigSecret] = make(chan struct{}, maxSteps)
	}
	r.slots = d.slots[kubeconfigSecret]
	if d.ctx.Err() == nil {
		release := d.Access.retain(kubeconfigSecret)
		d.running.Go(func() {
			defer release()
			r.live(d.ctx)
		})
	}
	return r
}

// Declare adds one declaration to a Run that only grows. It attaches to an equal one, of this process or an earlier one.
func (d *Driver) Declare(declaration *Declaration) (*Resource, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	spec := declaration.Spec
	name := RecordName(d.Namespace, d.Run, spec)
	for _, r := range d.resources {
		switch known := r.outline; {
		case known.ID == spec.ID && r.name != name:
			return nil, fmt.Errorf("the run already has %s under this name; give one of them another with pipeline.WithID", known.Target)
		case known.ID != spec.ID && r.name == name:
			return nil, fmt.Errorf("%s is already declared as %q", known.Target, known.ID)
		case known.ID == spec.ID && known.Source != spec.Source:
			return nil, ErrChanged
		}
	}
	switch r := d.declared[spec.ID]; {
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
	return d.want(name, declaration), nil
}

// StoredManifest returns a copy of the manifest that an earlier process stored for an object, and the digest of that
// declaration. The manifest is nil if there is none.
func (d *Driver) StoredManifest(spec v1alpha1.RecordSpec) (manifest *Object, source string) {
	d.mu.Lock()
	r := d.resources[RecordName(d.Namespace, d.Run, spec)]
	d.mu.Unlock()
	if r == nil || r.found == nil {
		return nil, ""
	}
	stored, err := storedManifest(r.found)
	if err != nil {
		return nil, ""
	}
	return stored.Stored, r.found.Spec.Source
}

// sameObject also compares a Secret's values, which a declaration's Source leaves out.
func sameObject(a, b *Declaration) bool {
	first, _ := a.Render(context.Background(), nil) // A program's manifests are fixed.
	second, _ := b.Render(context.Background(), nil)
	return reflect.DeepEqual(first.Object, second.Object)
}

// ErrChanged refuses a declaration of a run that resumes.
var ErrChanged = errors.New("it differs from what this run has declared before; declare it as before, or use another run id")

func (d *Driver) want(name string, declaration *Declaration) *Resource {
	r := d.resources[name]
	if r == nil {
		r = d.add(name, declaration.Spec.KubeconfigSecret, nil)
	}
	d.declared[declaration.Spec.ID] = r
	same := r.outline.Source == declaration.Spec.Source
	if same && r.goal.aim == aimHold && !r.goal.declaration.isFromRecord {
		return r
	}
	keep := r.outline.Keep
	if r.outline = declaration.Spec; declaration.Final {
		r.outline.Keep = keep // An earlier process may have asked for it.
	}
	if !same || r.goal.aim == aimRemove {
		r.state = State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonWaiting, Message: "it is about to be applied"}
	}
	r.aimAt(goal{aim: aimHold, declaration: declaration})
	return r
}

// Hold makes these the Run's declarations. Every other resource is removed, or kept if it asks for that.
func (d *Driver) Hold(declarations []*Declaration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.notify()
	d.declared = map[string]*Resource{}
	for i, name := range d.recordNames(declarations) {
		d.want(name, declarations[i])
	}
	var dropped []*Resource
	for _, r := range d.resources {
		if d.declared[r.outline.ID] != r && r.goal.aim != aimRemove {
			dropped = append(dropped, r)
		}
	}
	d.dismiss(dropped)
}

// Learn takes in Records that have appeared since the Driver started, as they do in a restore from backup.
func (d *Driver) Learn(ctx context.Context, records []*v1alpha1.Record) error {
	for _, cached := range records {
		d.mu.Lock()
		known := d.resources[cached.Name] != nil
		d.mu.Unlock()
		if known {
			continue
		}
		record, err := d.Home.Records.In(d.Namespace).Get(ctx, cached.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		d.mu.Lock()
		if record.UID == cached.UID && d.resources[record.Name] == nil {
			d.add(record.Name, record.Spec.KubeconfigSecret, record)
		}
		d.mu.Unlock()
	}
	return nil
}

// End removes everything but what is kept, and refuses further declarations.
func (d *Driver) End() {
	d.mu.Lock()
	d.ended = true
	d.mu.Unlock()
	d.Hold(nil)
}

// Tend looks after what was kept, and leaves every other resource as it is.
func (d *Driver) Tend() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.resources {
		if r.goal.aim == aimNothing && r.outline.KeptUntil != nil {
			r.aimAt(goal{aim: aimKeep, until: r.outline.KeptUntil.Time})
		}
	}
}

// Release removes the resources of those Records that have been deleted, kept or not. Those that are declared stay.
func (d *Driver) Release(records []*v1alpha1.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var released []*Resource
	for _, record := range records {
		// The caller's copy may be of an earlier Record of that name.
		if r := d.resources[record.Name]; r != nil && r.uid == record.UID && record.DeletionTimestamp != nil && r.goal.aim != aimHold && r.goal.aim != aimRemove {
			released = append(released, r)
		}
	}
	d.remove(released)
}

// Keep has a declared resource outlive the Run by ttl. It returns once a Record that exists says so.
func (d *Driver) Keep(ctx context.Context, r *Resource, ttl time.Duration) error {
	d.mu.Lock()
	if r.driver != d || r.goal.aim != aimHold {
		d.mu.Unlock()
		return errors.New("the resource is not one of this run, or the run has ended")
	}
	r.outline.Keep = &metav1.Duration{Duration: ttl}
	r.poke()
	d.mu.Unlock()
	return d.await(ctx, func() bool { return !r.stale })
}

// Settle waits until every declaration has had its first try, and those that will be kept their last.
func (d *Driver) Settle(ctx context.Context) error {
	var kept map[*Resource]time.Time
	return d.await(ctx, func() bool {
		if kept == nil {
			kept = keptUntil(slices.Collect(maps.Values(d.declared)), time.Now())
		}
		for _, r := range d.declared {
			if _, stays := kept[r]; r.stale || stays && !r.state.Failed() && r.state.Phase != v1alpha1.RecordReady && r.state.Phase != v1alpha1.RecordDegraded {
				return false
			}
		}
		return true
	})
}

// AwaitEnd waits, after End, until all that is left is recorded as kept. It fails if the Records cannot be written.
func (d *Driver) AwaitEnd(ctx context.Context) error {
	var stuck error
	err := d.await(ctx, func() bool {
		done := true
		for _, r := range d.resources {
			if r.state.Stuck && !r.stale {
				stuck = fmt.Errorf("%s: %s", r.outline.ID, r.state.Message)
			}
			done = done && r.settledAsKept()
		}
		return done || stuck != nil
	})
	return cmp.Or(stuck, err)
}

// await returns once done holds. It calls done with the lock held.
func (d *Driver) await(ctx context.Context, done func() bool) error {
	for {
		d.mu.Lock()
		finished, changed := done(), d.changed
		d.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-d.ctx.Done():
			return context.Cause(d.ctx)
		}
	}
}

func (d *Driver) notify() {
	close(d.changed)
	d.changed = make(chan struct{})
	if d.OnChange != nil {
		d.OnChange()
	}
}
