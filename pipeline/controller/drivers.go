package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/takeover"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/loop"
)

// account is a ServiceAccount.
type account struct{ namespace, name string }

type sharedAccess struct {
	*engine.Access
	users int
}

// runState is what the leader remembers of one Run's name. Only that key's reconcile touches it.
type runState struct {
	// drivers has more than one only while a Run has the name of an earlier one whose account has kept something.
	drivers map[string]*engine.Driver
	// declaredVersion names the Run and generation that the driver was last told of, and invalid says why that does not compile.
	declaredVersion string
	invalid         error
	// lastValid is the Run as it was when the driver was last given its resources.
	lastValid *v1alpha1.Run
	// savedPlan is what an invalid Run's status should hold of that.
	savedPlan string
	// ordinaryDeletions has the deleted objects whose deletion was found not to come from an uninstall.
	ordinaryDeletions sets.Set[types.UID]
	// lastStatus identifies the last status that was written, at lastStatusAt.
	lastStatus   string
	lastStatusAt time.Time
	// recordCount is the number of Records, to which the cost of a reconcile is proportional. Drivers read it.
	recordCount atomic.Int64
	// takenOver is the UID of a program's Run that is now the daemon's.
	takenOver     types.UID
	leaseObserver takeover.LeaseObserver
}

// lead gives the drivers the leader's context, and stops them before the Lease is given up.
func (c *controller) lead(ctx context.Context) error {
	c.term.Store(&ctx)
	stopExporting := c.metrics.export()
	defer stopExporting()
	<-ctx.Done()
	c.mu.Lock()
	drivers := slices.Collect(maps.Keys(c.running))
	c.mu.Unlock()
	for _, driver := range drivers {
		driver.Stop()
	}
	return nil
}

func (c *controller) state(key loop.Key) *runState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states[key] == nil {
		c.states[key] = &runState{drivers: map[string]*engine.Driver{}, ordinaryDeletions: sets.New[types.UID]()}
	}
	return c.states[key]
}

// forget stops all work on a Run's name.
func (c *controller) forget(key loop.Key, s *runState) {
	for name := range s.drivers {
		c.stopDriver(s, name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.states, key)
}

// driver returns the one that acts as a ServiceAccount, starting it if need be.
func (c *controller) driver(ctx context.Context, key loop.Key, s *runState, name string) (*engine.Driver, error) {
	if driver := s.drivers[name]; driver != nil {
		return driver, nil
	}
	term := c.term.Load()
	if term == nil {
		return nil, loop.Wait(10 * time.Millisecond)
	}
	if err := c.policy.verify(ctx); err != nil {
		return nil, err
	}
	who := account{key.Namespace, name}
	access, err := c.acquireAccess(who)
	if err != nil {
		return nil, err
	}
	driver, err := engine.NewDriver(*term, engine.Config{
		Home: c.api, Access: access, Namespace: key.Namespace, Run: key.Name, Account: name, Log: c.rt.Log, Patience: c.removalTimeout,
		MayWrite:    func() error { return daemon.MayWrite(*term) },
		OnChange:    func() { c.loop.AddAfter(key, batchDelay(s.recordCount.Load())) },
		OnEvent:     c.metrics.count,
		BindingMode: c.bindingMode,
		NamespaceEnding: func(ctx context.Context) bool {
			namespace, err := c.rt.Kube.CoreV1().Namespaces().Get(ctx, key.Namespace, metav1.GetOptions{})
			return err == nil && namespace.DeletionTimestamp != nil
		},
	})
	if err != nil {
		c.releaseAccess(who)
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.drivers[name] = driver
	c.running[driver] = true
	return driver, nil
}

// batchDelay lets the changes of a large Run pile up, so that one reconcile reports many of them.
func batchDelay(recordCount int64) time.Duration {
	return 10*time.Millisecond + time.Duration(recordCount)*100*time.Microsecond
}

// bindingMode reads with the daemon's own rights, since few accounts have any outside their namespace. A Run learns no
// more from it than the events of its claim would say.
func (c *controller) bindingMode(ctx context.Context, name string) (storagev1.VolumeBindingMode, error) {
	class, err := c.rt.Kube.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return ptr.Deref(class.VolumeBindingMode, storagev1.VolumeBindingImmediate), nil
}

func (c *controller) stopDriver(s *runState, name string) {
	driver := s.drivers[name]
	driver.Stop()
	delete(s.drivers, name)
	s.declaredVersion = ""
	s.lastValid = nil
	c.releaseAccess(account{driver.Namespace, name})
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, driver)
}

// refusal says why the daemon does not act as an account, or "" if it does.
func (c *controller) refusal(who account) string {
	switch {
	case who.name == "": // client-go would send no impersonation header at all.
		return "It names no ServiceAccount; set spec.serviceAccountName."
	case who == account{c.rt.Namespace, daemon.Name}:
		return "A Run cannot act as platformd's own ServiceAccount; make it again with another."
	}
	return ""
}

func (c *controller) acquireAccess(who account) (*engine.Access, error) {
	if refusal := c.refusal(who); refusal != "" {
		return nil, loop.Stall(errors.New(refusal))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.accesses[who] == nil {
		config := rest.CopyConfig(c.rt.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + who.namespace + ":" + who.name}
		access, err := engine.NewAccess(config, who.namespace, nil, c.rt.Log.With("account", who.namespace+"/"+who.name))
		if err != nil {
			return nil, err
		}
		c.accesses[who] = &sharedAccess{Access: access}
	}
	c.accesses[who].users++
	return c.accesses[who].Access, nil
}

func (c *controller) releaseAccess(who account) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accesses[who].users--
	if c.accesses[who].users == 0 {
		c.accesses[who].Close()
		delete(c.accesses, who)
	}
}
