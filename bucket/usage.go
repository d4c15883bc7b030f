package bucket

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/internal/schedule"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// busyPause follows each reading. At this pace 500 busy buckets are all read within a minute.
	busyPause = 60 * time.Millisecond
	// longestYield is how long a reading waits for changes to end. On a busy store they may never.
	longestYield = 250 * time.Millisecond
	// failurePause follows a reading that failed.
	failurePause = time.Second
	// gatewayTimeout bounds the question of which buckets were written to.
	gatewayTimeout = 5 * time.Second
	// sweepsPerExpiry is how often abandoned uploads are looked for within --bucket-upload-expiry: by default, hourly.
	sweepsPerExpiry = 24
)

// usagePoller keeps the inventory's usage figures fresh, and removes abandoned uploads.
type usagePoller struct {
	log       *slog.Logger
	timing    timing
	store     *store.Store
	garage    *garageAccess
	inventory *inventory
	queues    *queues

	schedule *schedule.Schedule
	// cursors say up to where each gateway's writes are known, as of gatewaysAskedAt.
	cursors         map[*garage.Client]string
	gatewaysAskedAt time.Time
	// readAt is when the last reading ended.
	readAt time.Time
	// sweptAt is when the abandoned uploads of each bucket were last removed.
	sweptAt map[accesskey.BucketID]time.Time
}

// run is a leader's task. It works on a copy of p, so that it starts afresh if it is started again.
func (p usagePoller) run(ctx context.Context) error {
	p.schedule = schedule.New(p.timing.usage, p.timing.recheck)
	p.sweptAt = map[accesskey.BucketID]time.Time{}
	pause := busyPause
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		pause = p.poll(ctx, time.Now())
	}
}

// poll reads at most one bucket, and returns how long to pause.
func (p *usagePoller) poll(ctx context.Context, now time.Time) time.Duration {
	if now.Sub(p.gatewaysAskedAt) >= p.timing.usage {
		p.gatewaysAskedAt = now
		p.askGateways(ctx)
	}
	if p.garage.isContended() && now.Sub(p.readAt) < longestYield {
		return busyPause // Changes come before usage.
	}

	stored, _ := p.inventory.all()
	pause := busyPause
	next, found := p.schedule.NextDue(stored, now)
	if !found {
		p.forgetDeleted()
		pause = min(time.Second, p.timing.usage)
		next, found = p.schedule.TakeIdle(stored, now)
	}
	if !found {
		return pause
	}
	err := p.garage.exclusively(ctx, func(admin bucketAdmin) error { return p.read(ctx, admin, next.ID) })
	p.readAt = time.Now()
	if err != nil {
		p.log.Debug("Could not read a bucket's usage", "error", err)
		return failurePause
	}
	return pause
}

// askGateways learns which buckets were written to. It asks all at once, so that one which hangs delays no other.
func (p *usagePoller) askGateways(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, gatewayTimeout)
	defer cancel()
	gateways := p.store.Gateways()
	replies := make([]garage.Written, len(gateways))
	var asking sync.WaitGroup
	for i, gateway := range gateways {
		asking.Go(func() {
			cursor := p.cursors[gateway]
			reply, err := gateway.Written(ctx, cursor)
			if err != nil {
				reply = garage.Written{Cursor: cursor} // Ask from the same place next time.
			}
			replies[i] = reply
		})
	}
	asking.Wait()

	p.cursors = map[*garage.Client]string{}
	for i, reply := range replies {
		p.cursors[gateways[i]] = reply.Cursor
		for _, id := range reply.Buckets {
			p.schedule.NoteWrite(id, time.Now())
		}
	}
}

func (p *usagePoller) forgetDeleted() {
	isDeleted := func(id accesskey.BucketID) bool {
		_, found := p.inventory.byID(id)
		return !found
	}
	p.schedule.Forget(isDeleted)
	maps.DeleteFunc(p.sweptAt, func(id accesskey.BucketID, _ time.Time) bool { return isDeleted(id) })
}

func (p *usagePoller) read(ctx context.Context, admin bucketAdmin, id accesskey.BucketID) error {
	before, found := p.inventory.byID(id)
	if !found {
		return nil
	}
	current, err := admin.readIfPresent(ctx, id)
	if err != nil {
		p.schedule.NoteFailure(id, time.Now())
		return err
	}
	// For a bucket that has gone this is empty, so the owner is enqueued below, and finds its bucket missing.
	after := ptr.Deref(current, catalog.Entry{})

	written := p.schedule.WasWritten(id)
	usageChanged := after.Bytes != before.Bytes || after.Objects != before.Objects
	p.schedule.NoteReading(id, usageChanged, time.Now())
	// A write may have changed the lifecycle rules, which a reading does not show.
	if written || !reflect.DeepEqual(before.Bucket, after.Bucket) {
		p.queues.enqueueOwner(before)
	}
	return p.sweepUploads(ctx, admin, after)
}

// sweepUploads removes a bucket's abandoned uploads, if it may have some and that is due.
func (p *usagePoller) sweepUploads(ctx context.Context, admin bucketAdmin, e catalog.Entry) error {
	isDue := time.Since(p.sweptAt[e.ID]) > p.timing.uploadExpiry/sweepsPerExpiry
	if e.UnfinishedUploads <= 0 || !isDue {
		return nil
	}
	p.sweptAt[e.ID] = time.Now()
	_, err := admin.client.AbortUploads(ctx, e.ID, p.timing.uploadExpiry)
	return err
}
