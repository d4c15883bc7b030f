package sandboxtest

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

const racerVariable = "PLATFORMD_TEST_RACER"

func TestMain(m *testing.M) {
	if os.Getenv(racerVariable) == "" {
		m.Run()
		return
	}
	var count int
	var writers sync.WaitGroup
	writers.Go(func() { count++ })
	count++
	writers.Wait()
}

func TestARaceInAProcessOfTheSandboxIsReportedOrItsBinaryRefused(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GORACE", raceOptions(dir))
	require.NoError(t, reportedRaces(dir))

	racer, err := process.Start(process.Spec{Path: os.Args[0], Env: []string{racerVariable + "=1"}, Log: filepath.Join(dir, "log")})
	require.NoError(t, err)
	<-racer.Done()
	if testsDetectRaces() {
		require.NoError(t, requireRaceDetector(os.Args[0]))
		require.ErrorContains(t, reportedRaces(dir), "DATA RACE")
	} else {
		require.ErrorContains(t, requireRaceDetector(os.Args[0]), "make test RACE=1")
		require.NoError(t, reportedRaces(dir))
	}
}
