package backup

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Owner is the bucket that a backup is of.
type Owner struct {
	// SystemBucket is NAMESPACE/NAME.
	SystemBucket string `json:"systemBucket"`
	// BucketID differs between clusters, and for a bucket that was made again.
	BucketID string `json:"bucketID"`
}

// catalog is the content of catalogPath.
type catalog struct {
	Version int `json:"version"`
	// ID is random. Every copy's mark derives from it.
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
	// Complete is when the last run without a failure began, by the store's clock.
	Complete time.Time `json:"complete,omitzero"`
	// Objects is how many copies that run left.
	Objects int64 `json:"objects"`
	// Unverified names the objects whose copies did not read back. The next run reads them again.
	Unverified []string `json:"unverified,omitempty"`
	// UnreadSince is when the last complete run ended, by the other service's clock. Later copies may not have been read
	// back. That run leaves it out, and the catalog's own date then stands for it, so a run that is killed need write nothing.
	UnreadSince time.Time `json:"unreadSince,omitzero"`
}

func parseCatalog(text []byte) (c catalog, _ error) {
	if err := json.Unmarshal(text, &c); err != nil || c.Version == 0 || c.Version == formatVersion && c.ID == "" {
		return c, errors.New("it is not the catalog of a backup; put an earlier version of it back, or choose another prefix")
	}
	if c.Version != formatVersion {
		return c, fmt.Errorf("it has format %d, and this platformd reads format %d; upgrade platformd", c.Version, formatVersion)
	}
	return c, nil
}

// readCatalog is a run's first request to the other service. It gives up soon, since a wrong setting is the likely cause.
func readCatalog(ctx context.Context, remote Place) (_ catalog, found bool, _ error) {
	text, err := remote.readSmall(ctx, catalogPath, func(o *s3.Options) { o.RetryMaxAttempts = 2 })
	if isAbsent(err) {
		return catalog{}, false, nil
	}
	if err != nil {
		return catalog{}, false, fmt.Errorf("cannot read %s; check the bucket's name, --endpoint, --region, and that %s may list and read it: %w", remote, keyIDVariable, brief(err))
	}
	c, err := parseCatalog(text)
	if err != nil {
		return c, false, fmt.Errorf("%s%s: %w", remote, catalogPath, err)
	}
	return c, true, nil
}

// catalogDate asks a listing, which dates the copies too. If that lacks the catalog, it returns the earliest of times.
func catalogDate(ctx context.Context, remote Place) (time.Time, error) {
	for found, err := range remote.list(ctx, catalogPath) {
		if err != nil || found.name == "" {
			return found.modified, err
		}
	}
	return time.Time{}, nil
}

// createCatalog claims an empty prefix. If another run has claimed it meanwhile, it returns that one's catalog.
func createCatalog(ctx context.Context, remote Place, owner Owner) (catalog, error) {
	for found, err := range remote.list(ctx, "") {
		if err != nil {
			return catalog{}, err
		}
		// Some consoles show an empty folder by an object of the folder's name.
		if found.name != "" {
			return catalog{}, fmt.Errorf("%s holds %q and no backup of platformd's; give each bucket an empty prefix of its own", remote, found.name)
		}
	}
	fresh := catalog{Version: formatVersion, ID: rand.Text(), Owner: owner}
	err := unlessPresent(true, func(condition *string) error { return remote.writeJSON(ctx, catalogPath, fresh, condition) })
	if err != nil && statusOf(err) != http.StatusPreconditionFailed {
		return catalog{}, fmt.Errorf("cannot write to %s: %w", remote, brief(err))
	}
	stored, found, err := readCatalog(ctx, remote)
	if err == nil && !found {
		err = fmt.Errorf("%s does not show what was just written to it; a backup needs a service with consistent reads", remote)
	}
	return stored, err
}

// save refuses to replace another backup's catalog, which a service without conditional writes may have let in.
func (c catalog) save(ctx context.Context, remote Place) error {
	text, err := remote.readSmall(ctx, catalogPath)
	if err == nil {
		if stored, _ := parseCatalog(text); stored.ID != c.ID {
			return fmt.Errorf("another backup has taken %s during this run; give each bucket a prefix of its own", remote)
		}
		err = remote.writeJSON(ctx, catalogPath, c, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot update %s%s: %w", remote, catalogPath, brief(err))
	}
	return nil
}
