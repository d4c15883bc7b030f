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

func TestOneOfThreeVolumesServesAloneOnlyAfterASeal(t *testing.T) {
	volume := t.TempDir()
	layout := filepath.Join(volume, "meta", "cluster_layout")
	require.NoError(t, prepareVolume(volume, 3))
	require.NoError(t, os.WriteFile(layout, nil, 0o600))
	require.ErrorContains(t, prepareVolume(volume, 1), "cannot serve as one of 1")
	require.FileExists(t, layout)

	require.NoError(t, os.WriteFile(pauseFile(volume), nil, 0o600))
	require.NoError(t, prepareVolume(volume, 1))
	require.NoFileExists(t, layout)
}
