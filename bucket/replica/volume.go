package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/platformd/platformd/bucket/gateway"
	"github.com/platformd/platformd/bucket/internal/atomicfile"
)

const volumeFormat = 1

// volumeRecord is the file platformd.json, beside Garage's folders.
type volumeRecord struct {
	Format            int `json:"format"`
	ReplicationFactor int `json:"replicationFactor"`
}

func metadataDir(volume string) string { return filepath.Join(volume, "meta") }
func blocksDir(volume string) string   { return filepath.Join(volume, "blocks") }
func pauseFile(volume string) string   { return filepath.Join(volume, "pause.json") }

// isNewVolume must be asked before prepareVolume.
func isNewVolume(volume string) bool {
	_, err := os.Stat(metadataDir(volume))
	return errors.Is(err, fs.ErrNotExist)
}

// prepareVolume readies a volume for a Garage with this replication factor. It can be killed at any point.
func prepareVolume(volume string, factor int) error {
	path := filepath.Join(volume, "platformd.json")
	desired := volumeRecord{Format: volumeFormat, ReplicationFactor: factor}
	found, err := readVolumeRecord(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// The volume is new.
	case err != nil:
		return err
	case found == desired:
		return nil
	// The daemon seals the pause of writes once it has proven that this volume holds everything.
	case found.ReplicationFactor > factor && !gateway.IsSealed(pauseFile(volume)):
		return fmt.Errorf("this volume is one of %d replicas and cannot serve as one of %d", found.ReplicationFactor, factor)
	default:
		if err := forgetCluster(volume); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(desired) // Integers always encode.
	if err := errors.Join(os.MkdirAll(metadataDir(volume), 0o700), os.MkdirAll(blocksDir(volume), 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(path, text)
}

// forgetCluster is for a change of the factor. Garage refuses a layout that was made for another one, and exits when it
// meets a peer that has another. The daemon gives it both anew.
func forgetCluster(volume string) error {
	for _, name := range []string{"cluster_layout", "peer_list"} {
		if err := os.Remove(filepath.Join(metadataDir(volume), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func readVolumeRecord(path string) (volumeRecord, error) {
	var record volumeRecord
	text, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	if json.Unmarshal(text, &record) != nil || record.Format != volumeFormat {
		return record, fmt.Errorf("%s is damaged or was written by a newer platformd; run that version", path)
	}
	return record, nil
}
