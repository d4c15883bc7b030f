package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	startPoll = 200 * time.Millisecond
	// damageReminder is how often the log says why Garage does not run.
	damageReminder = 10 * time.Minute
)

// keeper looks after the data on a replica's volume: it scrubs the blocks, takes snapshots of the metadata, and keeps
// Garage from running on a database that is damaged.
type keeper struct {
	client    *garage.Client
	log       *slog.Logger
	state     *stateFile
	shelf     shelf
	guard     *databaseGuard
	snapshots *snapshotter
	scrubber  *scrubber
	surveyor  *surveyor
	metrics   *garageMetrics

	// idle is closed once Garage has ended for good because of damage.
	idle      chan struct{}
	restoring sync.Mutex
	// restored gets the reason for which the replica ends after a restore.
	restored chan error
}

// newKeeper must be called before Garage starts.
func (o options) newKeeper(root accesskey.Root, log *slog.Logger) (*keeper, error) {
	// A client makes one call about data at a time, and a snapshot is a long one.
	newClient := func() *garage.Client { return garage.NewLocal(o.adminSocket(), root.AdminToken()) }
	k := &keeper{client: newClient(), log: log, shelf: shelf{o.data}, idle: make(chan struct{}), restored: make(chan error, 1)}
	if err := k.shelf.adopt(); err != nil {
		log.Warn("Could not take over the snapshots that Garage has made", "error", err)
	}
	files, err := readFiles(o.data, len(k.shelf.list()) > 0)
	if err != nil {
		return nil, err
	}
	if k.state, err = openState(o.data, files.HasNodeKey || files.HasSnapshot, log); err != nil {
		return nil, err
	}
	k.guard = &databaseGuard{volume: o.data, state: k.state, damaged: newSignal(), suspected: newSignal()}
	k.metrics = &garageMetrics{client: k.client}
	k.snapshots = &snapshotter{
		client: newClient(), shelf: k.shelf, state: k.state, guard: k.guard, log: log, floor: o.floor,
		rescheduled: newSignal(), copying: semaphore.NewWeighted(1),
	}
	k.surveyor = &surveyor{
		client: k.client, metrics: k.metrics, files: blockFiles{o.data}, state: k.state, hasPeers: o.factor > 1, log: log, wanted: newSignal(),
	}
	k.scrubber = &scrubber{client: k.client, state: k.state, files: blockFiles{o.data}, surveyor: k.surveyor, log: log, requested: newSignal()}
	return k, nil
}

// tend does the keeper's work during one run of Garage. ctx must end with that.
func (k *keeper) tend(ctx context.Context, output *garageOutput, isUsed bool) {
	for !answers(ctx, k.client) {
		if !pause(ctx, startPoll) {
			return
		}
	}
	output.answered.Store(true)
	if isUsed {
		// Garage starts well on a database with a bad page, and with two peers no client would ever notice.
		k.guard.suspected.raise()
	}
	var tasks sync.WaitGroup
	for _, task := range []func(context.Context){k.guard.watchFile, k.snapshots.takeWhenDue, k.snapshots.checkWhenSuspected, k.scrubber.run, k.surveyor.run} {
		tasks.Go(func() { task(ctx) })
	}
	tasks.Wait()
}

// damageError returns nil unless the database is damaged.
func (k *keeper) damageError() error {
	if state := k.state.get(); state.isDamaged() {
		return fmt.Errorf("the metadata database %s; `kubectl describe module/system-s3` says what to do", state.Damage.Cause)
	}
	return nil
}

// awaitRestore takes the place of Garage while its database is damaged. The replica stays up, to tell the daemon why.
func (k *keeper) awaitRestore(ctx context.Context) error {
	close(k.idle)
	for {
		k.log.Error("Garage is not started", "reason", k.damageError())
		select {
		case <-ctx.Done():
			return nil
		case reason := <-k.restored:
			return reason
		case <-time.After(damageReminder):
		}
	}
}

// restore rolls the metadata back. It starts a scrub, which finds the objects whose blocks were freed since the snapshot,
// and frees the blocks that were written since.
func (k *keeper) restore() (garage.Restored, error) {
	k.restoring.Lock()
	defer k.restoring.Unlock()
	if !k.state.get().isDamaged() {
		return garage.Restored{}, errors.New("the metadata is not damaged, so it is not rolled back")
	}
	select {
	case <-k.idle:
	case <-time.After(garageStopTimeout):
		return garage.Restored{}, errors.New("the replica's Garage has not stopped yet; try again")
	}
	restored, err := k.shelf.restore(time.Now())
	if err != nil {
		return restored, err
	}
	k.state.update(func(state *integrityState) {
		state.Damage = garage.MetadataDamage{}
		state.startScrub(true)
	})
	return restored, nil
}

// report answers from what is known, and has the blocks counted again for the next time.
func (k *keeper) report(settings garage.IntegritySettings) garage.Integrity {
	state := k.state.update(func(state *integrityState) {
		if settings.SnapshotInterval > 0 && settings.SnapshotInterval != state.SnapshotInterval {
			state.SnapshotInterval = settings.SnapshotInterval
			k.snapshots.rescheduled.raise()
		}
	})
	k.surveyor.wanted.raise()
	report := garage.Integrity{
		Since:            state.Since,
		Scrubs:           state.Scrubs,
		Blocks:           k.surveyor.counts.Load(),
		CorruptionsFound: state.CorruptionsFound,
		Snapshot:         k.shelf.newest(),
	}
	if problem := k.snapshots.problem.Load(); problem != nil {
		report.SnapshotProblem = *problem
	}
	if state.isDamaged() {
		report.Damage = &state.Damage
	}
	return report
}
