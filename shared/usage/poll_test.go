package usage

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var theClaim = Key{Name: "data"}

// oneNode is a cluster with a single node, and a consumer of every claim.
type oneNode struct{ sampled func() }

func (oneNode) List() []*corev1.Node {
	return []*corev1.Node{{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}}}}
}
func (oneNode) OnChange(func(_, _ *corev1.Node)) func() { return func() {} }
func (oneNode) Watches(Key) bool                        { return true }
func (n oneNode) Sampled(Key)                           { n.sampled() }

// kubeletFunc answers in place of the network.
type kubeletFunc func() *http.Response

func (f kubeletFunc) RoundTrip(*http.Request) (*http.Response, error) { return f(), nil }

// replyAt reports a sample that was taken at this time on the kubelet's clock.
func replyAt(now time.Time) *http.Response {
	summary := fmt.Sprintf(`{"pods":[{"volume":[{"time":%q,"capacityBytes":9,"usedBytes":1,"pvcRef":{"name":"data"}}]}]}`, now.Format(time.RFC3339))
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Date": {now.UTC().Format(http.TimeFormat)}},
		Body:       io.NopCloser(strings.NewReader(summary)),
	}
}

// monitorFor runs a Monitor for a while on the test's fake clock, and then calls check.
func monitorFor(t *testing.T, while time.Duration, node oneNode, kubelet kubeletFunc, check func(*Monitor)) {
	options := Options{Source: SourceKubelet, Interval: time.Hour, Timeout: time.Minute, MaxAge: 3 * time.Hour}
	monitor, err := NewMonitor(&rest.Config{Transport: kubelet}, options, node, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go monitor.Run(ctx, node)
	time.Sleep(while)
	synctest.Wait()
	check(monitor)
}

// A sample that looks newer than it is could pass for one from after a resize, and cause a second growth.
func TestASampleNeverLooksNewerThanItIs(t *testing.T) {
	for name, test := range map[string]struct{ skew, slowRequest, slowReply, mayLookOlderBy time.Duration }{
		"the clocks agree":                       {},
		"the kubelet's clock is ahead":           {skew: time.Minute, mayLookOlderBy: time.Second},
		"the kubelet's clock is behind":          {skew: -time.Minute, mayLookOlderBy: time.Second},
		"a slow reply is no skew":                {slowReply: 10 * time.Second},
		"nor is a slow request":                  {slowRequest: 10 * time.Second},
		"a slow reply from a clock that's ahead": {skew: time.Minute, slowReply: 10 * time.Second, mayLookOlderBy: time.Second},
		"a slow request to a clock that's ahead": {skew: time.Minute, slowRequest: 10 * time.Second, mayLookOlderBy: 11 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				taken := time.Now().Add(test.slowRequest)
				kubelet := func() *http.Response {
					time.Sleep(test.slowRequest)
					reply := replyAt(time.Now().Add(test.skew))
					time.Sleep(test.slowReply)
					return reply
				}
				monitorFor(t, test.slowRequest+test.slowReply, oneNode{func() {}}, kubelet, func(m *Monitor) {
					sample, found := m.Get(theClaim)
					require.True(t, found)
					require.WithinRange(t, sample.Time, taken.Add(-test.mayLookOlderBy), taken)
				})
				time.Sleep(time.Minute) // A second read may have begun.
			})
		})
	}
}

func TestAPanicInAReadOrInTheConsumerEndsNoPolling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		kubelet := func() *http.Response {
			if reads++; reads == 1 {
				panic("bug")
			}
			return replyAt(time.Now())
		}
		monitorFor(t, 2*time.Hour, oneNode{func() { panic("bug") }}, kubelet, func(m *Monitor) {
			require.True(t, m.Warm())
			sample, found := m.Get(theClaim)
			require.True(t, found)
			require.LessOrEqual(t, time.Since(sample.Time), time.Hour+time.Second)
		})
	})
}
