package commands

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// minCachedLife is how long a cached key must still last to be used: half of a new key's life.
const minCachedLife = 15 * time.Minute

// cachedKey holds a lock while it asks STS, so that processes which start together share one key. With no dir it
// always asks.
func (x exchange) cachedKey(ctx context.Context, dir string) (key, error) {
	if dir == "" {
		return x.requestKey(ctx)
	}
	file, err := openCacheFile(dir, x.cacheFileName())
	if err != nil {
		return key{}, fmt.Errorf("choose another --cache-dir: %w", err)
	}
	defer file.Close()
	if !isPrivate(file) {
		return key{}, fmt.Errorf("others can read %s; delete it, or choose another --cache-dir", file.Name())
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return key{}, fmt.Errorf("lock %s: %w", file.Name(), err)
	}

	var cached key
	err = json.NewDecoder(file).Decode(&cached)
	if err == nil && cached.Version == keyVersion && time.Until(cached.Expiration) > minCachedLife {
		return cached, nil
	}
	fresh, err := x.requestKey(ctx)
	if err != nil {
		return key{}, err
	}
	text, _ := json.Marshal(fresh) // Strings and a time always encode.
	_, writeErr := file.WriteAt(text, 0)
	truncateErr := file.Truncate(int64(len(text)))
	return fresh, errors.Join(writeErr, truncateErr)
}

func (x exchange) cacheFileName() string {
	identity := strings.Join([]string{x.endpoint, x.role, x.ca, x.caller}, "\x00")
	return fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(identity)))
}

func openCacheFile(dir, name string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
}

// isPrivate reports whether the file is this user's and closed to others. Its group may have access.
func isPrivate(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	return owner == os.Getuid() && info.Mode().Perm()&0o007 == 0
}
