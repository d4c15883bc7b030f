// Package plan turns a Run that was written in YAML into the engine's declarations, and finds what is wrong with it
// before anything is applied.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// maxErrors bounds what one error lists.
const maxErrors = 10

type planner struct {
	run      *v1alpha1.Run
	params   map[string]any
	secrets  SecretReader
	compiled expressions
	// names is the value of `resources` where only their names may be used, as in metadata.namespace.
	names map[string]any
}

// Compile returns a declaration for each of the Run's resources, or all that is wrong with them.
func Compile(run *v1alpha1.Run, secrets SecretReader) ([]*engine.Declaration, error) {
	p := &planner{run: run, params: map[string]any{}, secrets: secrets, compiled: expressions{}, names: map[string]any{}}
	resources := run.Spec.Resources
	switch {
	case len(resources) > v1alpha1.MaxResources:
		return nil, fmt.Errorf("it has %d resources, and the limit is %d; split it", len(resources), v1alpha1.MaxResources)
	case run.Spec.Params != nil && utiljson.Unmarshal(run.Spec.Params.Raw, &p.params) != nil:
		return nil, errors.New("params must be a map")
	}
	var errs []error
	note := func(r *v1alpha1.Resource, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("resource %s: %w", r.Identifier(), err))
		}
	}
	names := make([]string, len(resources))
	for i := range resources {
		var err error
		names[i], err = p.name(&resources[i])
		note(&resources[i], err)
	}
	var declarations []*engine.Declaration
	objects := map[string]string{}
	for i := range resources {
		if names[i] == "" {
			continue
		}
		declaration, err := p.declare(&resources[i], names[i])
		if err != nil {
			note(&resources[i], err)
			continue
		}
		record := engine.RecordName(run.Namespace, run.Name, declaration.Spec)
		if other, taken := objects[record]; taken {
			note(&resources[i], fmt.Errorf("%s is also declared by %s", declaration.Spec.Target, other))
		}
		objects[record] = declaration.Spec.ID
		declarations = append(declarations, declaration)
	}
	if err := checkAcyclic(declarations); err != nil {
		errs = append(errs, err)
	}
	if more := len(errs) - maxErrors; more > 0 {
		errs = append(errs[:maxErrors], fmt.Errorf("and %d more", more))
	}
	return declarations, errors.Join(errs...)
}

func (p *planner) name(r *v1alpha1.Resource) (string, error) {
	if _, taken := p.names[r.Identifier()]; taken {
		return "", errors.New("another resource has this id; set id on one of them")
	}
	p.names[r.Identifier()] = map[string]any{}
	name, err := p.constant(r.Name, map[string]any{})
	switch {
	case err != nil:
		return "", fmt.Errorf("name may use only params: %w", err)
	case name == "" || len(rest.IsValidPathSegmentName(name)) > 0:
		return "", fmt.Errorf("%q cannot be the name of an object", name)
	}
	p.names[r.Identifier()] = map[string]any{"metadata": map[string]any{"name": name}}
	return name, nil
}

// constant fills a template that says which object is meant, which must be known before anything is applied.
func (p *planner) constant(text string, resources map[string]any) (string, error) {
	t, err := p.compiled.parseTemplate(text)
	if err != nil {
		return "", err
	}
	value, err := t.fill(scope{varParams: p.params, varResources: resources}, func(secretKey) (string, error) { return "", errors.New("it reads a Secret") })
	return asText(value), err
}

