//go:build long && linux

package faults

import (
	"fmt"
	"os/exec"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// backUpAndRestore kills each command once, and runs it again. The copy must have what was acknowledged before the backup.
func (s *site) backUpAndRestore() {
	if s.offsite == nil {
		s.offsite = sandboxtest.StartOffsite(s.t)
	}
	name := fmt.Sprint("copy-", s.random.Uint32())
	command := func(verb, bucket string, flags ...string) func() *exec.Cmd {
		return func() *exec.Cmd {
			cmd := s.Command(s.t, append([]string{
				"bucket", verb, bucket, "--namespace=" + s.Name, "--service-account=" + bucket, "--endpoint=" + s.offsite.Endpoint, "--concurrency=1",
			}, flags...)...)
			cmd.Env = append(cmd.Env, s.offsite.Environ()...)
			return cmd
		}
	}
	floors := s.load.floors()
	// The killed run may have copied so few objects that the writer deletes half of them.
	s.killAndRepeat(command("backup", bucketName, "--to=s3://backups/"+name, "--max-delete=100"), s.offsite.Client, "backups", name)
	restored := s.Bucket(name, "64Mi")
	s.killAndRepeat(command("restore", name, "--from=s3://backups/"+name), restored.Client, *restored.Bucket, "")
	for o, floor := range floors {
		sandboxtest.Eventually(s.t, func() error { return s.load.checkFrom(s.t.Context(), restored, o, floor) })
	}
}

// killAndRepeat kills the first run when a few objects have reached its target.
func (s *site) killAndRepeat(command func() *exec.Cmd, target *s3.Client, bucket, prefix string) {
	first := command()
	require.NoError(s.t, first.Start())
	ended := make(chan struct{})
	go func() { _ = first.Wait(); close(ended) }()
	enough := 2 + s.random.IntN(5)
	for running := true; running; {
		select {
		case <-ended:
			running = false
		case <-time.After(20 * time.Millisecond):
			list, err := target.ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
			if err == nil && len(list.Contents) >= enough {
				_ = first.Process.Kill()
			}
		}
	}
	if !first.ProcessState.Exited() {
		s.kills++
	}
	output, err := command().CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}
