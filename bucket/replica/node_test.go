package replica

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
)

// node is a replica without its gateway: a real Garage, its supervisor and its keeper.
type node struct {
	options
	t          *testing.T
	rootSecret accesskey.Root

	keeper *keeper
	server *httptest.Server
	// client reaches the keeper's routes.
	client *garage.Client
	stop   func()
	// ended gets the reason for which the replica has ended.
	ended chan error
}

func newNode(t *testing.T, factor int) *node {
	t.Parallel()
	scratch, err := os.MkdirTemp("", "pd") // The test's own folder has too long a path for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	return &node{t: t, rootSecret: accesskey.NewRoot(), options: options{
		// Sandboxes use no address that ends above 250.
		address: netip.AddrFrom4([4]byte{127, byte(1 + rand.N(250)), byte(rand.N(250)), 251}),
		garage:  sandboxtest.Program(t, "garage"), data: t.TempDir(), scratch: scratch, factor: factor, rpcTimeout: DefaultRPCTimeout,
	}}
}

// start returns when Garage answers, or its database is found damaged.
func (n *node) start() {
	t := n.t
	require.NoError(t, errors.Join(prepareVolume(n.data, n.factor), n.writeConfig()))
	k, err := n.newKeeper(n.rootSecret, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	server := httptest.NewServer(k.withRoutes(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "from the gateway", http.StatusForbidden)
	}), n.rootSecret))
	n.keeper, n.server = k, server
	n.client = garage.New(server.URL, n.rootSecret.AdminToken(), server.Client().Transport)

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- n.superviseGarage(ctx, n.rootSecret, k) })
	n.ended = ended
	n.stop = func() {
		cancel()
		// Garage does not end while a connection is open.
		for _, client := range []*garage.Client{k.client, k.snapshots.client} {
			_, httpClient := client.Gateway()
			httpClient.CloseIdleConnections()
		}
		running.Wait()
		server.Close()
	}
	t.Cleanup(n.stop)
	sandboxtest.Eventually(t, func() error {
		if k.damageError() == nil && !answers(ctx, k.client) {
			return errors.New("its Garage does not answer")
		}
		return nil
	})
}

func (n *node) report() garage.Integrity {
	report, err := n.client.Integrity(n.t.Context(), garage.IntegritySettings{})
	require.NoError(n.t, err)
	return report
}

// awaitDamage returns its cause, once Garage is stopped for it.
func (n *node) awaitDamage() string {
	sandboxtest.Eventually(n.t, func() error {
		select {
		case <-n.keeper.idle:
			return nil
		default:
			return errors.New("its Garage has not been stopped")
		}
	})
	return n.report().Damage.Cause
}

// applyLayout does for a lone node what the daemon would.
func (n *node) applyLayout() {
	ctx, admin := n.t.Context(), n.keeper.client
	if admin.Healthy(ctx) == nil {
		return
	}
	_, err := admin.StageLayout(ctx, []garage.Role{{ID: n.id(), Zone: "a", Capacity: 1 << 30}}, nil)
	require.NoError(n.t, err)
	_, err = admin.ApplyLayout(ctx, 1)
	require.NoError(n.t, err)
}

func (n *node) id() string {
	info, err := n.keeper.client.NodeInfo(n.t.Context())
	require.NoError(n.t, err)
	return info.ID
}

func (n *node) addBucket(name string) {
	_, err := n.keeper.client.CreateBucket(n.t.Context(), name)
	require.NoError(n.t, err)
}

func (n *node) buckets() (names []string) {
	buckets, err := n.keeper.client.ListBuckets(n.t.Context())
	require.NoError(n.t, err)
	for _, bucket := range buckets {
		names = append(names, bucket.Aliases...)
	}
	return names
}
