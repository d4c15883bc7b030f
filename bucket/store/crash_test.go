package store_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// steps counts the steps of a change by the reason that the leader announces for each.
type steps map[string]int

// recordChanged stands for the steps that are a new revision of the record.
const recordChanged = "RecordChanged"

var announcement = regexp.MustCompile(`msg="([^"]*)".* reason=(LayoutApplied|Restarted|SnapshotTaken)`)

// crashAtEachStep runs one leader after another until the store has these members. Each leader is cut off from the API
// server at its first step, and killed. No daemon may run when this is called, and an ordinary one runs afterwards.
func (s *site) crashAtEachStep(want steps, class string, numbers ...int) {
	s.t.Helper()
	first := s.revision()
	trap := &stepTrap{site: s, revision: first, taken: steps{}}
	proxy := s.Proxy(s.t)
	proxy.Inject(trap.intercept)
	args := append(s.daemonArgs(), "--lease-duration=60s", proxy.DaemonFlag(s.t))

	for arrived := false; !arrived; s.stop() {
		trap.startLeader(args)
		sandboxtest.Eventually(s.t, func() error {
			sprung, taken := trap.state()
			if sprung {
				return nil
			}
			for reason, count := range want {
				if taken[reason] < count {
					return fmt.Errorf("the steps so far are %v, and %v are expected; the Module says %q; the leader's log:\n%s",
						taken, want, s.module(sandbox.Condition(v1alpha1.ConditionReady)), s.daemon.Log())
				}
			}
			err := s.hasMembers(class, numbers...)
			arrived = err == nil
			return err
		})
	}
	_, taken := trap.state()
	s.t.Logf("leaders were killed at these steps: %v", taken)
	require.EqualValues(s.t, s.revision()-first, taken[recordChanged], "a revision of the record was not followed by a kill")
	s.restart()
}

// stepTrap stands between a leader and the API server.
type stepTrap struct {
	site *site

	mu       sync.Mutex
	leader   *sandbox.Daemon
	sprung   bool
	revision int64
	taken    steps
	// announced has the messages of the steps so far. A leader that repeats one goes on, or none would ever get past a
	// step that leaves no trace, such as a snapshot.
	announced []string
}

func (p *stepTrap) startLeader(args []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	leader, err := p.site.StartDaemon(args...)
	require.NoError(p.site.t, err)
	p.site.t.Cleanup(leader.Kill)
	p.site.daemon, p.leader, p.sprung = leader, leader, false
}

func (p *stepTrap) state() (sprung bool, taken steps) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sprung, maps.Clone(p.taken)
}

func (p *stepTrap) intercept(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
	if p.springOnAnnouncement() {
		return nil, sandboxtest.ErrDropped
	}
	if !strings.HasSuffix(request.URL.Path, "/modules/"+v1alpha1.StoreName+"/status") {
		return forward()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	response, err := forward()
	text, _ := p.site.Fields(context.Background(), v1alpha1.Modules, "", v1alpha1.StoreName, "{.status.cluster.revision}")
	if revision, _ := strconv.ParseInt(text, 10, 64); revision > p.revision {
		p.revision = revision
		p.spring(recordChanged)
		if err == nil {
			_ = response.Body.Close()
		}
		return nil, sandboxtest.ErrDropped
	}
	return response, err
}

// springOnAnnouncement reports whether the leader is cut off. It logs a step before it sends its next request.
func (p *stepTrap) springOnAnnouncement() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, match := range announcement.FindAllStringSubmatch(p.leader.Log(), -1) {
		if message, reason := match[1], match[2]; !slices.Contains(p.announced, message) {
			p.announced = append(p.announced, message)
			p.spring(reason)
		}
	}
	return p.sprung
}

func (p *stepTrap) spring(step string) {
	p.sprung = true
	p.taken[step]++
}
