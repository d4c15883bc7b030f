package k8slib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Object is a pointer to an API type, such as *corev1.ConfigMap or *unstructured.Unstructured.
type Object[T any] interface {
	*T
	runtime.Object
}

// Handle is a declared object of type T.
type Handle[T any] struct{ declared *engine.Declared }

// Resource declares object under a name, which becomes its metadata.name. It does not block, so declarations converge
// side by side, and it does not keep object. A declaration that is refused or fails reports that through Ready, or else
// fails the run.
func Resource[T any, P Object[T]](ctx context.Context, client *Client, name string, object P, opts ...Option[T]) *Handle[T] {
	o := &options[T]{}
	o.Spec.ID = name
	for _, option := range opts {
		option(o)
	}
	declared := &engine.Declared{ID: o.Spec.ID}
	session, err := engine.SessionOf(ctx)
	if err == nil {
		declared.Resource, err = declare[T, P](ctx, o, session, client, name, object)
		defer session.Note(declared)
	}
	if err != nil {
		reason := v1alpha1.ReasonInvalid
		if errors.Is(err, engine.ErrChanged) {
			reason = v1alpha1.ReasonChanged
		}
		declared.Refusal = &pipeline.ResourceError{ID: declared.ID, Reason: reason, Message: err.Error(), Cause: err}
	}
	return &Handle[T]{declared}
}

func declare[T any, P Object[T]](ctx context.Context, o *options[T], session *engine.Session, client *Client, name string, object P) (*engine.Resource, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := complete[T, P](o, session, client, name, object); err != nil {
		return nil, err
	}
	return session.Driver.Declare(&o.Declaration)
}

// complete checks the declaration and gives it its manifest.
func complete[T any, P Object[T]](o *options[T], session *engine.Session, client *Client, name string, object P) error {
	if object == nil {
		return errors.New("the object is nil")
	}
	untyped, err := client.untyped(object)
	if err := cmp.Or(o.err, err, engine.CheckLabels(o.Labels), checkEdges(session, o.Spec)); err != nil {
		return err
	}
	own := untyped.GetName()
	hasOtherName := own != "" && own != name
	if hasOtherName || untyped.GetGenerateName() != "" {
		return fmt.Errorf("the object has a name of its own; leave metadata.name and generateName empty, or declare it as %q", own)
	}
	if name == "" || o.Spec.ID == "" || len(rest.IsValidPathSegmentName(name)) > 0 {
		return fmt.Errorf("%q cannot be the name of an object", name)
	}
	untyped.SetName(name)
	if o.validate != nil {
		desired, err := typed[T](untyped)
		if err == nil {
			err = o.validate(desired)
		}
		if err != nil {
			return err
		}
	}
	manifest, err := engine.NewManifest(untyped)
	if err != nil {
		return err
	}
	o.Final = true
	o.Spec.Target = targetOf(untyped)
	o.Spec.KubeconfigSecret = client.secret
	if earlier, ok := resumedManifest[T, P](session.Driver, client, o.Spec, manifest); ok {
		manifest = earlier
	}
	o.Render = func(context.Context, map[string]*engine.Object) (engine.Manifest, error) { return manifest, nil }
	o.Spec.Source = digest.Declaration(o.Spec, manifest.Digest)
	return nil
}

func checkEdges(session *engine.Session, spec v1alpha1.RecordSpec) error {
	wanted := slices.Concat(spec.DependsOn, spec.Children)
	if spec.Parent != "" {
		wanted = append(wanted, spec.Parent)
	}
	for _, id := range wanted {
		if !slices.ContainsFunc(session.Declared(), func(d *engine.Declared) bool { return d.ID == id && id != spec.ID }) {
			return fmt.Errorf("it refers to %q, which is no other resource of this run", id)
		}
	}
	return nil
}

// ID implements pipeline.Handle.
func (h *Handle[T]) ID() string { return h.declared.ID }

// Ready waits until the object is ready, and returns it with the status that the cluster wrote. If the declaration has
// failed, the error is a *pipeline.ResourceError.
func (h *Handle[T]) Ready(ctx context.Context) (*T, error) {
	if h.declared.Resource == nil {
		h.declared.Read.Store(true)
		return nil, h.declared.Refusal
	}
	state, err := h.declared.Resource.Await(ctx)
	if err != nil {
		return nil, fmt.Errorf("resource %s: %w", h.ID(), err)
	}
	if err := state.Err(h.ID()); err != nil {
		h.declared.Read.Store(true)
		return nil, err
	}
	return typed[T](state.Live)
}
