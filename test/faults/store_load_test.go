//go:build long && linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

const (
	// The writer and the reader are also the probes: each request is made once, and given -store-probe-timeout.
	probePeriod = 400 * time.Millisecond

	liveObjects = 32
	// recentGraves is how many deleted objects are checked after a fault. All are checked at the end.
	recentGraves = 32
)

// version is what one request tried to make of an object.
type version struct {
	// size is zero for a deletion.
	size         int
	acknowledged bool
}

// object is a name with its history, which starts with an acknowledged absence.
type object struct {
	key      string
	versions []version
}

func newObject(key string) *object { return &object{key, []version{{acknowledged: true}}} }

func (o *object) content(number int) []byte {
	return sandboxtest.Noise(o.key+"@"+strconv.Itoa(number), o.versions[number].size)
}

func (o *object) lastAcknowledged() int {
	number := len(o.versions) - 1
	for !o.versions[number].acknowledged {
		number--
	}
	return number
}

func (o *object) isInDoubt() bool {
	return slices.ContainsFunc(o.versions, func(v version) bool { return !v.acknowledged })
}

// reply is what a GET gave: nothing, or the bytes so far of the version that the object's metadata names.
type reply struct {
	found, whole bool
	version      int
	body         []byte
}

// judge takes the version that was last acknowledged when the GET began. A request that got no answer may take effect at
// any later time, so its version is always possible.
func (o *object) judge(floor int, got reply) error {
	isPossible := func(number int) bool { return number >= floor || !o.versions[number].acknowledged }
	if !got.found {
		for number, v := range o.versions {
			if v.size == 0 && isPossible(number) {
				return nil
			}
		}
		return fmt.Errorf("%s is lost: version %d was acknowledged, of %v", o.key, floor, o.versions)
	}
	if got.version < 0 || got.version >= len(o.versions) || o.versions[got.version].size == 0 {
		return fmt.Errorf("%s has the version %d, which nobody wrote", o.key, got.version)
	}
	if !isPossible(got.version) {
		return fmt.Errorf("%s is back at version %d, though %d was acknowledged, of %v", o.key, got.version, floor, o.versions)
	}
	if want := o.content(got.version); !bytes.HasPrefix(want, got.body) || got.whole && len(got.body) != len(want) {
		return fmt.Errorf("%s has wrong bytes in version %d", o.key, got.version)
	}
	return nil
}

// outageMeter measures from the start of a request that fails to the end of the next one that passes.
type outageMeter struct {
	mu      sync.Mutex
	since   time.Time
	longest time.Duration
	// lastPass is when the last request that passed began.
	lastPass  time.Time
	lastError error
}

func (m *outageMeter) note(began time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.lastError = err
		if m.since.IsZero() {
			m.since = began
		}
		return
	}
	if !m.since.IsZero() {
		m.longest = max(m.longest, time.Since(m.since))
	}
	m.since, m.lastPass = time.Time{}, began
}

// take returns the longest outage since the last call, once a request has passed that began after the given time.
func (m *outageMeter) take(after time.Time) (longest time.Duration, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.since.IsZero() || m.lastPass.Before(after) {
		return 0, errors.Join(errors.New("requests do not pass"), m.lastError)
	}
	longest, m.longest = m.longest, 0
	return longest, nil
}

// storeLoad is a writer that puts, overwrites and deletes, and a reader that checks every byte.
type storeLoad struct {
	t             *testing.T
	bucket        atomic.Pointer[sandboxtest.Bucket]
	reads, writes outageMeter
	stop          func()
	// changing is held to keep the writer from the live objects. It then only probes.
	changing sync.Mutex

	mu sync.Mutex
	// fixed objects never change, live ones do, and graves have been deleted for good.
	fixed, live, graves   []*object
	names                 int
	acknowledged, checked int
}

// newStoreLoad writes the fixed objects. They are small enough for Garage's metadata, or take one block or two.
func newStoreLoad(t *testing.T, bucket *sandboxtest.Bucket) *storeLoad {
	l := &storeLoad{t: t}
	l.bucket.Store(bucket)
	for _, size := range []int{100, 20_000, 50_000, 100_000, 1_100_000} {
		l.fixed = append(l.fixed, l.put(fmt.Sprint("fixed/", size), size))
	}
	for range liveObjects {
		l.live = append(l.live, l.nextObject())
	}
	return l
}

