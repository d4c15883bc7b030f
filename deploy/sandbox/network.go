package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
)

// Each sandbox has a loopback /24 of its own, so the ports can be fixed. They
// are below the ephemeral range, and not those of a real cluster on this host.
const (
	etcdPort     = 22379
	etcdPeerPort = 22380
	apiPort      = 26443
	kubeletPort  = 20250 // plus the node's number
	s3Port       = 23900
	stsPort      = 24430 // plus the daemon's slot
	httpPort     = 28080 // plus the daemon's slot
)

const stateVersion = 1

// state is the file sandbox.json. It keeps the addresses across restarts.
type state struct {
	Version int        `json:"version"`
	Address netip.Addr `json:"address"`
}

type network struct {
	address netip.Addr
	s3      net.Listener // Holding it is the claim on the /24.
}

func (n network) at(port int) netip.AddrPort { return netip.AddrPortFrom(n.address, uint16(port)) }

// S3Endpoint is the published URL of the store. It leads to a ready store pod.
func (s *Sandbox) S3Endpoint() string { return "https://" + s.network.at(s3Port).String() }

// STSEndpoint is the published URL of the STS: that of the first daemon.
func (s *Sandbox) STSEndpoint() string { return "https://" + s.network.at(stsPort).String() }

func (s *Sandbox) claimNetwork(ctx context.Context) error {
	saved := state{Version: stateVersion}
	file := s.path("sandbox.json")
	if data, err := os.ReadFile(file); err == nil {
		if json.Unmarshal(data, &saved) != nil || saved.Version != stateVersion {
			return fmt.Errorf("%s is damaged or from a newer platformd; upgrade, or choose another folder with --dir", file)
		}
	}
	var err error
	for range 20 {
		if !saved.Address.IsLoopback() || err != nil {
			saved.Address = netip.AddrFrom4([4]byte{127, byte(1 + rand.N(250)), byte(rand.N(256)), 1})
		}
		s.network.address = saved.Address
		if s.network.s3, err = new(net.ListenConfig).Listen(ctx, "tcp", s.network.at(s3Port).String()); err == nil {
			s.onStop(func() { _ = s.network.s3.Close() })
			data, _ := json.Marshal(saved)
			return os.WriteFile(file, data, 0o600)
		}
	}
	return fmt.Errorf("found no free loopback address; free port %d: %w", s3Port, err)
}
