package replica

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// This is the layout of the volumes that people have.
func TestAVolumesLayoutStaysAsItIs(t *testing.T) {
	volume := t.TempDir()
	require.NoError(t, prepareVolume(volume, 3))
	record, err := os.ReadFile(filepath.Join(volume, "platformd.json"))
	require.NoError(t, err)
	require.Equal(t, `{"format":1,"replicationFactor":3}`, string(record))
	require.DirExists(t, filepath.Join(volume, "meta"))
	require.DirExists(t, filepath.Join(volume, "blocks"))
}