// put writes an object that the writer and the reader leave alone.
func (l *storeLoad) put(key string, size int) *object {
	o := newObject(key)
	o.versions = append(o.versions, version{size, true})
	sandboxtest.Eventually(l.t, func() error { return l.send(l.t.Context(), o, 1, o.content(1)) })
	return o
}

func (l *storeLoad) nextObject() *object {
	l.names++
	return newObject(fmt.Sprint("live/", l.names))
}

func (l *storeLoad) start() {
	ctx, cancel := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	for _, step := range []func(context.Context){l.writer(), l.readOne} {
		running.Go(func() {
			for tick := time.Tick(probePeriod); ctx.Err() == nil; <-tick {
				step(context.WithoutCancel(ctx))
			}
		})
	}
	l.stop = func() { cancel(); running.Wait() }
	l.t.Cleanup(l.stop)
}

// writer leaves the live objects alone while writes fail, so that few are ever in doubt.
func (l *storeLoad) writer() func(context.Context) {
	failing := false
	return func(ctx context.Context) {
		began := time.Now()
		var err error
		if !failing && l.changing.TryLock() {
			err = l.changeOne(ctx)
			l.changing.Unlock()
		} else {
			err = l.probeWrite(ctx)
		}
		l.writes.note(began, err)
		failing = err != nil
	}
}

// probeWrite takes any of many names, since a frozen gateway keeps the lock of the one that it was writing.
func (l *storeLoad) probeWrite(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, *probeTimeout)
	defer cancel()
	return l.bucket.Load().Write(ctx, fmt.Sprint("probe/", rand.N(32)), nil)
}

func (l *storeLoad) changeOne(ctx context.Context) error {
	// The first slots change all the time, and the last ones outlive many faults.
	slot := int(liveObjects * rand.Float64() * rand.Float64())
	l.mu.Lock()
	o := l.live[slot]
	l.mu.Unlock()
	// An object is read before it changes, or a loss could be overwritten unseen.
	if l.probeRead(ctx, o) != nil {
		return l.probeWrite(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, *probeTimeout)
	defer cancel()
	return l.change(ctx, slot, o)
}

func (l *storeLoad) change(ctx context.Context, slot int, o *object) error {
	l.mu.Lock()
	size := []int{0, 100, 100, 100, 8_000, 20_000}[rand.N(6)]
	switch {
	case o.isInDoubt():
		size = 0
	case rand.N(200) == 0:
		size = 1_100_000
	}
	o.versions = append(o.versions, version{size: size})
	number := len(o.versions) - 1
	content := o.content(number)
	l.mu.Unlock()

	if err := l.send(ctx, o, number, content); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	o.versions[number].acknowledged = true
	l.acknowledged++
	if size == 0 && (o.isInDoubt() || rand.N(2) == 0) {
		l.graves = append(l.graves, o)
		l.live[slot] = l.nextObject()
	}
	return nil
}

// send deletes the object if there is no content.
func (l *storeLoad) send(ctx context.Context, o *object, number int, content []byte) (err error) {
	b := l.bucket.Load()
	if len(content) == 0 {
		_, err = b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: &o.key})
		return err
	}
	_, err = b.PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.Bucket, Key: &o.key, Body: bytes.NewReader(content), Metadata: map[string]string{"version": strconv.Itoa(number)},
	})
	return err
}

func (l *storeLoad) readOne(ctx context.Context) {
	objects := l.objects(recentGraves)
	began := time.Now()
	l.reads.note(began, l.probeRead(ctx, objects[rand.N(len(objects))]))
}

func (l *storeLoad) objects(graves int) []*object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Concat(l.fixed, l.live, l.graves[max(len(l.graves)-graves, 0):])
}

func (l *storeLoad) probeRead(ctx context.Context, o *object) error {
	ctx, cancel := context.WithTimeout(ctx, *probeTimeout)
	defer cancel()
	return l.check(ctx, l.bucket.Load(), o)
}

