package bucket

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

func TestWhichBucketIsReadNext(t *testing.T) {
	const interval = 10 * time.Second
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	older, newer, none := accesskey.BucketID{1}, accesskey.BucketID{2}, accesskey.BucketID{}
	stored := []entry{{Bucket: garage.Bucket{ID: older}, readAt: at(1)}, {Bucket: garage.Bucket{ID: newer}, readAt: at(2)}}
	for name, test := range map[string]struct {
		history func(usageSchedule)
		due     accesskey.BucketID
	}{
		"none is due at rest": {func(usageSchedule) {}, none},
		"of two that were written to, the one read longest ago": {func(s usageSchedule) {
			s.noteWrite(newer, at(10))
			s.noteWrite(older, at(11))
		}, older},
		"one that fails lets the others go first": {func(s usageSchedule) {
			s.noteWrite(newer, at(10))
			s.noteFailure(older, at(11))
		}, newer},
		"one that fails is tried again":    {func(s usageSchedule) { s.noteFailure(older, at(11)) }, older},
		"but not before the interval ends": {func(s usageSchedule) { s.noteFailure(older, at(95)) }, none},
		"one whose counters did not show a write yet gets a second look": {func(s usageSchedule) {
			s.noteWrite(older, at(10))
			s.noteReading(older, false, at(11))
		}, older},
		"one whose counters still move is read again": {func(s usageSchedule) { s.noteReading(older, true, at(11)) }, older},
		"two readings that agree end it": {func(s usageSchedule) {
			s.noteWrite(older, at(10))
			s.noteReading(older, true, at(11))
			s.noteReading(older, false, at(21))
		}, none},
	} {
		schedule := newUsageSchedule(interval)
		test.history(schedule)
		next, due := schedule.next(stored, at(100))
		if !due {
			next.ID = none
		}
		require.Equal(t, test.due, next.ID, name)
	}
}
