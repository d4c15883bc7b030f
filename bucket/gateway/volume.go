package gateway

import (
	"fmt"
	"math"
	"syscall"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/quota"
)

// Volume is the state of a filesystem.
type Volume struct {
	garage.Space
	// FreeFiles is how many more files it can hold.
	FreeFiles int64
}

func (v Volume) free() quota.Amount { return quota.Amount{Bytes: v.Available, Count: v.FreeFiles} }

// MeasureVolume returns the state of the filesystem that holds dir.
//
//nolint:gosec,unconvert // the fields' types differ between systems, and no size comes near 2^63
func MeasureVolume(dir string) (Volume, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil {
		return Volume{}, fmt.Errorf("measuring the free space of %s: %w", dir, err)
	}
	v := Volume{
		Space:     garage.Space{Available: int64(fs.Bavail) * int64(fs.Bsize), Total: int64(fs.Blocks) * int64(fs.Bsize)},
		FreeFiles: int64(min(fs.Ffree, math.MaxInt64)),
	}
	if fs.Files == 0 { // a filesystem without a fixed number of inodes
		v.FreeFiles = math.MaxInt64
	}
	return v, nil
}
