package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/precondition"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/shared/accesskey"
)

// takeCondition moves a write's condition out of the request for Garage, which would ignore it.
func takeCondition(x *exchange) (precondition.Condition, error) {
	condition, err := precondition.Parse(x.out.header)
	if err != nil {
		return condition, err
	}
	if condition.ComparesContent() && !x.caller.Grants.Has(accesskey.Read) {
		return condition, s3error.AccessDenied("If-Match with an ETag needs the grant %q too, and this key has %q.", accesskey.Read, x.caller.Grants)
	}
	x.out.header.Del("If-Match")
	x.out.header.Del("If-None-Match")
	return condition, nil
}

// readObject returns the state of the object that x would change. It needs the exclusive lock.
func (s *sequencer) readObject(ctx context.Context, x *exchange, inDoubt bool) (precondition.Object, error) {
	if !inDoubt {
		// A key that only writes may ask whether the object exists.
		key := s.root.Internal(x.caller.Bucket, x.caller.Grants|accesskey.Read)
		status, h, _, err := s.s3.head(ctx, garageRequest{key: key, path: x.out.path})
		switch {
		case err != nil:
			return precondition.Object{}, err
		case status == http.StatusOK:
			return precondition.Object{Exists: true, ETag: h.Get("Etag")}, nil
		case status == http.StatusNotFound:
			return precondition.Object{}, nil
		case status != http.StatusBadRequest:
			return precondition.Object{}, headRefusal(status, "The object")
		}
		// The object is encrypted with a caller's key. Only the admin API tells its ETag without that.
	}
	latest, err := s.latestVersion(ctx, x, inDoubt)
	return precondition.Object{Exists: latest.HasContent(), ETag: latest.ETag}, err
}

var errMemberSilent = s3error.Unavailable("A write of this object may have been cut short, and not every replica answers to say what became of it. " +
	"Nothing was written. See `kubectl get module/system-s3`, and try again.")

// latestVersion returns the last write of the object that has finished. A read through one member finds every
// acknowledged write. One that was cut short may be on a single member, so in doubt all are asked.
func (s *sequencer) latestVersion(ctx context.Context, x *exchange, inDoubt bool) (garage.ObjectVersion, error) {
	if !inDoubt {
		versions, err := s.members.local.ObjectVersions(ctx, x.caller.Bucket, x.storedName())
		return garage.LatestVersion(versions), err
	}
	garages, err := s.members.garages()
	if err != nil {
		return garage.ObjectVersion{}, fmt.Errorf("%w: %w", errMemberSilent, err)
	}
	ctx, cancel := context.WithTimeout(ctx, exclusiveWait)
	defer cancel()
	found := make([][]garage.ObjectVersion, len(garages))
	reads, ctx := errgroup.WithContext(ctx)
	for i, member := range garages {
		reads.Go(func() (err error) {
			found[i], err = member.ObjectVersions(ctx, x.caller.Bucket, x.storedName())
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		s.locks.viewWanted.raise()
		return garage.ObjectVersion{}, fmt.Errorf("%w: %w", errMemberSilent, err)
	}
	return garage.LatestVersion(slices.Concat(found...)), nil
}

var errNotLatest = errors.New("a write that was cut short is newer than this one")

// confirmWrite checks that a conditional write, which Garage has acknowledged, is the object's latest.
//
// Garage orders writes by the time at which they began, and drops one that began before the present version. That cannot
// happen to a write that read the present version under the lock. But an upload that streams began before it took the
// lock, a copy goes by its node's clock alone, and in doubt Garage may have missed the present version.
func (s *sequencer) confirmWrite(ctx context.Context, x *exchange, resp *http.Response, inDoubt bool) error {
	mayBeOlder := x.op == copyObject || (x.op == putObject && x.out.streams())
	if !mayBeOlder && !inDoubt {
		return nil
	}
	latest, err := s.latestVersion(ctx, x, inDoubt)
	if err != nil {
		// Not wrapped: a refusal would say that nothing was stored.
		return fmt.Errorf("check the outcome of a conditional write: %s", err.Error())
	}
	var isOurs bool
	switch x.op {
	case deleteObject:
		isOurs = !latest.HasContent()
	case completeUpload:
		isOurs = latest.ID == x.target.Query.Get("uploadId")
	default:
		isOurs = latest.ID == resp.Header.Get("X-Amz-Version-Id")
	}
	switch {
	case isOurs:
		return nil
	case inDoubt:
		return errNotLatest
	default:
		return s3error.WriteConflict("The object was written or deleted while this write was under way. Nothing was written. Try again.")
	}
}

// requireLatestIsRead fails if a read through this member misses a write that another has.
func (s *sequencer) requireLatestIsRead(ctx context.Context, x *exchange) error {
	anywhere, err := s.latestVersion(ctx, x, true)
	if err != nil {
		return err
	}
	here, err := s.latestVersion(ctx, x, false)
	if err == nil && here.ID != anywhere.ID {
		return s3error.Unavailable("A write of this object was cut short, and has not reached every replica yet. Nothing was written. Try again.")
	}
	return err
}
