package backup

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhenTheListingsShowThatAnObjectIsUnchanged(t *testing.T) {
	last, digest := time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC), strings.Repeat("a", 32)
	old := entry{size: 5, etag: digest, modified: last.Add(-2 * time.Hour)}
	with := func(change func(*entry)) *entry { e := old; change(&e); return &e }
	inParts := with(func(e *entry) { e.etag = digest + "-2" })
	require.True(t, isSurelyUnchanged(pair{&old, &old}, last))
	require.False(t, isSurelyUnchanged(pair{&old, &old}, time.Time{}), "no run was complete")
	for name, p := range map[string]pair{
		"it has no copy":                           {&old, nil},
		"the copy has other bytes":                 {&old, with(func(e *entry) { e.etag = strings.Repeat("b", 32) })},
		"the copy is cut short":                    {&old, with(func(e *entry) { e.size-- })},
		"its tags may have changed since":          {with(func(e *entry) { e.modified = last.Add(time.Second) }), &old},
		"it may have been under way at that run":   {with(func(e *entry) { e.modified = last.Add(-time.Minute) }), &old},
		"an upload in parts is dated by its start": {inParts, inParts},
	} {
		require.False(t, isSurelyUnchanged(p, last), name)
	}
}

func TestHowMuchOneRunMayDelete(t *testing.T) {
	for _, test := range []struct {
		name          string
		kept, missing int64
		percent       int
		allowed       bool
	}{
		{"a first run", 0, 0, 50, true},
		{"half is gone", 5, 5, 50, true},
		{"most is gone", 499, 501, 50, false},
		{"the only object is gone", 0, 1, 50, false},
		{"everything is gone, and 99% may be", 0, 1000, 99, false},
		{"everything is gone on purpose", 0, 1000, 100, true},
		{"nothing may be gone", 1000, 1, 0, false},
	} {
		require.Equal(t, test.allowed, checkLoss(test.kept, test.missing, test.percent) == nil, test.name)
	}
}

func TestWhoMayWriteToABackup(t *testing.T) {
	recorded := Owner{"shop/media", "01"}
	require.NoError(t, checkOwner(recorded, recorded, false))
	for _, other := range []Owner{{"shop/media", "02"}, {"shop/logs", "02"}} {
		require.ErrorContains(t, checkOwner(recorded, other, false), "--adopt")
		require.NoError(t, checkOwner(recorded, other, true))
	}
}

func TestPartsCoverAnObjectWithinS3sLimits(t *testing.T) {
	for _, size := range []int64{0, 1, minPartSize, minPartSize + 1, maxParts*minPartSize - 1, maxParts * minPartSize, 5 << 40} {
		var covered int64
		for index := range partCount(size) {
			require.True(t, partLength(size, index) > 0 || size == 0)
			covered += partLength(size, index)
		}
		require.Equal(t, size, covered)
		require.LessOrEqual(t, partCount(size), maxParts)
	}
}
