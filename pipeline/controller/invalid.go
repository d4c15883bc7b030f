package controller

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/controller/plan"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/savedplan"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/loop"
)

// An edit that makes a Run invalid changes nothing: the last valid plan goes on. For as long as the Run is invalid its
// status holds that plan, so that the next leader goes on with it too.

// declareGeneration tells the driver what the Run's present generation asks for.
func (c *controller) declareGeneration(ctx context.Context, s *runState, run *v1alpha1.Run, driver *engine.Driver) error {
	declarations, invalid := plan.Compile(run, driver.Access.Secret)
	s.invalid = invalid
	if invalid == nil {
		if err := c.dropSavedPlan(ctx, s, run); err != nil {
			return err
		}
		s.lastValid = run
		driver.Hold(declarations)
		return nil
	}
	if s.lastValid == nil || s.lastValid.UID != run.UID {
		if err := c.resumeInvalid(ctx, s, run, driver, declarations); err != nil {
			return err
		}
	}
	if s.lastValid == nil {
		return nil
	}
	saved, err := savedplan.Encode(s.lastValid.Spec, run.Spec)
	s.savedPlan = saved
	return err
}

// resumeInvalid starts on a Run that this leader has never seen valid. candidates are its resources that do compile.
func (c *controller) resumeInvalid(ctx context.Context, s *runState, run *v1alpha1.Run, driver *engine.Driver, candidates []*engine.Declaration) error {
	s.lastValid = nil
	// The cache may still show a plan that the last leader has dropped.
	stored, err := c.api.Runs.In(run.Namespace).Get(ctx, run.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	s.savedPlan = stored.Status.LastValidPlan
	if s.savedPlan != "" && stored.UID == run.UID {
		saved, declarations, err := compileSavedPlan(stored, driver)
		if err == nil {
			s.lastValid = saved
			driver.Hold(declarations)
			return nil
		}
		c.rt.Log.Warn("Healing an invalid Run from its Records only", "run", run.Namespace+"/"+run.Name, "error", fmt.Errorf("status.lastValidPlan: %w", err))
	}
	driver.HoldRecorded(candidates)
	return nil
}

func compileSavedPlan(run *v1alpha1.Run, driver *engine.Driver) (*v1alpha1.Run, []*engine.Declaration, error) {
	spec, err := savedplan.Decode(run.Status.LastValidPlan)
	if err != nil {
		return nil, nil, err
	}
	saved := &v1alpha1.Run{ObjectMeta: run.ObjectMeta, Spec: spec}
	declarations, err := plan.Compile(saved, driver.Access.Secret)
	return saved, declarations, err
}

// dropSavedPlan must succeed before anything else is applied or removed. Otherwise a later invalid edit and a restart
// could bring the old plan back, which would delete what has been added since.
func (c *controller) dropSavedPlan(ctx context.Context, s *runState, run *v1alpha1.Run) error {
	if s.savedPlan == "" && run.Status.LastValidPlan == "" {
		return nil
	}
	next := engine.RunStatus(run, v1alpha1.RunProgressing, v1alpha1.ReasonProgressing, "Its spec has changed.")
	next.LastValidPlan = ""
	if _, err := c.api.WriteStatus(ctx, run, next); err != nil {
		return err
	}
	s.savedPlan = ""
	return nil
}

func (c *controller) reportInvalid(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run) error {
	next := engine.RunStatus(run, v1alpha1.RunInvalid, v1alpha1.ReasonInvalid, strings.ReplaceAll(s.invalid.Error(), "\n", "; "))
	next.LastValidPlan = s.savedPlan
	return c.updateStatus(ctx, key, s, run, next)
}