// check fails the test over a wrong answer, and returns an error if there was no whole one.
func (l *storeLoad) check(ctx context.Context, b *sandboxtest.Bucket, o *object) error {
	l.mu.Lock()
	floor := o.lastAcknowledged()
	l.mu.Unlock()
	return l.checkFrom(ctx, b, o, floor)
}

// floors returns the version of each object that is now acknowledged.
func (l *storeLoad) floors() map[*object]int {
	objects, floors := l.objects(recentGraves), map[*object]int{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range objects {
		floors[o] = o.lastAcknowledged()
	}
	return floors
}

func (l *storeLoad) checkFrom(ctx context.Context, b *sandboxtest.Bucket, o *object, floor int) error {
	got, err := fetch(ctx, b, o.key)
	if err != nil && !got.found {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checked++
	if wrong := o.judge(floor, got); wrong != nil {
		l.t.Errorf("at %s: %v", time.Now().UTC().Format(time.RFC3339Nano), wrong)
	}
	return err
}

func fetch(ctx context.Context, b *sandboxtest.Bucket, key string) (reply, error) {
	output, err := b.GetObject(ctx, &s3.GetObjectInput{Bucket: b.Bucket, Key: &key})
	if _, absent := errors.AsType[*types.NoSuchKey](err); absent {
		return reply{}, nil
	}
	if err != nil {
		return reply{}, err
	}
	defer output.Body.Close()
	got := reply{found: true}
	got.version, _ = strconv.Atoi(output.Metadata["version"]) // Version 0 is wrong for any object that is found.
	got.body, err = io.ReadAll(output.Body)
	got.whole = err == nil
	return got, err
}

// checkAll reads every object, and the last so many that were deleted.
func (l *storeLoad) checkAll(graves int) {
	for _, o := range l.objects(graves) {
		sandboxtest.Eventually(l.t, func() error {
			ctx, cancel := context.WithTimeout(l.t.Context(), 20*time.Second)
			defer cancel()
			return l.check(ctx, l.bucket.Load(), o)
		})
	}
}

// outages waits until reads and writes pass, and returns for how long each was away at most since the last call.
func (l *storeLoad) outages(after time.Time) (reads, writes time.Duration) {
	sandboxtest.Eventually(l.t, func() (err error) { reads, err = l.reads.take(after); return err })
	sandboxtest.Eventually(l.t, func() (err error) { writes, err = l.writes.take(after); return err })
	return reads, writes
}

func (l *storeLoad) finish() string {
	l.stop()
	l.checkAll(len(l.graves))
	return fmt.Sprintf("%d acknowledged writes and deletions, %d checked reads", l.acknowledged, l.checked)
}

func TestWhichAnswersOfTheStoreAreWrong(t *testing.T) {
	o := &object{"key", []version{{0, true}, {10, true}, {10, false}, {10, true}, {0, true}}}
	whole := func(number int) reply { return reply{true, true, number, o.content(number)} }
	for name, test := range map[string]struct {
		versions, floor int
		got             reply
		want            string
	}{
		"the acknowledged version":                     {4, 3, whole(3), ""},
		"a version that was written during the read":   {4, 1, whole(3), ""},
		"a write with no answer may land late":         {4, 3, whole(2), ""},
		"a body that breaks off is right so far":       {4, 3, reply{true, false, 3, o.content(3)[:4]}, ""},
		"an acknowledged deletion":                     {5, 4, reply{}, ""},
		"an acknowledged object is missing":            {4, 3, reply{}, "is lost"},
		"an overwritten version is back":               {4, 3, whole(1), "is back"},
		"a deletion is undone":                         {5, 4, whole(3), "is back"},
		"a short body ends as if whole":                {4, 3, reply{true, true, 3, o.content(3)[:4]}, "wrong bytes"},
		"a body that breaks off has another's content": {4, 3, reply{true, false, 3, o.content(1)[:4]}, "wrong bytes"},
		"the metadata is gone":                         {4, 3, reply{true, true, 0, o.content(3)}, "nobody wrote"},
	} {
		err := (&object{o.key, o.versions[:test.versions]}).judge(test.floor, test.got)
		if test.want == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, test.want, name)
		}
	}
}
