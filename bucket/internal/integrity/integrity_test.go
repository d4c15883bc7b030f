package integrity

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

const day = 24 * time.Hour

var now = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func scrubbed(ago time.Duration) garage.Integrity {
	return garage.Integrity{Since: now.Add(-365 * day), Scrubs: garage.Scrubs{Started: 1, StartedAt: now.Add(-ago), Finished: 1, FinishedAt: now.Add(-ago)}}
}

func TestWhoScrubsNext(t *testing.T) {
	const nobody = -1
	fresh := func(age time.Duration) garage.Integrity { return garage.Integrity{Since: now.Add(-age)} }
	running := scrubbed(20 * day)
	running.Scrubs.Started++
	for name, test := range map[string]struct {
		members []garage.Integrity
		want    int
	}{
		"no member can scrub":                        {nil, nobody},
		"a new volume waits for one interval":        {[]garage.Integrity{fresh(5 * day)}, nobody},
		"an old one that never scrubbed starts":      {[]garage.Integrity{fresh(90 * day)}, 0},
		"a lone member waits for the whole interval": {[]garage.Integrity{scrubbed(5 * day)}, nobody},
		"the longest wait goes first":                {[]garage.Integrity{scrubbed(7 * day), scrubbed(9 * day), scrubbed(8 * day)}, 1},
		"none starts while another runs":             {[]garage.Integrity{scrubbed(30 * day), running, scrubbed(8 * day)}, nobody},
		"none starts soon after another":             {[]garage.Integrity{scrubbed(9 * day), scrubbed(9 * day), scrubbed(day)}, nobody},
	} {
		index, due := NextScrub(test.members, 6*day, now)
		if !due {
			index = nobody
		}
		require.Equal(t, test.want, index, name)
	}
}

func TestScrubsSpreadOutAndNoneIsLate(t *testing.T) {
	const interval = 6 * day
	members := []garage.Integrity{scrubbed(0), scrubbed(0), scrubbed(0)}
	var starts []time.Duration
	for elapsed := time.Duration(0); elapsed < 17*day; elapsed += time.Hour {
		at := now.Add(elapsed)
		for _, m := range members {
			require.True(t, at.Before(ScrubDeadline(m, interval)))
		}
		if next, due := NextScrub(members, interval, at); due {
			members[next].Scrubs.StartedAt, members[next].Scrubs.FinishedAt = at, at
			starts = append(starts, elapsed)
		}
	}
	require.Equal(t, []time.Duration{6 * day, 8 * day, 10 * day, 12 * day, 14 * day, 16 * day}, starts)
}

func TestAYoungVolumeGetsSnapshotsMoreOften(t *testing.T) {
	var last time.Time
	var minutes []float64
	for range 10 {
		last = SnapshotDue(now, last, 6*time.Hour)
		minutes = append(minutes, last.Sub(now).Minutes())
	}
	require.Equal(t, []float64{5, 10, 20, 40, 80, 160, 320, 640, 1000, 1360}, minutes)
	require.Equal(t, now.Add(time.Second), SnapshotDue(now, time.Time{}, time.Second))
}

func TestWhichSnapshotStaysBesideTheNewest(t *testing.T) {
	good, doubted := Snapshot{}, Snapshot{Doubted: true}
	for name, test := range map[string]struct {
		snapshots []Snapshot
		want      int
	}{
		"there is no other":                        {[]Snapshot{good}, 0},
		"the one before":                           {[]Snapshot{good, good, good}, 1},
		"doubted ones do not push out a good one":  {[]Snapshot{doubted, doubted, good}, 2},
		"a doubted one is better than none at all": {[]Snapshot{good, doubted, doubted}, 1},
	} {
		require.Equal(t, test.want, KeptSnapshot(test.snapshots), name)
	}
}

func TestWhenAFailedBlockIsTriedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		tries, seconds          int64
		lacking, hasPeers, want bool
	}{
		"it was uploaded again":            {1, 0, false, false, true},
		"a lone replica has nobody to ask": {1, 3000, true, false, false},
		"a peer may be back":               {1, 2, true, true, true},
		"the wait doubles":                 {5, 31, true, true, false},
		"the wait has a limit":             {1000, 512, true, true, true},
	} {
		require.Equal(t, test.want, ShouldRetry(garage.BlockError{Tries: test.tries, SecondsFromTry: test.seconds}, test.lacking, test.hasPeers), name)
	}
}

func TestABlockIsLostOnlyIfAllLackIt(t *testing.T) {
	require.Equal(t, []string{"b"}, LackedByAll([][]string{{"a", "b"}, {"a", "b", "c"}, {"b", "c"}}))
	require.Empty(t, LackedByAll([][]string{{"a"}, {"a"}, nil}))
}

func TestWhenADatabaseCountsAsEmptied(t *testing.T) {
	for name, test := range map[string]struct {
		files Files
		want  string
	}{
		"a new volume":                          {Files{}, ""},
		"a first start that was killed early":   {Files{HasDatabase: true}, ""},
		"one that was killed before the tables": {Files{HasDatabase: true, DatabaseSize: pageSize, HasNodeKey: true}, ""},
		"all tables are still in the log":       {Files{HasDatabase: true, DatabaseSize: pageSize, LogSize: 1 << 20, HasNodeKey: true, HasLayout: true}, ""},
		"that log is gone":                      {Files{HasDatabase: true, DatabaseSize: pageSize, HasNodeKey: true, HasLayout: true}, "has no tables"},
		"deleted beside a node key":             {Files{HasNodeKey: true}, "is gone"},
		"only the snapshots are left":           {Files{HasSnapshot: true}, "is gone"},
		"SQLite drops the log of an empty file": {Files{HasDatabase: true, LogSize: 1 << 20, HasNodeKey: true}, "is an empty file"},
	} {
		require.Equal(t, test.want, test.files.Emptiness(), name)
	}
}

const stamp = "2026-01-01T05:35:29.825941Z "

var lines = map[string]Sign{
	stamp + "ERROR r2d2: database disk image is malformed": FailedOpen,
	stamp + "ERROR r2d2: file is not a database":           FailedOpen,
	stamp + "ERROR r2d2: database is locked":               NoSign,
	stamp + "ERROR r2d2: unable to open database file":     NoSign,
	stamp + "ERROR r2d2: disk I/O error":                   NoSign,
	stamp + ` WARN garage_api_common::generic_server: Response: error 500 Internal Server Error, Internal error: DB error: Sqlite: database disk image is malformed`: BadPage,
	stamp + ` WARN garage_table::sync: (object) Sync error: Remote error: DB error: Sqlite: database disk image is malformed`:                                        NoSign,
	stamp + "ERROR garage_table::data: Unable to decode entry of object":                                                                                             BadRow,
	stamp + "ERROR garage_block::resync: Error when resyncing bbbd7c20b801ad41: Missing block":                                                                       BadBlock,
	"Error: DB error: Sqlite: database disk image is malformed":                                                                                                      LastWords,
	"Error: DB error: Sqlite: database or disk is full":                                                                                                              NoSign,
	"Error: IO error: Permission denied (os error 13)":                                                                                                               NoSign,
}

func TestWhatALineOfGarageSays(t *testing.T) {
	for line, want := range lines {
		require.Equal(t, want, ReadLine(line), line)
	}
}

func FuzzNothingThatALineQuotesIsAProof(f *testing.F) {
	for line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, quoted string) {
		sign := ReadLine(stamp + " WARN garage_api_common::generic_server: " + strings.ReplaceAll(quoted, "\n", " "))
		require.Contains(t, []Sign{NoSign, BadPage}, sign)
	})
}
