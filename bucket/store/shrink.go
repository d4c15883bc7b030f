package store

import (
	"context"
	"errors"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/storestatus"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// shrinker makes the calls by which three replicas become one; see topology/shrink.go.
type shrinker struct {
	clients *clientPool
	attempt topology.ShrinkAttempt
}

// prove moves the proof on, and sets Resync in the state of the member that stays.
func (s *shrinker) prove(ctx context.Context, record v1alpha1.Cluster, observed *topology.ObservedState) {
	if !topology.MayProveShrink(record, observed) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	keeper := observed.Of(topology.Keeper(record))
	evidence := topology.Evidence{Pauses: map[string]garage.Pause{}, TableSyncs: map[string]garage.TableSync{}}
	for {
		step := s.attempt.Next(record, observed, &evidence)
		if step.Call == "" {
			s.attempt, keeper.Resync = step.Attempt, step.Progress
			return
		}
		if err := s.call(ctx, step.Call, record, observed.Layout, &evidence); err != nil {
			s.attempt, keeper.Resync = step.Attempt, topology.Progress{Detail: "cannot be checked: " + storestatus.ErrorText(err)}
			return
		}
		evidence.Calls = append(evidence.Calls, step.Call)
	}
}

// call adds what it reads to the evidence.
func (s *shrinker) call(ctx context.Context, call topology.Call, record v1alpha1.Cluster, layout *topology.Layout, evidence *topology.Evidence) error {
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	switch call {
	case topology.PauseWrites:
		return s.each(record.Members, func(name string, client *garage.Client) (err error) {
			evidence.Pauses[name], err = client.OrderPause(ctx, garage.PauseOrder{Action: garage.PauseHold, Revision: record.Revision})
			return err
		})
	case topology.ReadTableSyncs:
		return s.each(record.Members, func(name string, client *garage.Client) (err error) {
			evidence.TableSyncs[name], err = client.TableSync(ctx)
			return err
		})
	case topology.RenewLayout:
		return applyLayout(ctx, s.clients.of(layout.Source), &topology.LayoutChange{Version: layout.Version + 1, RevertStaged: layout.Staged})
	case topology.SealWrites:
		return s.each(record.Members, func(name string, client *garage.Client) error {
			_, err := client.OrderPause(ctx, garage.PauseOrder{Action: garage.PauseSeal, Revision: record.Revision, ID: evidence.Pauses[name].ID})
			return err
		})
	}
	return resyncCalls{target: s.clients.of(topology.Keeper(record))}.call(ctx, call, evidence)
}

// resume lets writes through these members again.
func (s *shrinker) resume(ctx context.Context, record v1alpha1.Cluster, members []v1alpha1.Member) error {
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	return s.each(members, func(name string, client *garage.Client) error {
		_, err := client.OrderPause(ctx, garage.PauseOrder{Action: garage.PauseEnd, Revision: record.Revision})
		return wrapf(err, "let writes through %s again", name)
	})
}

func (s *shrinker) each(members []v1alpha1.Member, do func(name string, client *garage.Client) error) error {
	var errs []error
	for _, m := range members {
		errs = append(errs, do(m.Name, s.clients.of(m)))
	}
	return errors.Join(errs...)
}