func (p *planner) declare(r *v1alpha1.Resource, name string) (*engine.Declaration, error) {
	b, err := p.compiled.parseManifest(r.Manifest.Raw)
	if err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	target, err := p.target(b, name)
	if err != nil {
		return nil, err
	}
	d := &engine.Declaration{
		Spec: v1alpha1.RecordSpec{
			ID:               r.Identifier(),
			Target:           target,
			KubeconfigSecret: r.KubeconfigSecret,
			Source:           p.source(r),
			DependsOn:        sets.List(b.reads.Clone().Insert(r.DependsOn...)),
			Parent:           r.Parent,
			Flows:            r.Flows,
			Adopt:            r.Adopt,
			ReportOnly:       r.Drift == v1alpha1.DriftReport,
			ReconcileEvery:   r.ReconcileEvery,
			Keep:             r.Keep,
		},
		Labels:       r.Labels,
		Reads:        sets.List(b.reads),
		Replace:      r.Replace,
		GuardFields:  guardsFields(r),
		Timeout:      ptr.Deref(r.Timeout, metav1.Duration{}).Duration,
		PollInterval: ptr.Deref(r.PollInterval, metav1.Duration{}).Duration,
	}
	if err := cmp.Or(checkFields(r), p.checkIDs(d.Spec), p.checkParams(b), p.addChecks(d, r, b.isSecret)); err != nil {
		return nil, err
	}
	validate, err := p.check("validate", r.Validate, b.isSecret, varDesired)
	if err != nil {
		return nil, err
	}
	d.Render = func(ctx context.Context, reads map[string]*engine.Object) (engine.Manifest, error) {
		return p.render(ctx, b, target, validate, reads)
	}
	if len(b.reads)+len(b.secrets) == 0 { // It renders the same every time, so its errors can be found now.
		manifest, err := d.Render(context.Background(), nil)
		d.Render = func(context.Context, map[string]*engine.Object) (engine.Manifest, error) { return manifest, nil }
		return d, err
	}
	return d, nil
}

// guardsFields reports whether a change of any field that the manifest sets is drift. A resource that only reports drift
// may say with driftedWhen what counts.
func guardsFields(r *v1alpha1.Resource) bool {
	return r.Drift == v1alpha1.DriftFields || r.Drift == v1alpha1.DriftReport && r.DriftedWhen == ""
}

// source changes with the resource as written, and with the params if it uses any.
func (p *planner) source(r *v1alpha1.Resource) string {
	if strings.Contains(r.Name+string(r.Manifest.Raw)+r.ReadyWhen+r.FailedWhen+r.DriftedWhen+r.Validate, varParams) {
		return digest.Of([]string{digest.Resource(r), digest.Of(p.params)})
	}
	return digest.Resource(r)
}

func (p *planner) target(b *parsedManifest, name string) (v1alpha1.Target, error) {
	written := engine.Object{Object: b.content}
	target := v1alpha1.Target{APIVersion: written.GetAPIVersion(), Kind: written.GetKind(), Name: name}
	if !isWellFormedMetadata(b.content["metadata"]) {
		return target, errors.New("manifest: metadata must be a map, and its namespace a string")
	}
	own, err := p.constant(written.GetName(), nil)
	hasOtherName := own != "" && own != name
	if err != nil || hasOtherName || written.GetGenerateName() != "" {
		return target, errors.New("manifest: the object has a name of its own; leave out metadata.name and generateName")
	}
	if target.Namespace, err = p.constant(written.GetNamespace(), p.names); err != nil {
		return target, fmt.Errorf("manifest: metadata.namespace may use only params and the names of resources: %w", err)
	}
	if target.Namespace != "" && len(validation.IsDNS1123Label(target.Namespace)) > 0 {
		return target, fmt.Errorf("manifest: %q cannot be the name of a namespace", target.Namespace)
	}
	return target, nil
}

func isWellFormedMetadata(metadata any) bool {
	if metadata == nil {
		return true
	}
	members, isMap := metadata.(map[string]any)
	_, isString := members["namespace"].(string)
	return isMap && (isString || members["namespace"] == nil)
}

func (p *planner) render(ctx context.Context, b *parsedManifest, target v1alpha1.Target, validate check, reads map[string]*engine.Object) (engine.Manifest, error) {
	resources := map[string]any{}
	for id := range b.reads {
		resources[id] = visible(reads[id])
	}
	variables := scope{varParams: p.params, varResources: resources}
	sources, err := b.readSecrets(ctx, p.secrets)
	if err != nil {
		return engine.Manifest{}, err
	}
	object, err := b.fill(variables, sources)
	if err != nil {
		return engine.Manifest{}, err
	}
	if object.Object["metadata"] == nil {
		delete(object.Object, "metadata")
	}
	object.SetName(target.Name)
	if validate != nil {
		if valid, err := validate(scope{varDesired: object.Object}); !valid {
			return engine.Manifest{}, cmp.Or(err, errors.New("validate does not hold"))
		}
	}
	manifest, err := engine.NewManifest(object)
	if err == nil && b.isSecret {
		err = b.redact(&manifest, variables, sources)
	}
	return manifest, err
}
