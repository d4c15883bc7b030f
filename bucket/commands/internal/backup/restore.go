package backup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
)

var errDiffers = errors.New("the bucket has another object of that name, which is kept; --overwrite replaces it")

type restore struct {
	*run
	catalog   catalog
	overwrite bool
	// found counts the backup's copies.
	found atomic.Int64
	// differing counts the objects that were kept in place of their copies.
	differing atomic.Int64
	// hasty is the bucket with few retries, for reads whose failure only means that the object is written again.
	hasty Place
}

// Restore puts a backup's objects into a bucket. It writes nothing to the backup and deletes no object but its own mark.
// Without overwrite it replaces nothing either.
func Restore(ctx context.Context, options Options, overwrite bool) (Result, error) {
	stored, found, err := readCatalog(ctx, options.Remote)
	if err != nil {
		return Result{}, err
	}
	if !found {
		return Result{}, fmt.Errorf("there is no backup at %s; give the URL that `platformd bucket backup` was given", options.Remote)
	}
	r := &restore{run: newRun(options, options.Remote), catalog: stored, overwrite: overwrite}
	r.hasty = r.Store
	r.hasty.Client = s3.New(r.Store.Client.Options(), func(o *s3.Options) { o.RetryMaxAttempts = 2 })
	if err := markRestoring(ctx, r.Store); err != nil {
		return Result{}, err
	}
	if stored.Complete.IsZero() {
		r.Progress.Say("this backup of %s has had no complete run, so it may lack objects", stored.Owner.SystemBucket)
	} else {
		r.Progress.Say("this is the backup of %s, last complete at %s", stored.Owner.SystemBucket, stored.Complete.Format(time.RFC3339))
	}

	var objects, bytes int64
	for e, err := range r.copies(ctx) {
		if err != nil {
			return Result{}, err
		}
		objects, bytes = objects+1, bytes+e.size
		r.Progress.advance(1, e.size)
	}
	r.Progress.begin(objects, bytes)
	err = forEach(ctx, r.Concurrency, r.copies(ctx), r.visit)
	isUnfinished := r.result.Failed > r.differing.Load()
	if err == nil && !isUnfinished {
		err = unmarkRestoring(ctx, r.Store)
	}
	switch {
	case err != nil:
	case isUnfinished:
		err = fmt.Errorf("%d objects are not restored, as listed above; the bucket's backups fail until a restore succeeds, or you delete its object %s", r.result.Failed, restoringName)
	case r.result.Failed > 0:
		err = fmt.Errorf("%d objects are not restored, as listed above", r.result.Failed)
	case r.found.Load() < stored.Objects:
		err = fmt.Errorf("the backup has only %d of the %d objects that its last complete run left; those are restored", r.found.Load(), stored.Objects)
	}
	return r.result, err
}

// copies lists both folders, by their paths.
func (r *restore) copies(ctx context.Context) listing {
	return func(yield func(entry, error) bool) {
		for _, folder := range []string{objectsFolder, renamedFolder} {
			for e, err := range r.Remote.list(ctx, folder) {
				e.name = folder + e.name
				if !yield(e, err) || err != nil {
					return
				}
			}
		}
	}
}

func (r *restore) visit(ctx context.Context, listed entry) error {
	isCopy := false
	err := r.work(ctx, listed, func(sent func(int64)) (outcome, error) {
		stored, exists, err := r.Remote.head(ctx, listed.name)
		if err != nil {
			return 0, sourceError{err}
		}
		var m mark
		if m, isCopy = r.catalog.markOf(listed.name, stored); !isCopy {
			if exists {
				r.Progress.Say("%q is left out, since platformd did not write it", listed.name)
			}
			return passedOver, nil
		}
		n, err := m.readNote(ctx, r.Remote)
		if err == nil && (stored.size != n.Size || pathOf(n.Name) != listed.name) {
			err = errDamaged
		}
		if err != nil {
			return 0, sourceError{err}
		}
		return r.update(ctx, version{r.Remote, listed.name, stored.etag, stored.size}, n, sent)
	})
	if isCopy {
		r.found.Add(1)
	}
	return err
}

