package quota

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

func TestAGatewayAdmitsOnlyItsShareOfTheFullestVolume(t *testing.T) {
	roomy := Amount{Bytes: 1000, Count: 1 << 20}
	alone, ofThree := Survey{gateways: 1, leastFree: math.MaxInt64}, Survey{gateways: 3, leastFree: 400}
	for name, test := range map[string]struct {
		local         Amount
		peers         Survey
		pending, cost int64
		want          string
	}{
		"down to the floor":               {roomy, alone, 0, 900, ""},
		"not through it":                  {roomy, alone, 0, 901, "InsufficientStorage"},
		"less what is in flight":          {roomy, alone, 500, 401, "SlowDown"},
		"a third of what a peer has left": {roomy, ofThree, 0, 100, ""},
		"and no more":                     {roomy, ofThree, 0, 101, "InsufficientStorage"},
		"nothing without inodes":          {Amount{Bytes: roomy.Bytes, Count: spareFiles}, alone, 0, 1, "out of inodes"},
	} {
		err := checkRoom(test.local, test.peers, 100, Amount{Bytes: test.pending}, Amount{test.cost, 1})
		if test.want == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, test.want, name)
		}
	}
}

const mebibyte = 1 << 20

func storageNode(free int64) garage.Node {
	return garage.Node{Up: true, Role: &garage.Role{Capacity: 1}, Data: &garage.Space{Available: free}}
}

func surveyAt(askedAt time.Time, nodes ...garage.Node) Survey {
	return SurveyOf(garage.Status{Nodes: nodes}, askedAt)
}

func TestHowLongAWriteCountsAgainstTheFreeSpace(t *testing.T) {
	const size = 8 * mebibyte
	// A gateway's share has room for one write of this size, and not for two.
	const share = size * 3 / 2
	alone := surveyAt(at(0))
	ofTwo := func(askedAt time.Time) Survey { return surveyAt(askedAt, storageNode(2*share), storageNode(2*share)) }
	ends := func(unsent int64) func(*Disk, *Reservation) {
		return func(d *Disk, r *Reservation) { d.Release(r, unsent, at(0)) }
	}
	for name, test := range map[string]struct {
		// first is what becomes of a first write. A second then asks, with these peers and at this time.
		first func(*Disk, *Reservation)
		peers Survey
		now   time.Time
		fits  bool
	}{
		"while it is in flight, however long":           {func(*Disk, *Reservation) {}, alone, at(60_000), false},
		"after it has ended, until the volume shows it": {ends(0), alone, at(2000), false},
		"and no longer":                               {ends(0), alone, at(2001), true},
		"not at all if nothing was sent":              {ends(size), alone, at(0), true},
		"with peers, until their reports show it":     {ends(0), ofTwo(at(12_000)), at(26_000), false},
		"and no longer than that":                     {ends(0), ofTwo(at(12_001)), at(12_001), true},
		"what a long upload has sent counts at first": {func(d *Disk, r *Reservation) { d.NoteProgress(r, size, at(0)) }, alone, at(0), false},
		"but not twice, once the volume shows it":     {func(d *Disk, r *Reservation) { d.NoteProgress(r, size, at(0)) }, alone, at(2001), true},
	} {
		t.Run(name, func(t *testing.T) {
			var disk Disk
			free := Amount{share * test.peers.gateways, 1 << 20}
			first, err := disk.Reserve(size, free, test.peers, at(0))
			require.NoError(t, err)
			test.first(&disk, &first)
			_, err = disk.Reserve(size, free, test.peers, test.now)
			require.Equal(t, test.fits, err == nil, "%v", err)
		})
	}
}

func TestAReservationLeavesNothingBehind(t *testing.T) {
	const size = 9*mebibyte + 5
	for _, unsent := range []int64{0, 1, mebibyte, 5 * mebibyte} {
		var disk Disk
		room, err := disk.Reserve(size, Amount{1 << 40, 1 << 20}, surveyAt(at(0)), at(0))
		require.NoError(t, err)
		disk.NoteProgress(&room, 4*mebibyte, at(0))
		disk.Release(&room, unsent, at(500))
		require.Zero(t, disk.inFlight)
		require.Equal(t, footprint(size).Bytes-unsent, disk.recent.total.Bytes)
		disk.recent.dropBefore(at(501))
		require.Zero(t, disk.recent.total)
	}
}

func TestWhenAWriteMayBeAcknowledged(t *testing.T) {
	disk := Disk{Floor: 100}
	for name, test := range map[string]struct {
		free  Amount
		peers Survey
		want  bool
	}{
		"while over half of the floor is left": {Amount{51, 1000}, surveyAt(at(0)), true},
		"not once that is gone":                {Amount{50, 1000}, surveyAt(at(0)), false},
		"nor once it is gone on a peer":        {Amount{1000, 1000}, surveyAt(at(0), storageNode(1000), storageNode(50)), false},
		"nor once the inodes run out":          {Amount{1000, spareFiles / 2}, surveyAt(at(0)), false},
		"a survey that was dropped is no peer": {Amount{1000, 1000}, Survey{}, true},
	} {
		require.Equal(t, test.want, disk.Confirm(test.free, test.peers) == nil, name)
	}
}
