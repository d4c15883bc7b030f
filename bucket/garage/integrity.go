package garage

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// The routes by which a replica is asked about the data on its volume.
const (
	IntegrityRoute     = RoutePrefix + "v1/integrity"
	ScrubRoute         = IntegrityRoute + "/scrub"
	DamagedBlocksRoute = IntegrityRoute + "/blocks"
	RestoreRoute       = IntegrityRoute + "/restore"
)

// ErrNoIntegrityChecks means that a replica is of a release that does not check its data.
var ErrNoIntegrityChecks = errors.New("the pod's helper image is too old to check its data")

// IntegritySettings are kept by the replica, so that they hold while no daemon runs. Zero leaves one as it is.
type IntegritySettings struct {
	SnapshotInterval time.Duration `json:"snapshotInterval,omitzero"`
}

// Integrity is what a replica knows of the data on its volume.
type Integrity struct {
	// Since is when the volume was first used.
	Since  time.Time `json:"since"`
	Scrubs Scrubs    `json:"scrubs"`
	// Blocks is nil until they have been counted in this run of the replica.
	Blocks *BlockCounts `json:"blocks,omitempty"`
	// CorruptionsFound counts the blocks that were ever read with wrong content.
	CorruptionsFound int64 `json:"corruptionsFound"`
	// Snapshot is when the newest snapshot of the metadata was taken, or zero.
	Snapshot time.Time `json:"snapshot,omitzero"`
	// SnapshotProblem says why the last try failed.
	SnapshotProblem string `json:"snapshotProblem,omitempty"`
	// Damage is set on proof that the metadata is damaged or gone. Garage does not run then.
	Damage *MetadataDamage `json:"damage,omitempty"`
}

// Scrubs are numbered from 1 on each volume.
type Scrubs struct {
	// Started is the number of the latest scrub, and Finished that of the latest that has ended.
	Started    int64     `json:"started"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	Finished   int64     `json:"finished"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Running is also true of a scrub that waits for Garage to start.
func (s Scrubs) Running() bool { return s.Started > s.Finished }

// BlockCounts describe a replica's blocks at one moment.
type BlockCounts struct {
	// Corrupt and Missing are the blocks that an object needs and that the replica lacks. A corrupt one had wrong content.
	Corrupt int64 `json:"corrupt"`
	Missing int64 `json:"missing"`
	// Sample has the lowest hashes among those.
	Sample []string `json:"sample,omitempty"`
	// Failing are those whose last resync failed, without the ones of uploads that never finished.
	Failing int64 `json:"failing"`
	// Queued is the length of Garage's resync queue. It has each failing block, and for a while each new or deleted one.
	Queued int64 `json:"queued"`
}

// MetadataDamage is the proof that a replica's database cannot be used.
type MetadataDamage struct {
	// Cause continues a sentence that starts with "the database".
	Cause   string    `json:"cause"`
	FoundAt time.Time `json:"foundAt"`
}

// ScrubRequest starts a scrub, unless one runs.
type ScrubRequest struct {
	// Urgent starts again in that case too, and does not rest between blocks.
	Urgent bool `json:"urgent"`
}

// Restored describes a rollback of a replica's metadata.
type Restored struct {
	// Snapshot is when the snapshot was taken.
	Snapshot time.Time `json:"snapshot"`
	// KeptIn is the folder on the volume that now has the damaged database. It is empty if no file was left of that.
	KeptIn string `json:"keptIn,omitempty"`
	// Skipped says why each newer snapshot could not be used.
	Skipped []string `json:"skipped,omitempty"`
}

// Integrity gives the replica its settings, and returns what it has last seen. It does not wait for Garage.
func (c *Client) Integrity(ctx context.Context, settings IntegritySettings) (report Integrity, err error) {
	err = c.send(ctx, "integrity", http.MethodPost, c.endpoint+IntegrityRoute, settings, &report)
	return report, explainMissingRoute(err)
}

// Scrub has the replica check every block in the background.
func (c *Client) Scrub(ctx context.Context, request ScrubRequest) (scrubs Scrubs, err error) {
	err = c.send(ctx, "scrub", http.MethodPost, c.endpoint+ScrubRoute, request, &scrubs)
	return scrubs, explainMissingRoute(err)
}

// DamagedBlocks returns the hashes of the blocks that the replica has failed to get, and still lacks.
func (c *Client) DamagedBlocks(ctx context.Context) (hashes []string, err error) {
	err = c.send(ctx, "damaged blocks", http.MethodGet, c.endpoint+DamagedBlocksRoute, nil, &hashes)
	return hashes, explainMissingRoute(err)
}

// RestoreSnapshot replaces damaged metadata by its newest snapshot. The replica then restarts.
func (c *Client) RestoreSnapshot(ctx context.Context) (restored Restored, err error) {
	err = c.send(ctx, "restore", http.MethodPost, c.endpoint+RestoreRoute, nil, &restored)
	return restored, explainMissingRoute(err)
}

func explainMissingRoute(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound {
		return ErrNoIntegrityChecks
	}
	return err
}
