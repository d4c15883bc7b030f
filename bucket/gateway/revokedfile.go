package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/platformd/platformd/bucket/internal/atomicfile"
)

const revokedFormat = 1

// revokedFile is the path at which revoked keys outlast a restart with no daemon. An empty one stores nothing.
type revokedFile string

// revokedRecord is the file's content.
type revokedRecord struct {
	Format int      `json:"format"`
	Keys   []string `json:"keys"`
}

func (f revokedFile) load() (ids []string, _ error) {
	if f == "" {
		return nil, nil
	}
	text, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var record revokedRecord
	if json.Unmarshal(text, &record) != nil || record.Format != revokedFormat {
		return nil, fmt.Errorf("%s is damaged or was written by a newer platformd", f)
	}
	return record.Keys, nil
}

// save leaves either the old list or the new, whenever it is killed.
func (f revokedFile) save(ids []string) error {
	if f == "" {
		return nil
	}
	text, _ := json.Marshal(revokedRecord{Format: revokedFormat, Keys: ids}) // Strings always encode.
	return atomicfile.Write(string(f), text)
}
