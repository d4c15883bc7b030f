package quota

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

// at returns a time of a test's history.
func at(millisecond int64) time.Time { return time.UnixMilli(1_000_000 + millisecond) }

// reading is of a bucket that may hold 100 bytes and 4 objects.
func reading(askedAt time.Time, bytes, objects int64) Reading {
	return Reading{At: askedAt, Used: Amount{bytes, objects}, Limit: Amount{100, 4}}
}

func object(bytes int64) Write { return Write{Adds: Amount{bytes, 1}} }

func recount(a *Account, now time.Time, bytes, objects int64) {
	a.AcceptRecount(a.BeginRecount(now), reading(now, bytes, objects))
}

// verdict runs one write through both steps of admission.
func verdict(a *Account, retry Retry) string {
	if a.TryAdmit(retry.Write) {
		return "admitted"
	}
	admitted, refusal := a.Reconsider(retry)
	switch {
	case admitted:
		return "admitted"
	case refusal != nil:
		return refusal.Error()
	default:
		return "recount"
	}
}

func TestWhetherAWriteFitsItsBucket(t *testing.T) {
	const bytesFull, objectsFull = "Bucket size quota is reached", "Object quota is reached"
	completion := Write{Adds: Amount{Count: 1}, CompletesUpload: true}
	holding := func(bytes, objects int64) func(*Account) {
		return func(a *Account) { recount(a, at(900), bytes, objects) }
	}
	written := func(a *Account, w Write, stored bool, now time.Time) {
		require.True(t, a.TryAdmit(w))
		a.Finish(w, stored, now)
	}
	// Each history starts from an empty bucket, and the write arrives at 1000.
	for name, test := range map[string]struct {
		history  func(*Account)
		write    Write
		replaces Amount
		want     string
	}{
		"it may take the last byte and the last object": {history: holding(60, 3), write: object(40), want: "admitted"},
		"one byte more is refused":                      {history: holding(60, 3), write: object(41), want: bytesFull},
		"one object more is refused":                    {history: holding(0, 4), write: object(0), want: objectsFull},
		"a part needs no room for an object":            {history: holding(0, 9), write: Write{Adds: Amount{Bytes: 1}}, want: "admitted"},
		"an object of a full bucket may be replaced":    {history: holding(100, 4), write: object(30), replaces: Amount{30, 1}, want: "admitted"},
		"also if the bucket is over its quotas":         {history: holding(500, 9), write: object(30), replaces: Amount{30, 1}, want: "admitted"},
		"but not by a larger one":                       {history: holding(100, 4), write: object(31), replaces: Amount{30, 1}, want: bytesFull},
		"a write in flight holds its room": {history: func(a *Account) {
			a.TryAdmit(object(60))
		}, write: object(41), want: bytesFull},
		"one that replaces an object holds its whole size": {history: func(a *Account) {
			recount(a, at(900), 60, 1)
			verdict(a, Retry{Write: object(60), Replaces: Amount{60, 1}, ReadAt: a.ReadAt()})
			recount(a, at(950), 0, 0)
		}, write: object(41), want: bytesFull},
		"one that stored nothing gives its room back": {history: func(a *Account) {
			written(a, object(100), false, at(10))
		}, write: object(100), want: "admitted"},
		"one that has ended counts although a refresh lacks it": {history: func(a *Account) {
			written(a, object(100), true, at(10))
			a.AcceptRefresh(reading(at(900), 0, 0))
		}, write: object(1), want: "recount"},
		"a recount stops it from counting twice": {history: func(a *Account) {
			written(a, object(50), true, at(10))
			recount(a, at(900), 50, 1)
		}, write: object(50), want: "admitted"},
		"one that ends during a recount still counts": {history: func(a *Account) {
			begun := a.BeginRecount(at(800))
			written(a, object(100), true, at(850))
			a.AcceptRecount(begun, reading(at(900), 0, 0))
		}, write: object(1), want: "recount"},
		"a refresh frees no bytes": {history: func(a *Account) {
			recount(a, at(10), 100, 1)
			a.AcceptRefresh(reading(at(900), 0, 0))
		}, write: object(1), want: "recount"},
		"a refresh frees no objects": {history: func(a *Account) {
			recount(a, at(10), 0, 4)
			a.AcceptRefresh(reading(at(900), 0, 0))
		}, write: object(1), want: "recount"},
		"a refresh that was overtaken is dropped": {history: func(a *Account) {
			recount(a, at(900), 0, 0)
			a.AcceptRefresh(reading(at(800), 100, 4))
		}, write: object(1), want: "admitted"},
		"nothing is refused on a recount that is over a second old": {history: func(a *Account) {
			recount(a, at(-1), 100, 1)
		}, write: object(1), want: "recount"},
		"nor on one from before a deletion": {history: func(a *Account) {
			recount(a, at(900), 100, 1)
			a.NoteDeletion(at(950))
		}, write: object(1), want: "recount"},
		"a deletion after the write arrived does not keep it waiting": {history: func(a *Account) {
			recount(a, at(1100), 100, 1)
			a.NoteDeletion(at(1200))
		}, write: object(1), want: bytesFull},
		"a recount in the middle of a completion frees no bytes": {history: func(a *Account) {
			written(a, Write{Adds: Amount{Bytes: 100}}, true, at(10))
			a.TryAdmit(completion)
			recount(a, at(900), 0, 0)
		}, write: object(1), want: "recount"},
		"nor does one that a completion overlapped": {history: func(a *Account) {
			recount(a, at(10), 100, 0)
			begun := a.BeginRecount(at(800))
			written(a, completion, true, at(850))
			a.AcceptRecount(begun, reading(at(900), 0, 0))
		}, write: object(1), want: "recount"},
		"one after the completion does": {history: func(a *Account) {
			recount(a, at(10), 100, 0)
			written(a, completion, true, at(850))
			recount(a, at(900), 0, 0)
		}, write: object(1), want: "admitted"},
	} {
		t.Run(name, func(t *testing.T) {
			var a Account
			recount(&a, at(0), 0, 0)
			test.history(&a)
			require.Contains(t, verdict(&a, Retry{Write: test.write, Replaces: test.replaces, ReadAt: a.ReadAt(), ArrivedAt: at(1000)}), test.want)
		})
	}
}

