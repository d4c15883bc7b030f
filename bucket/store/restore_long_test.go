//go:build long

package store_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestARestoreThatOverwritesRepairsLostObjects(t *testing.T) {
	s, offsite := newQuietSite(t), sandboxtest.StartOffsite(t)
	run := func(args ...string) string {
		cmd := s.Command(t, append(args, "data", "--endpoint", offsite.Endpoint, "-n", s.Name, "--service-account=data")...)
		cmd.Env = append(cmd.Env, offsite.Environ()...)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	content := map[string][]byte{}
	for _, key := range []string{"corrupt", "missing", "whole"} {
		content[key] = sandboxtest.Noise(key, blockSize+5000)
		s.bucket.MustWrite(key, content[key])
	}
	run("bucket", "backup", "--to=s3://backups/data")
	flipBit(t, s.blockFile(0, content["corrupt"], 0))
	require.NoError(t, os.Remove(s.blockFile(0, content["missing"], 1)))

	require.Regexp(t, "2 copied .* 1 unchanged", run("bucket", "restore", "--from=s3://backups/data", "--overwrite"))
	for key, want := range content {
		s.bucket.Requires(key, want)
	}
}
