package catalog

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

var (
	now     = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	ownID   = accesskey.BucketID{1}
	otherID = accesskey.BucketID{2}
)

type bucketOption func(*v1alpha1.SystemBucket)

// systemBucket returns a new SystemBucket in the namespace ops.
func systemBucket(name, size string, options ...bucketOption) *v1alpha1.SystemBucket {
	b := &v1alpha1.SystemBucket{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: name, Generation: 1, CreationTimestamp: metav1.NewTime(now)},
		Spec:       v1alpha1.SystemBucketSpec{Size: size},
	}
	for _, option := range options {
		option(b)
	}
	return b
}

// logs returns the SystemBucket that most rows are about.
func logs(options ...bucketOption) *v1alpha1.SystemBucket {
	return systemBucket("logs", "100", options...)
}

func bucketName(name string) bucketOption {
	return func(b *v1alpha1.SystemBucket) { b.Spec.BucketName = name }
}

func size(size string) bucketOption { return func(b *v1alpha1.SystemBucket) { b.Spec.Size = size } }

func older(b *v1alpha1.SystemBucket) { b.CreationTimestamp = metav1.NewTime(now.Add(-time.Hour)) }

func unlabelled(b *v1alpha1.SystemBucket) { b.Namespace = "unlabelled" }

func retained(b *v1alpha1.SystemBucket) {
	b.Annotations = map[string]string{v1alpha1.RetainAnnotation: "true"}
}

func deleted(b *v1alpha1.SystemBucket) {
	b.DeletionTimestamp = new(metav1.NewTime(now))
	b.Finalizers = []string{v1alpha1.Finalizer}
}

// ready gives the status of a SystemBucket that has the bucket ownID, with a quota of 100 bytes.
func ready(b *v1alpha1.SystemBucket) {
	b.Status = WithStatus(b, healthy(), now.Add(-time.Hour)).Status
}

func healthy() Observation {
	published, _ := ConnectionCondition(logs(), nil)
	return Observation{Allocation: Allocation{Quota: 100}, Stored: stored(), Endpoint: "https://s3", Ready: provisioned(), Connection: published}
}

type entryOption func(*Entry)

// stored returns the bucket of ops/logs, read, with a quota of 100 bytes.
func stored(options ...entryOption) *Entry {
	e := &Entry{ReadAt: now, Bucket: garage.Bucket{
		ID:      ownID,
		Aliases: []string{OwnerAlias(cache.NewObjectName("ops", "logs")), "ops-logs"},
		Quotas:  garage.Quotas{MaxSize: new(int64(100)), MaxObjects: new(int64(0))},
	}}
	for _, option := range options {
		option(e)
	}
	return e
}

func named(name string) entryOption { return func(e *Entry) { e.Aliases[1] = name } }

func ownedBy(namespace, name string) entryOption {
	return func(e *Entry) { e.Aliases[0] = OwnerAlias(cache.NewObjectName(namespace, name)) }
}

func quota(bytes int64) entryOption { return func(e *Entry) { e.Quotas.MaxSize = &bytes } }

func nameless(e *Entry) { e.Aliases = e.Aliases[:1] }

func ownerless(e *Entry) { e.Aliases = e.Aliases[1:] }

func another(e *Entry) { e.ID = otherID }

func deleting(e *Entry) { e.Aliases = append(e.Aliases, DeletingAlias(e.ID)) }

func unread(e *Entry) { *e = Entry{Bucket: garage.Bucket{ID: e.ID, Aliases: e.Aliases}} }

func buckets(list ...*v1alpha1.SystemBucket) []*v1alpha1.SystemBucket { return list }

func entries(list ...*Entry) (values []Entry) {
	for _, e := range list {
		values = append(values, *e)
	}
	return values
}

// inputOf describes a store with room for 1,000 bytes.
func inputOf(buckets []*v1alpha1.SystemBucket, stored []Entry) AllocationInput {
	return AllocationInput{
		Buckets:   buckets,
		Stored:    stored,
		Listed:    true,
		IsAllowed: func(namespace string) bool { return namespace != "unlabelled" },
		Fits: func(total int64) error {
			if total > 1000 {
				return errors.New("the store is too small")
			}
			return nil
		},
	}
}

// summary writes a condition as Status/Reason: Message.
func summary(c metav1.Condition) string {
	return fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message)
}
