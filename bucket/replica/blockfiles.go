package replica

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	hashLength = 64
	// corruptSuffix is what Garage adds to the name of a block with wrong content.
	corruptSuffix = ".corrupted"
)

// blockFiles looks at the blocks on a volume. Garage keeps each under its hash, with ".zst" if it is compressed.
type blockFiles struct{ volume string }

// corruptDir keeps corrupt blocks for as long as an object lacks them. Most of their bytes are usually right.
func (b blockFiles) corruptDir() string { return filepath.Join(b.volume, "corrupt") }

func (b blockFiles) dirOf(hash string) string {
	return filepath.Join(blocksDir(b.volume), hash[:2], hash[2:4])
}

func (b blockFiles) has(hash string) bool {
	return len(hash) == hashLength && holdsBlock(b.dirOf(hash), hash, "")
}

func (b blockFiles) wasCorrupt(hash string) bool {
	return len(hash) == hashLength && (holdsBlock(b.dirOf(hash), hash, corruptSuffix) || holdsBlock(b.corruptDir(), hash, corruptSuffix))
}

func holdsBlock(dir, hash, suffix string) bool {
	for _, name := range []string{hash + ".zst" + suffix, hash + suffix} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}

// collectCorrupt moves the corrupt blocks out of Garage's folders. Garage never removes them, and its scrub fails at each
// and then waits for up to a minute.
func (b blockFiles) collectCorrupt(ctx context.Context) error {
	return filepath.WalkDir(blocksDir(b.volume), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(entry.Name(), corruptSuffix) {
			return cmp.Or(err, ctx.Err())
		}
		return errors.Join(os.MkdirAll(b.corruptDir(), 0o700), os.Rename(path, filepath.Join(b.corruptDir(), entry.Name())))
	})
}

// dropCorrupt removes the collected blocks, except for those with these hashes.
func (b blockFiles) dropCorrupt(keep map[string]bool) (err error) {
	entries, _ := os.ReadDir(b.corruptDir()) // The folder is made with the first corrupt block.
	for _, entry := range entries {
		if hash, _, _ := strings.Cut(entry.Name(), "."); !keep[hash] {
			err = errors.Join(err, os.Remove(filepath.Join(b.corruptDir(), entry.Name())))
		}
	}
	return err
}
