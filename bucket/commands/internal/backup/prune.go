package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

// findings are what a run learns before it changes anything.
type findings struct {
	// objects and bytes are the bucket's.
	objects, bytes int64
	// kept and missing count the backup's copies, by whether the bucket still has their originals.
	kept, missing int64
}

func (b *backup) survey(ctx context.Context, listed func(entry)) (found findings, err error) {
	var kept, missing atomic.Int64
	count := func(original entry) {
		found.objects++
		found.bytes += original.size
		listed(original)
	}
	err = b.walkCopies(ctx, count, func(_ context.Context, _ string, hasOriginal bool) error {
		if hasOriginal {
			kept.Add(1)
		} else {
			missing.Add(1)
		}
		return nil
	})
	found.kept, found.missing = kept.Load(), missing.Load()
	return found, err
}

// prune deletes the copies whose originals are gone. The first survey may be hours old, so it makes another, and deletes
// no more than that one has counted.
func (b *backup) prune(ctx context.Context, first findings, maxPercent int) (deleted int64, _ error) {
	if first.missing == 0 {
		return 0, nil
	}
	latest, err := b.survey(ctx, func(entry) {})
	if err != nil {
		return 0, err
	}
	// The copies that this run has added must not make the loss look smaller.
	kept, allowed := min(first.kept, latest.kept), latest.missing
	if err := checkLoss(kept, allowed, maxPercent); err != nil {
		return 0, err
	}
	if err := checkNotRestoring(ctx, b.Store); err != nil {
		return 0, err
	}
	var claimed, done atomic.Int64
	err = b.walkCopies(ctx, func(entry) {}, func(ctx context.Context, path string, hasOriginal bool) error {
		if hasOriginal || claimed.Add(1) > allowed {
			return nil
		}
		if err := b.Remote.remove(ctx, path); err != nil {
			return fmt.Errorf("cannot delete %s%s: %w", b.Remote, path, brief(err))
		}
		done.Add(1)
		return nil
	})
	if missing := claimed.Load(); err == nil && checkLoss(max(kept+allowed-missing, 0), missing, maxPercent) != nil {
		err = fmt.Errorf("the bucket lost over %d%% of its objects while %d copies were being deleted; restore the others", maxPercent, done.Load())
	}
	return done.Load(), err
}

// walkCopies calls listed for each object of the bucket in turn, and visit for the backup's copies, several at a time.
// A copy is said to have no original only if this backup wrote it and the store has denied the name itself.
func (b *backup) walkCopies(ctx context.Context, listed func(entry), visit func(ctx context.Context, path string, hasOriginal bool) error) error {
	examine := func(ctx context.Context, path string) error {
		name, isOurs, err := b.originalOf(ctx, path)
		if err == nil && !isOurs {
			return nil
		}
		var exists bool
		if err == nil {
			_, exists, err = b.Store.head(ctx, name)
		}
		if err != nil {
			return fmt.Errorf("cannot tell whether %s%s is still needed: %w", b.Remote, path, brief(err))
		}
		return visit(ctx, path, exists)
	}
	pairs := func(yield func(pair, error) bool) {
		for p, err := range join(b.Store.list(ctx, ""), b.Remote.list(ctx, objectsFolder)) {
			if p.original != nil {
				listed(*p.original)
			}
			if (p.copy != nil || err != nil) && !yield(p, err) {
				return
			}
		}
	}
	err := forEach(ctx, b.Concurrency, pairs, func(ctx context.Context, p pair) error {
		if p.original != nil && isPlain(p.copy.name) {
			return visit(ctx, objectsFolder+p.copy.name, true)
		}
		return examine(ctx, objectsFolder+p.copy.name)
	})
	if err != nil {
		return err
	}
	return forEach(ctx, b.Concurrency, b.Remote.list(ctx, renamedFolder), func(ctx context.Context, e entry) error {
		return examine(ctx, renamedFolder+e.name)
	})
}

// originalOf returns the name of the object that a path is the copy of. It returns false for what must be left alone.
func (b *backup) originalOf(ctx context.Context, path string) (name string, isOurs bool, _ error) {
	stored, _, err := b.Remote.head(ctx, path)
	m, isOurs := b.catalog.markOf(path, stored)
	if !isOurs {
		return "", false, err
	}
	if name, isPlain := strings.CutPrefix(path, objectsFolder); isPlain {
		return name, true, nil
	}
	n, err := m.readNote(ctx, b.Remote)
	if errors.Is(err, errDamaged) {
		return "", false, nil
	}
	return n.Name, true, err
}

// sweepNotes removes the notes that no copy refers to, and the uploads that they record.
func (b *backup) sweepNotes(ctx context.Context) error {
	return forEach(ctx, b.Concurrency, b.Remote.list(ctx, notesFolder), func(ctx context.Context, e entry) error {
		if err := b.sweepNote(ctx, e.name); err != nil {
			return fmt.Errorf("cannot tidy up %s%s%s: %w", b.Remote, notesFolder, e.name, brief(err))
		}
		return nil
	})
}

func (b *backup) sweepNote(ctx context.Context, stamp string) error {
	n, err := mark{stamp: stamp}.readNote(ctx, b.Remote)
	if errors.Is(err, errDamaged) {
		return nil // It may be someone else's file.
	}
	if err != nil {
		return err
	}
	path := pathOf(n.Name)
	isUnused := func() (bool, error) {
		stored, _, err := b.Remote.head(ctx, path)
		m, _ := b.catalog.markOf(path, stored)
		return err == nil && m.stamp != stamp, err
	}
	if unused, err := isUnused(); !unused {
		return err
	}
	if n.UploadID != "" {
		if err := b.Remote.abort(ctx, path, n.UploadID); err != nil {
			return err
		}
		// Another run may have completed the upload just before that.
		if unused, err := isUnused(); !unused {
			return err
		}
	}
	return b.Remote.remove(ctx, notesFolder+stamp)
}
