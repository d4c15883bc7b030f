package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	// maxUnverified bounds the catalog. A service that loses so many copies is not worth going on with.
	maxUnverified = 200
	// saveTimeout is for the catalog of a run that is being stopped.
	saveTimeout = 15 * time.Second
)

var errForeign = errors.New("the backup has an object of that name which platformd did not write; move it away")

// Policy is what only a backup is told.
type Policy struct {
	Owner Owner
	// Adopt takes over the backup of another bucket.
	Adopt bool
	// MaxDeletePercent is the largest share of the backup's copies that one run may delete.
	MaxDeletePercent int
}

type backup struct {
	*run
	catalog catalog
	// unverified is guarded by mu.
	unverified map[string]bool
	// created counts the copies that no listing has shown yet.
	created atomic.Int64
}

// Backup makes the other service's prefix a copy of the bucket. It deletes only after everything else has succeeded.
func Backup(ctx context.Context, options Options, policy Policy) (Result, error) {
	b := &backup{run: newRun(options, options.Store), unverified: map[string]bool{}}
	began, err := b.storeTime(ctx)
	if err != nil {
		return Result{}, err
	}
	if err := checkNotRestoring(ctx, b.Store); err != nil {
		return Result{}, err
	}
	if err := b.openCatalog(ctx, policy); err != nil {
		return Result{}, err
	}
	found, err := b.survey(ctx, func(original entry) { b.Progress.advance(1, original.size) })
	if err != nil {
		return Result{}, err
	}
	// This comes before any copy too: a program that starts afresh on an emptied bucket reuses names.
	if err := checkLoss(found.kept, found.missing, policy.MaxDeletePercent); err != nil {
		return Result{}, err
	}
	if b.catalog.Owner != policy.Owner {
		b.catalog.Owner, b.catalog.Complete = policy.Owner, time.Time{}
		if err := b.catalog.save(ctx, b.Remote); err != nil {
			return Result{}, err
		}
	}

	b.Progress.begin(found.objects, found.bytes)
	err = forEach(ctx, b.Concurrency, join(b.Store.list(ctx, ""), b.Remote.list(ctx, objectsFolder)), b.visit)
	if err == nil && b.result.Failed > 0 {
		err = fmt.Errorf("%d objects are not backed up, as listed above, so nothing was deleted", b.result.Failed)
	}
	if err != nil {
		return b.result, errors.Join(err, b.saveUnverified(ctx))
	}
	b.catalog.Complete, b.catalog.Objects, b.catalog.Unverified = began, found.kept+b.created.Load(), nil
	b.catalog.UnreadSince = time.Time{}
	if err := b.catalog.save(ctx, b.Remote); err != nil {
		return b.result, err
	}
	if b.result.Deleted, err = b.prune(ctx, found, policy.MaxDeletePercent); err != nil {
		return b.result, err
	}
	if err := b.sweepNotes(ctx); err != nil {
		return b.result, err
	}
	return b.result, b.checkListed(ctx)
}

// storeTime also shows that the bucket can be read, before anything is written elsewhere.
func (b *backup) storeTime(ctx context.Context) (time.Time, error) {
	reply, err := b.Store.Client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &b.Store.Bucket, MaxKeys: new(int32(1)), EncodingType: "url"})
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot list the bucket, which takes the read grant: %w", brief(err))
	}
	now, dated := awsmiddleware.GetServerTime(reply.ResultMetadata)
	if !dated {
		now = time.Now()
	}
	return now.UTC(), nil
}

func (b *backup) openCatalog(ctx context.Context, policy Policy) error {
	stored, found, err := readCatalog(ctx, b.Remote)
	if err == nil && !found {
		stored, err = createCatalog(ctx, b.Remote, policy.Owner)
	}
	if err != nil {
		return err
	}
	if err := checkOwner(stored.Owner, policy.Owner, policy.Adopt); err != nil {
		return fmt.Errorf("%s is taken: %w", b.Remote, err)
	}
	if stored.UnreadSince.IsZero() {
		if stored.UnreadSince, err = catalogDate(ctx, b.Remote); err != nil {
			return err
		}
	}
	b.catalog = stored
	for _, name := range stored.Unverified {
		b.unverified[name] = true
	}
	return nil
}

func (b *backup) saveUnverified(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(b.unverified))
	if slices.Equal(names, b.catalog.Unverified) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	b.catalog.Unverified = names
	return b.catalog.save(ctx, b.Remote)
}

