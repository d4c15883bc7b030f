package bucket

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// Reading a bucket costs Garage about 25 ms of CPU.
const (
	// busyPause follows each reading. At this pace 500 busy buckets are all read within a minute.
	busyPause = 60 * time.Millisecond
	// idlePause separates the readings of idle buckets, which only look for changes made by hand.
	idlePause = 10 * time.Second
)

// usageFollower reads the buckets that its schedule picks.
type usageFollower struct {
	*controller
	cursors  map[*garage.Client]string
	schedule usageSchedule
	// swept is when the abandoned uploads of each bucket were last removed.
	swept map[accesskey.BucketID]time.Time
}

// followUsage keeps the inventory fresh, and yields to every change.
func (c *controller) followUsage(ctx context.Context) error {
	f := usageFollower{controller: c, schedule: newUsageSchedule(c.timing.usage), swept: map[accesskey.BucketID]time.Time{}}
	var asked, idleRead time.Time
	for pause := busyPause; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		now := time.Now()
		if now.Sub(asked) >= c.timing.usage {
			asked = now
			f.askGateways(ctx)
		}
		if pause = busyPause; c.waiting.Load() > 0 {
			continue
		}
		stored, _ := c.inventory.all()
		next, urgent := f.schedule.next(stored, now)
		if !urgent {
			f.forgetDeleted(stored)
			pause = min(time.Second, c.timing.usage)
			if len(stored) == 0 || now.Sub(f.schedule.lastTried(next)) < c.timing.recheck || now.Sub(idleRead) < min(idlePause, c.timing.recheck) {
				continue
			}
			idleRead = now
		}
		if err := c.withGarage(ctx, func(admin *garage.Client) error { return f.read(ctx, admin, next.ID) }); err != nil {
			c.rt.Log.Debug("Could not read a bucket's usage", "error", err)
			pause = time.Second
		}
	}
}

// askGateways learns which buckets were written to. It asks all at once, so that a silent one costs no other its turn.
func (f *usageFollower) askGateways(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	gateways := f.store.Gateways()
	replies := make([]garage.Written, len(gateways))
	var asking sync.WaitGroup
	for i, gateway := range gateways {
		asking.Go(func() {
			var err error
			if replies[i], err = gateway.Written(ctx, f.cursors[gateway]); err != nil {
				replies[i] = garage.Written{Cursor: f.cursors[gateway]}
			}
		})
	}
	asking.Wait()
	f.cursors = map[*garage.Client]string{}
	for i, reply := range replies {
		f.cursors[gateways[i]] = reply.Cursor
		for _, id := range reply.Buckets {
			f.schedule.noteWrite(id, time.Now())
		}
	}
}

func (f *usageFollower) forgetDeleted(stored []entry) {
	deleted := func(id accesskey.BucketID) bool {
		return !slices.ContainsFunc(stored, func(e entry) bool { return e.ID == id })
	}
	maps.DeleteFunc(f.schedule.buckets, func(id accesskey.BucketID, _ pendingRead) bool { return deleted(id) })
	maps.DeleteFunc(f.swept, func(id accesskey.BucketID, _ time.Time) bool { return deleted(id) })
}

func (f *usageFollower) read(ctx context.Context, admin *garage.Client, id accesskey.BucketID) error {
	stored, _ := f.inventory.all()
	at := slices.IndexFunc(stored, func(e entry) bool { return e.ID == id })
	if at < 0 {
		return nil
	}
	before := stored[at]
	e, err := f.note(admin.Bucket(ctx, id))
	switch {
	case garage.IsNotFound(err):
		f.inventory.forget(id)
	case err != nil:
		f.schedule.noteFailure(id, time.Now())
		return err
	}
	// A write may have changed the lifecycle rules, which a reading does not show.
	written := f.schedule.buckets[id].written
	f.schedule.noteReading(id, e.Bytes != before.Bytes || e.Objects != before.Objects, time.Now())
	if written || !reflect.DeepEqual(before.Bucket, e.Bucket) {
		f.wakeOwner(before)
	}
	if expiry := f.timing.uploadExpiry; e.UnfinishedUploads > 0 && time.Since(f.swept[id]) > expiry/24 {
		f.swept[id] = time.Now()
		_, err = admin.AbortUploads(ctx, id, expiry)
		return err
	}
	return nil
}

func (c *controller) wakeOwner(e entry) {
	for _, b := range c.buckets.List() {
		if key := cache.MetaObjectToName(b); b.BucketName() == e.names().public() && ownerAlias(key) == e.names().owner() {
			c.loop.Add(key)
			return
		}
	}
	c.store.Wake() // It is a retained one.
}
