package engine

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/records"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// recordWriter keeps one Record in step with the Progress that it owns. The other parts of a recordReconciler change that
// Progress through it.
type recordWriter struct {
	config *Config
	client recordClient
	name   string
	// driverCtx outlasts the context of one reconcile.
	driverCtx context.Context
	sendEvent func(ctx context.Context, about *v1alpha1.Record, event lifecycle.Event)

	progress lifecycle.Progress
	// storedDigest covers the spec, labels and manifest that this process last stored or found, to save comparing them.
	storedDigest string
	// specInDoubt says that a failed write of the spec may have taken effect all the same, so the next one is not skipped.
	specInDoubt bool
}

func (w *recordWriter) spec() v1alpha1.RecordSpec { return w.progress.Record.Spec }

// load goes on from a stored Record.
func (w *recordWriter) load(record *v1alpha1.Record) {
	w.progress = lifecycle.Loaded(w.progress, record)
	w.storedDigest = ""
}

// ensure makes the Record exist with this spec. Nothing is applied before it has.
func (w *recordWriter) ensure(ctx context.Context, spec v1alpha1.RecordSpec, labels map[string]string, desired manifest.Manifest) error {
	labels = k8slabels.Merge(labels, map[string]string{v1alpha1.RunLabel: w.config.Run})
	spec.Run = w.config.Run
	spec.ServiceAccountName = w.config.Account
	// The spec of a kept resource comes from its Record, and has these. They are filled in below.
	spec.Manifest = nil
	spec.Mark = ""
	spec.Launched = ""
	wantedDigest := Digest([]string{Digest(spec), Digest(labels), desired.Digest})
	if w.progress.Record != nil && !w.specInDoubt && w.storedDigest == wantedDigest {
		return nil
	}
	raw, err := json.Marshal(desired.Stored.Object)
	if err != nil {
		return err
	}
	spec.Manifest = &runtime.RawExtension{Raw: raw}
	if w.progress.Record == nil {
		if err := w.createOrLoad(ctx, spec, labels); err != nil {
			return err
		}
	}
	record := w.progress.Record
	spec.Mark = record.Spec.Mark
	spec.Launched = record.Spec.Launched
	hasLabels := k8slabels.SelectorFromValidatedSet(labels).Matches(k8slabels.Set(record.Labels))
	if w.specInDoubt || !hasLabels || !equality.Semantic.DeepEqual(spec, record.Spec) {
		if err := w.saveSpec(ctx, spec, labels); err != nil {
			return err
		}
	}
	w.storedDigest = wantedDigest
	return nil
}

func (w *recordWriter) saveSpec(ctx context.Context, spec v1alpha1.RecordSpec, labels map[string]string) error {
	saved, err := w.client.SetSpec(ctx, w.progress.Record, spec, labels)
	switch {
	case err == nil:
		w.specInDoubt = false
	case lifecycle.MayHaveTakenEffect(err):
		w.specInDoubt = true
	}
	return w.handleReply(saved, err)
}

func (w *recordWriter) createOrLoad(ctx context.Context, spec v1alpha1.RecordSpec, labels map[string]string) error {
	w.specInDoubt = false // It was about an earlier Record.
	created, err := w.client.Create(ctx, w.name, spec, labels)
	if err == nil {
		w.progress = lifecycle.Created(w.progress, created)
		return nil
	}
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing, err := w.client.Get(ctx, w.name)
	if err != nil {
		return err
	}
	if err := lifecycle.CheckReusable(existing, spec); err != nil {
		return err
	}
	w.load(existing)
	return nil
}

// saveStatus is the only place that writes a Record's status. It makes no request if nothing has changed.
func (w *recordWriter) saveStatus(ctx context.Context) error {
	next, differs := lifecycle.PrepareSave(w.progress)
	w.progress = next
	if !differs {
		return nil
	}
	// The reconcile's own time may have been used up by another cluster that does not answer.
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(w.driverCtx, cluster.CallTimeout)
		defer cancel()
	}
	saved, err := w.client.SetStatus(ctx, next.Record, next.Status)
	if err != nil {
		w.progress = lifecycle.SaveFailed(w.progress, err)
	}
	return w.handleReply(saved, err)
}

// saveLaunched writes spec.launched, unless the Record has that value.
func (w *recordWriter) saveLaunched(ctx context.Context, launched string) error {
	if w.spec().Launched == launched {
		return nil
	}
	return w.handleReply(w.client.SetLaunched(ctx, w.progress.Record, launched))
}

func (w *recordWriter) handleReply(record *v1alpha1.Record, err error) error {
	if err != nil {
		return w.handleError(err)
	}
	w.progress = lifecycle.RecordWritten(w.progress, record)
	return nil
}

// handleError returns a lifecycle.RecordError.
func (w *recordWriter) handleError(err error) error {
	if records.IsGone(err) {
		// The next reconcile creates it again, or loads the one that has replaced it.
		w.progress.Record = nil
		err = errors.New("the Record has gone")
	}
	return lifecycle.RecordError{Cause: err}
}

// probe reads the Record, to tell a problem of the object from an outage of the Run's own cluster.
func (w *recordWriter) probe() error {
	_, err := w.client.Get(w.driverCtx, w.name)
	return err
}

func (w *recordWriter) delete(ctx context.Context) error {
	return w.client.Delete(ctx, w.progress.Record)
}

// deleteIfLeftByLostCreate removes a Record whose creation went through although its reply was lost.
func (w *recordWriter) deleteIfLeftByLostCreate(ctx context.Context) error {
	record, err := w.client.Get(ctx, w.name)
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case !lifecycle.IsLeftByLostCreate(record, w.config.Account):
		return nil
	}
	return w.client.Delete(ctx, record)
}

// emit sends an event about the Record, unless it is nil.
func (w *recordWriter) emit(ctx context.Context, event *lifecycle.Event) {
	if event != nil {
		w.sendEvent(ctx, w.progress.Record, *event)
	}
}