func TestAnObjectThatWasSeenBeforeTheReadingMakesNoRoom(t *testing.T) {
	var a Account
	recount(&a, at(0), 100, 1)
	retry := Retry{Write: object(100), Replaces: Amount{100, 1}, ReadAt: a.ReadAt(), ArrivedAt: at(1)}
	// The object is deleted, and another takes its room.
	recount(&a, at(2), 100, 1)
	require.Equal(t, "recount", verdict(&a, retry))
}

func TestWhenAReadingMayBeUsed(t *testing.T) {
	for name, test := range map[string]struct {
		age         time.Duration
		hasPeers    bool
		invalidated bool
		want        Freshness
	}{
		"alone, for a minute":                    {age: time.Minute, want: Fresh},
		"and no longer":                          {age: time.Minute + 1, want: Unusable},
		"with peers, for five seconds":           {age: 5 * time.Second, hasPeers: true, want: Fresh},
		"then only if a refresh does not answer": {age: 5*time.Second + 1, hasPeers: true, want: Stale},
		"and not at all after a minute":          {age: time.Minute + 1, hasPeers: true, want: Unusable},
		"never once the quotas have been set":    {invalidated: true, hasPeers: true, want: Unusable},
	} {
		var a Account
		require.Equal(t, Unusable, a.Freshness(test.hasPeers, at(0)), "there is no reading yet")
		a.AcceptRefresh(reading(at(0), 0, 0))
		if test.invalidated {
			a.Invalidate(at(0))
		}
		require.Equal(t, test.want, a.Freshness(test.hasPeers, at(0).Add(test.age)), name)
	}
}

func TestUnfinishedUploadsCountAndAMissingQuotaIsNoLimit(t *testing.T) {
	got := ReadingOf(garage.Bucket{Bytes: 10, UnfinishedBytes: 5, Objects: 1, Quotas: garage.Quotas{MaxObjects: new(int64(0))}}, at(0))
	require.Equal(t, Reading{At: at(0), Used: Amount{15, 1}, Limit: Amount{math.MaxInt64, 0}}, got)
}

func TestAdmittingAWriteAllocatesNothing(t *testing.T) {
	var a Account
	recount(&a, at(0), 0, 0)
	var disk Disk
	peers := SurveyOf(garage.Status{}, at(0))
	require.Zero(t, testing.AllocsPerRun(100, func() {
		DecideSurvey(SurveyInput{Last: peers, Now: at(1)})
		a.Freshness(false, at(1))
		a.TryAdmit(object(1))
		room, _ := disk.Reserve(1, Amount{1 << 40, 1 << 30}, peers, at(1))
		_ = disk.Confirm(Amount{1 << 40, 1 << 30}, peers)
		disk.Release(&room, 0, at(1))
		a.Finish(object(1), false, at(1))
	}))
}
