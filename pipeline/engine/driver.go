package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/message"
	"github.com/platformd/platformd/pipeline/internal/records"
	"github.com/platformd/platformd/pipeline/internal/scheduler"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// maxReconciles bounds the reconciles, and so the requests, that one Run has in flight for the objects of one cluster.
const maxReconciles = 16

// Config says which Run to drive, and how.
type Config struct {
	Home   *Home
	Access *Access
	// Namespace, Run and Account select the Records. Those of another account are ignored.
	Namespace, Run, Account string
	Log                     *slog.Logger
	// Patience is the removal timeout: how long to wait for an object to go, or for lost access to come back.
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

func (c *Config) logFor(record string) *slog.Logger {
	return c.Log.With("run", c.Namespace+"/"+c.Run, "record", record)
}

func (c *Config) recordStore() records.Store { return records.NewStore(c.Home.Records, c.Namespace) }

func (c *Config) sendEvent(ctx context.Context, about *v1alpha1.Record, event lifecycle.Event) {
	if c.OnEvent != nil {
		c.OnEvent(event.Reason)
	}
	c.Home.Announce(ctx, c.logFor(about.Name), about, c.Run, event.Warning, event.Reason, message.Shorten(event.Message, 2500))
}

// Driver drives the Records of one Run. Only one may do so at a time, across all processes.
//
// It is told what is wanted in declare.go and teardown.go, and is waited on in await.go.
type Driver struct {
	Config
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	removals removalLog

	mu sync.Mutex
	// resources has every resource by the name of its Record, and declared those that are wanted, by id.
	resources, declared map[string]*Resource
	// dependents has, by id, the resources that must hear of a change of that one.
	dependents map[string]map[*Resource]scheduler.Interest
	// limiters has one for each kubeconfig Secret, so that a cluster which does not answer holds up no other.
	limiters map[string]*semaphore.Weighted
	ended    bool
	// changed is closed and replaced whenever any resource's state changes.
	changed chan struct{}
}

// NewDriver reads the Run's Records. It leaves them alone until it is told what is wanted, and works until ctx ends.
func NewDriver(ctx context.Context, config Config) (*Driver, error) {
	listCtx, cancel := context.WithTimeout(ctx, cluster.CallTimeout)
	defer cancel()
	stored, err := config.recordStore().List(listCtx, config.Run)
	if err != nil {
		return nil, err
	}
	d := &Driver{
		Config:     config,
		resources:  map[string]*Resource{},
		declared:   map[string]*Resource{},
		dependents: map[string]map[*Resource]scheduler.Interest{},
		limiters:   map[string]*semaphore.Weighted{},
		changed:    make(chan struct{}),
	}
	d.ctx, d.stop = context.WithCancel(ctx)
	for _, record := range stored {
		if record.Spec.ServiceAccountName == config.Account {
			d.startResource(record.Name, record.Spec.KubeconfigSecret, record)
		}
	}
	return d, nil
}

// Stop ends all work, leaving the objects and Records as they are.
func (d *Driver) Stop() {
	d.mu.Lock() // No resource is started once the wait has begun.
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
}

// startResource starts a resource's goroutine. A resource never changes its kubeconfig Secret, which is part of its
// Record's name.
func (d *Driver) startResource(name, kubeconfigSecret string, record *v1alpha1.Record) *Resource {
	r := newResource(d, name, record)
	d.resources[name] = r
	if d.limiters[kubeconfigSecret] == nil {
		d.limiters[kubeconfigSecret] = semaphore.NewWeighted(maxReconciles)
	}
	r.limiter = d.limiters[kubeconfigSecret]
	if d.ctx.Err() == nil {
		release := d.Access.clients.Retain(kubeconfigSecret)
		d.running.Go(func() {
			defer release()
			r.run(d.ctx)
		})
	}
	return r
}

// Learn takes in Records that have appeared since the Driver started, as they do in a restore from backup. They may come
// from a cache, so each is read again.
func (d *Driver) Learn(ctx context.Context, records []*v1alpha1.Record) error {
	for _, cached := range records {
		if d.resourceNamed(cached.Name) != nil {
			continue
		}
		record, err := d.recordStore().Get(ctx, cached.Name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		d.mu.Lock()
		if record.UID == cached.UID && d.resources[record.Name] == nil {
			d.startResource(record.Name, record.Spec.KubeconfigSecret, record)
		}
		d.mu.Unlock()
	}
	return nil
}

// resourceNamed takes the lock, and returns nil if no resource has a Record of that name.
func (d *Driver) resourceNamed(record string) *Resource {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.resources[record]
}
