package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/writelock"
	"github.com/platformd/platformd/shared/accesskey"
)

// Port is where every gateway of a store listens.
const Port = 3900

const (
	// viewPause separates two readings of the members, each of which costs Garage 25 ms of CPU.
	viewPause = 500 * time.Millisecond
	// farewellTimeout bounds the last message to each peer.
	farewellTimeout = time.Second
)

// members follows the store's membership in Garage, and keeps a link to each other member. An idle store that has all
// its members costs nothing.
type members struct {
	local     *garage.Client
	locks     *locks
	identity  peerIdentity
	transport *http.Transport
	token     string
	log       *slog.Logger

	stop  context.CancelFunc
	tasks sync.WaitGroup
}

func followMembers(local *garage.Client, locks *locks, root accesskey.Root, log *slog.Logger) *members {
	identity := newPeerIdentity(root)
	m := &members{
		local:     local,
		locks:     locks,
		identity:  identity,
		transport: &http.Transport{TLSClientConfig: identity.clientConfig(), TLSHandshakeTimeout: peerTimeout, DisableCompression: true, IdleConnTimeout: time.Minute},
		token:     root.AdminToken(),
		log:       log,
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.tasks.Go(func() { m.run(ctx) })
	m.tasks.Go(func() { locks.expireDoubts(ctx) })
	return m
}

// close tells the peers of the locks that have just ended. They would otherwise honour those until this member is back.
func (m *members) close() {
	m.stop()
	m.tasks.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	for _, link := range m.locks.links {
		m.tasks.Go(func() { _ = link.catchUp(ctx) })
	}
	m.tasks.Wait()
	m.transport.CloseIdleConnections()
}

func (m *members) run(ctx context.Context) {
	var self string
	for ctx.Err() == nil {
		var err error
		if self == "" {
			var node garage.NodeInfo
			node, err = m.local.NodeInfo(ctx)
			self = node.ID
		}
		if err == nil {
			err = m.refresh(ctx, self)
		}
		_ = sleep(ctx, viewPause)
		// An error means that Garage is starting, which its supervisor reports.
		if err == nil {
			select {
			case <-m.locks.viewWanted:
			case <-ctx.Done():
			}
		}
	}
}

func (m *members) refresh(ctx context.Context, self string) error {
	status, err := m.local.Status(ctx)
	if err != nil {
		return err
	}
	view := writelock.ViewOf(self, status)
	m.locks.change(func(t *writelock.Table) {
		t.SetView(view, time.Now())
		m.relink(ctx, view.Peers(), status.Nodes)
	})
	return nil
}

// relink needs locks.mu.
func (m *members) relink(ctx context.Context, peers []string, nodes []garage.Node) {
	links := m.locks.links
	for node, link := range links {
		if !slices.Contains(peers, node) {
			link.stop()
			delete(links, node)
		}
	}
	for _, node := range nodes {
		if !slices.Contains(peers, node.ID) {
			continue
		}
		link, runs := links[node.ID]
		if !runs {
			link = &peerLink{node: node.ID, locks: m.locks, token: m.token, log: m.log, due: newSignal()}
		}
		// Garage may give no address for a node that is down, whose last one is then the best guess.
		if address, err := netip.ParseAddrPort(node.Address); err == nil {
			link.moveTo(address.Addr(), m.transport)
		}
		if !runs {
			linkCtx, stop := context.WithCancel(ctx)
			link.stop = stop
			links[node.ID] = link
			m.tasks.Go(func() { link.run(linkCtx) })
		}
	}
}

// garages returns a client of every member's Garage.
func (m *members) garages() ([]*garage.Client, error) {
	m.locks.mu.Lock()
	defer m.locks.mu.Unlock()
	clients := []*garage.Client{m.local}
	for node, link := range m.locks.links {
		remote := link.remote.Load()
		if remote == nil {
			return nil, fmt.Errorf("the node %.16s: %w", node, errNoAddress)
		}
		clients = append(clients, remote)
	}
	return clients, nil
}