func (b *backup) visit(ctx context.Context, p pair) error {
	if p.original == nil || p.original.name == restoringName {
		return nil
	}
	name := p.original.name
	mustRead := b.VerifyAll || slices.Contains(b.catalog.Unverified, name) || p.copy != nil && mayBeUnread(p.copy.modified, b.catalog.UnreadSince)
	err := b.work(ctx, *p.original, func(sent func(int64)) (outcome, error) {
		if isPlain(name) && !mustRead && isSurelyUnchanged(p, b.catalog.Complete) {
			return unchanged, nil
		}
		return b.update(ctx, p, mustRead, sent)
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && len(b.unverified) > maxUnverified {
		return fmt.Errorf("gave up, since over %d copies do not read back as they were written; check the other service", maxUnverified)
	}
	return err
}

// update brings one object's copy up to date.
func (b *backup) update(ctx context.Context, p pair, mustRead bool, sent func(int64)) (outcome, error) {
	name := p.original.name
	source, exists, err := describe(ctx, b.Store, name)
	if statusOf(err) == http.StatusBadRequest {
		err = errors.New("the store refuses to show it, as it does with an object that is encrypted with its writer's key")
	}
	if err != nil {
		return 0, sourceError{err}
	}
	if !exists {
		return passedOver, nil
	}
	stored, hasCopy, err := b.Remote.head(ctx, pathOf(name))
	if err != nil {
		return 0, err
	}
	m, isOurs := b.catalog.markOf(pathOf(name), stored)
	if hasCopy && !isOurs {
		return 0, errForeign
	}
	if hasCopy && p.copy == nil && isPlain(name) {
		b.created.Add(1)
	}
	if hasCopy && p.copy == nil {
		// No listing has dated this copy, and a HEAD gives whole seconds.
		mustRead = mustRead || mayBeUnread(stored.modified, b.catalog.UnreadSince.Truncate(time.Second))
	}
	if hasCopy && m.stamp == source.stamp() && stored.size == source.Size {
		if !mustRead {
			return unchanged, nil
		}
		err := b.readBack(ctx, source)
		if err == nil || ctx.Err() != nil {
			return unchanged, err
		}
		b.Progress.Say("%q is copied again: %s", name, brief(err))
	}
	if err := b.copy(ctx, source, sent); err != nil {
		return 0, err
	}
	if !hasCopy {
		b.created.Add(1)
	}
	return copied, b.readBack(ctx, source)
}

func (b *backup) copy(ctx context.Context, source original, sent func(int64)) error {
	from := version{b.Store, source.Name, source.ETag, source.Size}
	n := note{original: source, PartSize: partSizeFor(source.Size)}
	saveNote := func() error { return b.Remote.writeJSON(ctx, notesFolder+source.stamp(), n, nil) }
	var resumed unfinished
	if partCount(source.Size) > 1 {
		earlier, err := mark{stamp: source.stamp()}.readNote(ctx, b.Remote)
		if err == nil {
			n = earlier
			resumed, err = b.resume(ctx, from, earlier.UploadID)
		}
		if err != nil && !errors.Is(err, errDamaged) {
			return err
		}
	}
	_, err := b.transfer(ctx, &upload{
		from: from, to: b.Remote, path: pathOf(source.Name), resumed: resumed, sent: sent,
		headers: func() map[string]string { return b.catalog.headersFor(n) },
		started: func(uploadID string) error {
			n.UploadID = uploadID
			return saveNote()
		},
		approve: func(digests []string) error {
			if len(digests) == 1 && isMD5(source.ETag) && digests[0] != source.ETag {
				return sourceError{errors.New("the store gave other bytes than its ETag says; see `platformd doctor`")}
			}
			if n.Digests = digests; n.inline() != "" {
				return nil
			}
			return saveNote()
		},
	})
	return err
}

// resume finds the parts that an earlier run has sent of this very version.
func (b *backup) resume(ctx context.Context, from version, uploadID string) (unfinished, error) {
	parts, exists, err := b.Remote.listParts(ctx, pathOf(from.path), uploadID)
	if !exists {
		return unfinished{}, err
	}
	resumed := resumable(uploadID, parts, from.size)
	if len(resumed.parts) == 0 {
		return resumed, nil
	}
	// A service that encrypts with managed keys has ETags that are no digests. Those parts are then read again, though not sent.
	first, err := from.digests(ctx, 1)
	if err == nil && first[0] != resumed.digests[0] {
		resumed.digests, err = from.digests(ctx, len(resumed.parts))
	}
	b.Progress.Say("%q goes on after part %d of %d", from.path, len(resumed.parts), partCount(from.size))
	return resumed, err
}

// readBack reads a copy as a restore would. One that fails is remembered, since it looks right from outside.
func (b *backup) readBack(ctx context.Context, source original) error {
	err := b.checkCopy(ctx, source)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		delete(b.unverified, source.Name)
		return nil
	}
	b.unverified[source.Name] = true
	// The cause is not wrapped, so that nothing takes it for a fault or a change of the original.
	return fmt.Errorf("its copy does not read back: %s", brief(err).Error())
}

func (b *backup) checkCopy(ctx context.Context, source original) error {
	path := pathOf(source.Name)
	stored, _, err := b.Remote.head(ctx, path)
	m, isOurs := b.catalog.markOf(path, stored)
	if !isOurs || m.stamp != source.stamp() {
		return cmp.Or(err, errors.New("it lacks the metadata that it was given"))
	}
	n, err := m.readNote(ctx, b.Remote)
	if err != nil {
		return err
	}
	if whole, err := (version{b.Remote, path, stored.etag, stored.size}).holds(ctx, n); !whole {
		return cmp.Or(err, errDamaged)
	}
	return nil
}

// checkListed fails if the service has copies that it does not list, since a restore would not find them. MinIO hides
// a/b while there is an object a. It comes after the deletions, which may uncover some.
func (b *backup) checkListed(ctx context.Context) error {
	if b.created.Load() == 0 {
		return nil
	}
	unlisted := func(yield func(pair, error) bool) {
		for p, err := range join(b.Store.list(ctx, ""), b.Remote.list(ctx, objectsFolder)) {
			if (err != nil || p.copy == nil && isPlain(p.original.name)) && !yield(p, err) {
				return
			}
		}
	}
	return forEach(ctx, b.Concurrency, unlisted, func(ctx context.Context, p pair) error {
		_, isHidden, err := b.Remote.head(ctx, pathOf(p.original.name))
		if isHidden {
			return fmt.Errorf("the other service does not list the copy of %q, so a restore would miss it; "+
				"if another object has the name of one of its folders, rename that, or use another service", p.original.name)
		}
		return brief(err)
	})
}
