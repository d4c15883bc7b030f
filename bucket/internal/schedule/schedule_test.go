package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/shared/accesskey"
)

func TestWhichBucketIsReadNext(t *testing.T) {
	const interval = 10 * time.Second
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	older, newer, none := accesskey.BucketID{1}, accesskey.BucketID{2}, accesskey.BucketID{}
	stored := []catalog.Entry{{Bucket: garage.Bucket{ID: older}, ReadAt: at(1)}, {Bucket: garage.Bucket{ID: newer}, ReadAt: at(2)}}
	for name, test := range map[string]struct {
		history func(*Schedule)
		due     accesskey.BucketID
	}{
		"none is due at rest": {func(*Schedule) {}, none},
		"of two that were written to, the one read longest ago": {func(s *Schedule) {
			s.NoteWrite(newer, at(10))
			s.NoteWrite(older, at(11))
		}, older},
		"one that fails lets the others go first": {func(s *Schedule) {
			s.NoteWrite(newer, at(10))
			s.NoteFailure(older, at(11))
		}, newer},
		"one that fails is tried again":    {func(s *Schedule) { s.NoteFailure(older, at(11)) }, older},
		"but not before the interval ends": {func(s *Schedule) { s.NoteFailure(older, at(95)) }, none},
		"one whose counters did not show a write yet gets a second look": {func(s *Schedule) {
			s.NoteWrite(older, at(10))
			s.NoteReading(older, false, at(11))
		}, older},
		"one whose counters still move is read again": {func(s *Schedule) { s.NoteReading(older, true, at(11)) }, older},
		"two readings that agree end it": {func(s *Schedule) {
			s.NoteWrite(older, at(10))
			s.NoteReading(older, true, at(11))
			s.NoteReading(older, false, at(21))
		}, none},
	} {
		schedule := New(interval, time.Minute)
		test.history(schedule)
		next, due := schedule.NextDue(stored, at(100))
		if !due {
			next.ID = none
		}
		require.Equal(t, test.due, next.ID, name)
	}
}

func TestABucketThatWasOnlyListedIsDueUntilAnAttemptFails(t *testing.T) {
	now := time.Unix(100, 0)
	stored := []catalog.Entry{{Bucket: garage.Bucket{ID: accesskey.BucketID{1}}}}
	schedule := New(10*time.Second, time.Minute)
	_, due := schedule.NextDue(stored, now)
	require.True(t, due)
	schedule.NoteFailure(stored[0].ID, now)
	_, due = schedule.NextDue(stored, now)
	require.False(t, due)
}

func TestIdleBucketsAreReadRarely(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	older, newer, none := accesskey.BucketID{1}, accesskey.BucketID{2}, accesskey.BucketID{}
	stored := []catalog.Entry{{Bucket: garage.Bucket{ID: newer}, ReadAt: at(2)}, {Bucket: garage.Bucket{ID: older}, ReadAt: at(1)}}
	schedule := New(10*time.Second, time.Minute)
	for _, step := range []struct {
		name   string
		second int64
		want   accesskey.BucketID
	}{
		{"none is read within the idle interval", 60, none},
		{"then the one read longest ago is", 62, older},
		{"the next does not follow at once", 71, none},
		{"it follows after the pause", 72, older},
	} {
		next, _ := schedule.TakeIdle(stored, at(step.second))
		require.Equal(t, step.want, next.ID, step.name)
	}
}

func TestADeletedBucketIsForgotten(t *testing.T) {
	deleted, kept := accesskey.BucketID{1}, accesskey.BucketID{2}
	schedule := New(10*time.Second, time.Minute)
	schedule.NoteWrite(deleted, time.Unix(1, 0))
	schedule.NoteWrite(kept, time.Unix(1, 0))
	schedule.Forget(func(id accesskey.BucketID) bool { return id == deleted })
	require.False(t, schedule.WasWritten(deleted))
	require.True(t, schedule.WasWritten(kept))
}
