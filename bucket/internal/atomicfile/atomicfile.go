// Package atomicfile writes the small files that a store pod keeps on its volume.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write leaves either the old content or the new, whenever it is killed. Once it has returned, a power cut leaves the new.
func Write(path string, content []byte) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
