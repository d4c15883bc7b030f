package sandboxtest

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

// Agent is a running `platformd bucket agent`.
type Agent struct {
	*process.Process
	// Address is where it listens.
	Address string
	LogFile string
	// Bucket is a client with the fixed key, over plain HTTP.
	Bucket *Bucket
}

var listening = regexp.MustCompile(`msg=Listening address=(\S+)`)

// Agent starts one on a free port with the bucket's Env, and stops it when the test ends.
func (b *Bucket) Agent(args ...string) *Agent {
	t := b.t
	t.Helper()
	logFile := filepath.Join(t.TempDir(), "agent.log")
	running, err := process.Start(process.Spec{
		Path: Binary(t),
		Args: append([]string{"bucket", "agent", "--listen=127.0.0.1:0"}, args...),
		Env:  b.Environ(),
		Log:  logFile,
	})
	require.NoError(t, err)
	t.Cleanup(func() { stopAgent(t, running) })

	agent := &Agent{Process: running, LogFile: logFile}
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	require.NoError(t, running.Await(ctx, func(context.Context) error {
		match := listening.FindStringSubmatch(running.Log())
		if match == nil {
			return errors.New("it does not listen")
		}
		agent.Address = match[1]
		return nil
	}))
	agent.Bucket = b.WithKey("platformd", "platformd").With(func(o *s3.Options) {
		o.BaseEndpoint = new("http://" + agent.Address)
		o.Region = "us-east-1"
	})
	return agent
}

func stopAgent(t testing.TB, running *process.Process) {
	running.Stop(Patience)
	if t.Failed() {
		lines := strings.Split(running.Log(), "\n")
		t.Logf("the end of the agent's log:\n%s", strings.Join(lines[max(0, len(lines)-logTail):], "\n"))
	}
}

// Keys returns the ids of the keys that the agent has got so far.
func (a *Agent) Keys() (ids []string) {
	for _, match := range regexp.MustCompile(`msg="Got a key" keyID=(\S+)`).FindAllStringSubmatch(a.Log(), -1) {
		ids = append(ids, match[1])
	}
	return ids
}
