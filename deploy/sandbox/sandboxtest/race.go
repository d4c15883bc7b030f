package sandboxtest

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// A daemon or a gateway that races goes on running, and its log ends with its pod. So each process that the tests start
// writes its reports into one folder, which Main reads at the end.

const raceReportPrefix = "race-report"

var raceSetting = debug.BuildSetting{Key: "-race", Value: "true"}

// testsDetectRaces reports whether this test binary was built with -race.
func testsDetectRaces() bool {
	info, found := debug.ReadBuildInfo()
	return found && slices.Contains(info.Settings, raceSetting)
}

// requireRaceDetector fails for a binary that would stay silent about its races.
func requireRaceDetector(path string) error {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return err
	}
	if !slices.Contains(info.Settings, raceSetting) {
		return fmt.Errorf("the tests were built with -race and %s was not; run `make test RACE=1`, or unset PLATFORMD_TEST_BINARY", path)
	}
	return nil
}

// raceOptions is the value of GORACE that sends reports into a folder. It also spares each command a second's sleep at its end.
func raceOptions(dir string) string {
	return fmt.Sprintf("atexit_sleep_ms=0 log_path=%q", filepath.Join(dir, raceReportPrefix))
}

// RaceVariable belongs in the environment of every Go program that a test starts by itself, so that its races fail the run.
func RaceVariable() string { return "GORACE=" + raceOptions(root) }

// reportedRaces returns the reports in a folder as an error, or nil if there are none.
func reportedRaces(dir string) error {
	entries, err := os.ReadDir(dir)
	failures := []error{err}
	for _, entry := range entries {
		if pid, isReport := strings.CutPrefix(entry.Name(), raceReportPrefix+"."); isReport {
			report, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			failures = append(failures, err, fmt.Errorf("the process %s, which the tests started, raced:\n%s", pid, report))
		}
	}
	return errors.Join(failures...)
}
