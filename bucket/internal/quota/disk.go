package quota

import (
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	// localLag allows for filesystems that account for a write a little later.
	localLag = 2 * time.Second

	blockSize = 1 << 20
	// blockOverhead is what a block may take beyond its content, in rounding and in metadata.
	blockOverhead = 16 << 10
	// filesPerBlock counts the block's own file and two new folders.
	filesPerBlock = 3
	// spareFiles is the floor for inodes.
	spareFiles = 256
)

// footprint is the most that storing size bytes takes of a volume.
func footprint(size int64) Amount {
	blocks := size/blockSize + 1
	return Amount{Bytes: size + blocks*blockOverhead, Count: blocks * filesPerBlock}
}

// Disk counts the writes of one gateway that a measurement of free space may not show yet.
type Disk struct {
	// Floor is the free space, in bytes, that writes must leave on every volume.
	Floor int64

	inFlight Amount
	recent   tally
}

// Reservation is the room that one write has been given and has not used yet.
type Reservation struct{ left Amount }

// Reserve sets room aside for size bytes, or returns why there is none. free is what this replica's volume has left.
// Call Release for each reservation.
func (d *Disk) Reserve(size int64, free Amount, peers Survey, now time.Time) (Reservation, error) {
	measuredUpTo := now.Add(-localLag)
	if peers.HasPeers() {
		measuredUpTo = peers.at.Add(-peerLag)
	}
	d.recent.dropBefore(measuredUpTo)
	cost := footprint(size)
	if err := checkRoom(free, peers, d.Floor, d.inFlight.plus(d.recent.total), cost); err != nil {
		return Reservation{}, err
	}
	d.inFlight = d.inFlight.plus(cost)
	return Reservation{left: cost}, nil
}

// checkRoom returns why a write may not go to disk, or nil. Every gateway sees the same free space and only its own
// writes, so each may use only its share of it.
func checkRoom(local Amount, peers Survey, floor int64, pending, cost Amount) error {
	free := min(local.Bytes, peers.leastFree)
	share := Amount{
		Bytes: (free - floor) / peers.gateways,
		Count: (local.Count - spareFiles) / peers.gateways,
	}
	switch {
	case cost.Bytes > share.Bytes:
		return s3error.StoreFull("The store has no room for this write: a volume has %d bytes free and must keep %d. "+
			"Reads and deletes still work. See: kubectl describe module/system-s3", free, floor)
	case cost.Count > share.Count:
		return s3error.StoreFull("The store has no room for this write: a volume is out of inodes. " +
			"Reads and deletes still work. See: kubectl describe module/system-s3")
	case cost.Bytes > share.Bytes-pending.Bytes, cost.Count > share.Count-pending.Count:
		return s3error.SlowDown("The store is nearly full, and recent writes may have taken the room for this one. Try again in a few seconds.")
	}
	return nil
}

// NoteProgress moves bytes that have been sent from a reservation to the recent writes, which expire. Otherwise a long
// upload would count twice: as reserved, and in the measurements.
func (d *Disk) NoteProgress(r *Reservation, sent int64, now time.Time) {
	d.spend(r, Amount{Bytes: sent, Count: sent / blockSize * filesPerBlock}, now)
}

// Release ends a reservation, and gives back the room of the bytes that were never sent. The rest counts as a recent
// write even if the write failed, since Garage keeps its blocks for some minutes.
func (d *Disk) Release(r *Reservation, unsent int64, now time.Time) {
	unused := Amount{Bytes: unsent, Count: unsent / blockSize * filesPerBlock}
	d.spend(r, r.left.minus(unused), now)
	d.inFlight = d.inFlight.minus(unused)
}

func (d *Disk) spend(r *Reservation, a Amount, now time.Time) {
	r.left = r.left.minus(a)
	d.inFlight = d.inFlight.minus(a)
	d.recent.add(now, a)
}

// Confirm fails if something other than the admitted writes has taken half of the floor, on any volume. Garage may
// then have lost a write that is under way, so it must not be acknowledged.
func (d *Disk) Confirm(free Amount, peers Survey) error {
	if peers.HasPeers() {
		free.Bytes = min(free.Bytes, peers.leastFree)
	}
	if free.Bytes <= d.Floor/2 || free.Count <= spareFiles/2 {
		return s3error.StoreFull("The store's volume filled up during this write, which may not have been kept. See: kubectl describe module/system-s3")
	}
	return nil
}
