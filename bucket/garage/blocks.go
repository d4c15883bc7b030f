package garage

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/platformd/platformd/shared/accesskey"
)

// BlockError is a block that a node failed to fetch or hand over.
type BlockError struct {
	Hash string `json:"blockHash"`
	// References is zero for a block that no object needs any more.
	References int64 `json:"refcount"`
	// Tries counts the failures in a row.
	Tries          int64 `json:"errorCount"`
	SecondsFromTry int64 `json:"lastTrySecsAgo"`
}

// ResyncCounts are figures of the workers that fetch and drop a node's blocks.
type ResyncCounts struct {
	// Blocks is how many the node's tables name.
	Blocks int64
	// Attempts counts the blocks that the workers have finished with since the node started, whatever the outcome.
	Attempts int64
	// Failing is the number of BlockErrors.
	Failing int64
	// Queued is the length of the workers' queue, which also holds blocks that are not due yet.
	Queued int64
}

// ResyncCounts reads them from the node's metrics.
func (c *Client) ResyncCounts(ctx context.Context) (ResyncCounts, error) {
	series, err := c.metrics(ctx)
	// A counter is absent until it has counted something.
	return ResyncCounts{
		Blocks:   series["block_rc_size"],
		Attempts: series["block_resync_counter"],
		Failing:  series["block_resync_errored_blocks"],
		Queued:   series["block_resync_queue_length"],
	}, err
}

// BlockErrors lists the blocks that a node will try to resync again later.
func (c *Client) BlockErrors(ctx context.Context) ([]BlockError, error) {
	return onSelf[[]BlockError](ctx, c, http.MethodGet, "ListBlockErrors", nil)
}

// RetryBlocks makes a node try all of its BlockErrors again now.
func (c *Client) RetryBlocks(ctx context.Context) error {
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "RetryBlockResync", map[string]bool{"all": true})
	return err
}

// RetrySomeBlocks makes a node try some of its BlockErrors again now.
func (c *Client) RetrySomeBlocks(ctx context.Context, hashes []string) error {
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "RetryBlockResync", map[string][]string{"blockHashes": hashes})
	return err
}

// BlockUser describes a finished object that needs the block, or returns "". An upload that was cut short can leave a
// reference to a block that no node ever stored.
func (c *Client) BlockUser(ctx context.Context, hash string) (string, error) {
	owners, err := c.BlockOwners(ctx, hash)
	if err != nil {
		return "", err
	}
	for _, owner := range owners {
		finished, err := c.IsFinished(ctx, owner)
		if err != nil {
			return "", err
		}
		if finished {
			return fmt.Sprintf("%q in the bucket with the id %.12s", owner.Key, owner.Bucket), nil
		}
	}
	return "", nil
}

// BlockOwner is one write of an object that refers to a block.
type BlockOwner struct {
	Bucket  accesskey.BucketID
	Key     string
	Version string
}

// IsFinished reports whether the write has ended well, and has not been replaced or deleted since.
func (c *Client) IsFinished(ctx context.Context, owner BlockOwner) (bool, error) {
	versions, err := c.ObjectVersions(ctx, owner.Bucket, owner.Key)
	return LatestVersion(versions).ID == owner.Version, err
}

// BlockOwners leaves out the parts of unfinished multipart uploads.
func (c *Client) BlockOwners(ctx context.Context, hash string) ([]BlockOwner, error) {
	type blockInfo struct {
		Versions []struct {
			ID       string `json:"versionId"`
			Deleted  bool   `json:"versionDeleted"`
			Backlink struct {
				Object *struct {
					Bucket accesskey.BucketID `json:"bucketId"`
					Key    string             `json:"key"`
				} `json:"object"`
			} `json:"backlink"`
		} `json:"versions"`
	}
	block, err := onSelf[blockInfo](ctx, c, http.MethodPost, "GetBlockInfo", map[string]string{"blockHash": hash})
	var owners []BlockOwner
	for _, version := range block.Versions {
		if object := version.Backlink.Object; object != nil && !version.Deleted {
			owners = append(owners, BlockOwner{Bucket: object.Bucket, Key: object.Key, Version: version.ID})
		}
	}
	return owners, err
}
