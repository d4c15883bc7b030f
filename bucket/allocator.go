package bucket

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// allocator gathers the input of catalog.Allocate from the caches. It makes no calls.
type allocator struct {
	buckets *kube.Cache[*v1alpha1.SystemBucket]
	// namespaces holds only those that have the label.
	namespaces *kube.Cache[*corev1.Namespace]
	inventory  *inventory
	store      *store.Store
}

func (a *allocator) allocate() catalog.Allocations { return catalog.Allocate(a.input()) }

// allocateAlone leaves all other buckets out. See catalog.CanAllocateAlone.
func (a *allocator) allocateAlone(b *v1alpha1.SystemBucket, own catalog.Entry) catalog.Allocations {
	return catalog.Allocate(a.inputFor([]*v1alpha1.SystemBucket{b}, []catalog.Entry{own}, true))
}

func (a *allocator) input() catalog.AllocationInput {
	stored, listed := a.inventory.all()
	return a.inputFor(a.buckets.List(), stored, listed || len(stored) > 0)
}

func (a *allocator) inputFor(buckets []*v1alpha1.SystemBucket, stored []catalog.Entry, listed bool) catalog.AllocationInput {
	return catalog.AllocationInput{Buckets: buckets, Stored: stored, Listed: listed, Fits: a.store.Fits, IsAllowed: a.isLabelled}
}

func (a *allocator) isLabelled(namespace string) bool {
	_, labelled := a.namespaces.Get("", namespace)
	return labelled
}

// demand tells the store what to grow for. That is nothing until it is known which names are taken and what retained
// buckets hold.
func (a *allocator) demand(storeIsBlank bool) store.Demand {
	if storeIsBlank {
		a.inventory.reset()
		allocations := catalog.Allocate(a.inputFor(a.buckets.List(), nil, true))
		return store.Demand{Bytes: allocations.Total, Complete: true}
	}
	stored, listed := a.inventory.all()
	if !listed {
		return store.Demand{}
	}
	allocations := catalog.Allocate(a.inputFor(a.buckets.List(), stored, true))
	if len(allocations.UnreadRetained()) > 0 {
		return store.Demand{}
	}
	return store.Demand{
		Bytes:            allocations.Total - allocations.Unconfirmed,
		UnconfirmedBytes: allocations.Unconfirmed,
		Retained:         allocations.RetainedStatus(),
		Complete:         true,
	}
}
