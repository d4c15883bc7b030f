package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/scheduler"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// check is one of a resource's expressions that give true or false.
type check func(scope) (bool, error)

// check returns nil for an empty source. On a Secret its errors say less, since they could quote a value.
func (p *planner) check(field, source string, onSecret bool, variables ...string) (check, error) {
	if source == "" {
		return nil, nil
	}
	e, err := p.compiled.compile(source, variables...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return func(values scope) (bool, error) {
		values[varParams] = p.params
		holds, err := e.holds(values)
		switch {
		case err == nil:
			return holds, nil
		case onSecret:
			return false, fmt.Errorf("%s: %s cannot be evaluated", field, source)
		}
		return false, fmt.Errorf("%s: %w", field, err)
	}, nil
}

func (p *planner) addChecks(d *engine.Declaration, r *v1alpha1.Resource, onSecret bool) error {
	ready, readyErr := p.check("readyWhen", r.ReadyWhen, onSecret, varLive)
	failed, failedErr := p.check("failedWhen", r.FailedWhen, onSecret, varLive)
	drifted, driftedErr := p.check("driftedWhen", r.DriftedWhen, onSecret, varDesired, varLive)
	if ready != nil {
		d.Ready = func(live *engine.Object) (bool, error) { return ready(scope{varLive: live.Object}) }
	}
	if failed != nil {
		d.Failed = func(live *engine.Object) error {
			holds, err := failed(scope{varLive: live.Object})
			if holds {
				return fmt.Errorf("failedWhen holds: %s", r.FailedWhen)
			}
			return err
		}
	}
	if drifted != nil {
		d.Drifted = func(desired, live *engine.Object) (bool, error) {
			return drifted(scope{varDesired: desired.Object, varLive: live.Object})
		}
	}
	return cmp.Or(readyErr, failedErr, driftedErr)
}

// checkFields repeats some of the CRD's schema, for a Run that no server has seen.
func checkFields(r *v1alpha1.Resource) error {
	for name, d := range map[string]*metav1.Duration{"timeout": r.Timeout, "pollInterval": r.PollInterval, "reconcileEvery": r.ReconcileEvery, "keep": r.Keep} {
		if d != nil && d.Duration <= 0 {
			return fmt.Errorf("%s is %s; give a duration above zero", name, d.Duration)
		}
	}
	if !slices.Contains([]v1alpha1.DriftPolicy{"", v1alpha1.DriftMissing, v1alpha1.DriftFields, v1alpha1.DriftReport}, r.Drift) {
		return fmt.Errorf("drift is %q; use Missing, Fields or Report", r.Drift)
	}
	if r.KubeconfigSecret != "" && len(validation.IsDNS1123Subdomain(r.KubeconfigSecret)) > 0 {
		return fmt.Errorf("kubeconfigSecret is %q; give the name of a Secret", r.KubeconfigSecret)
	}
	return engine.CheckLabels(r.Labels)
}

func (p *planner) checkIDs(spec v1alpha1.RecordSpec) error {
	ids := slices.Clone(spec.DependsOn)
	for _, flow := range spec.Flows {
		ids = append(ids, flow.To)
	}
	if spec.Parent != "" {
		ids = append(ids, spec.Parent)
	}
	for _, id := range ids {
		if _, known := p.names[id]; !known {
			return fmt.Errorf("it refers to %q, and no resource has that id", id)
		}
	}
	return nil
}

// checkParams evaluates the references that need no live object.
func (p *planner) checkParams(b *parsedManifest) error {
	for _, text := range slices.Sorted(maps.Keys(b.templates)) {
		for _, piece := range b.templates[text] {
			if e := piece.expression; e != nil && len(e.reads) == 0 {
				if _, err := e.value(scope{varParams: p.params}); err != nil {
					return fmt.Errorf("manifest: %w", err)
				}
			}
		}
	}
	return nil
}

// checkAcyclic reports the first cycle, of dependencies or parents, in full.
func checkAcyclic(declarations []*engine.Declaration) error {
	specs := make([]v1alpha1.RecordSpec, len(declarations))
	for i, d := range declarations {
		specs[i] = d.Spec
	}
	if cycle := scheduler.FindCycle(specs); cycle != nil {
		return fmt.Errorf("these resources wait for each other: %s; remove one reference, dependsOn or parent", strings.Join(cycle, " -> "))
	}
	return nil
}