// update brings one object of the bucket to what a note describes.
func (r *restore) update(ctx context.Context, from version, n note, sent func(int64)) (outcome, error) {
	readFrom := r.Store
	if r.overwrite {
		readFrom = r.hasty
	}
	// An object that has lost a block still has its size and ETag, so only a read shows that it needs replacing.
	exists, matches, err := r.compare(ctx, n, readFrom, r.VerifyAll || r.overwrite)
	switch {
	case matches:
		return unchanged, nil
	case err != nil && (!exists || !r.overwrite):
		return 0, err
	case exists && !r.overwrite:
		r.differing.Add(1)
		return 0, errDiffers
	}

	u := &upload{from: from, to: r.Store, path: n.Name, exclusive: !r.overwrite, sent: sent, headers: n.forUpload, started: func(string) error { return nil }}
	u.approve = func(digests []string) error {
		if slices.Equal(digests, n.Digests) {
			return nil
		}
		if u.uploadID != "" {
			_ = r.Store.abort(ctx, n.Name, u.uploadID) // The store also removes old uploads by itself.
		}
		return sourceError{fmt.Errorf("%w: it does not have the bytes that were backed up", errDamaged)}
	}
	if partCount(n.Size) > 1 {
		if u.resumed, err = r.resume(ctx, n); err != nil {
			return 0, err
		}
	}
	_, err = r.transfer(ctx, u)
	if status := statusOf(err); status == http.StatusPreconditionFailed || status == http.StatusConflict {
		return 0, errChanged
	}
	if err != nil {
		return 0, err
	}
	if _, matches, err := r.compare(ctx, n, r.Store, true); !matches {
		return 0, errors.Join(errors.New("it does not read back as it was written; unless a program has changed it, restore with --overwrite"), brief(err))
	}
	return copied, nil
}

// compare reads the bucket's object only if it must, or if its ETag leaves the answer open.
func (r *restore) compare(ctx context.Context, n note, readFrom Place, mustRead bool) (exists, matches bool, _ error) {
	present, exists, err := describe(ctx, r.Store, n.Name)
	if !exists || present.Size != n.Size || !present.equal(n.attributes) {
		return exists, false, err
	}
	if present.ETag == n.ETag && !mustRead {
		return true, true, nil
	}
	matches, err = version{readFrom, n.Name, present.ETag, present.Size}.holds(ctx, n)
	return true, matches, err
}

// resume looks for an upload of the name that has nothing but parts of this copy.
func (r *restore) resume(ctx context.Context, n note) (unfinished, error) {
	// Uploads of the name itself come before those of longer names, so one page has them.
	uploads, err := r.Store.Client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &r.Store.Bucket, Prefix: &n.Name, EncodingType: s3types.EncodingTypeUrl})
	if err != nil {
		return unfinished{}, err
	}
	isAlien := func(part s3types.Part) bool {
		index := int(aws.ToInt32(part.PartNumber)) - 1
		return index < 0 || index >= len(n.Digests) || bareETag(part.ETag) != n.Digests[index]
	}
	for _, candidate := range uploads.Uploads {
		if decodeName(candidate.Key, uploads.EncodingType) != n.Name {
			continue
		}
		parts, _, err := r.Store.listParts(ctx, n.Name, aws.ToString(candidate.UploadId))
		if err != nil {
			return unfinished{}, err
		}
		if len(parts) > 0 && !slices.ContainsFunc(parts, isAlien) {
			resumed := resumable(aws.ToString(candidate.UploadId), parts, n.Size)
			r.Progress.Say("%q goes on after part %d of %d", n.Name, len(resumed.parts), partCount(n.Size))
			return resumed, nil
		}
	}
	return unfinished{}, nil
}
