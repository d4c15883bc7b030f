//go:build long && linux

package faults

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// longestPartition outlasts two timeouts between the replicas.
const longestPartition = 10 * time.Second

// mayDropPackets reports whether this process can make a network namespace, and give processes their own group ids.
var mayDropPackets = sync.OnceValue(func() bool {
	if _, err := exec.LookPath("ip"); err != nil || os.Getuid() != 0 {
		return false
	}
	trial := exec.Command("nft", "list", "tables") //nolint:noctx // It ends at once.
	trial.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	return trial.Run() == nil
})

// packetFilter drops packets in the network namespace of one sandbox.
type packetFilter struct{ t *testing.T }

// newPacketFilter refuses any namespace but a new one, so that it never touches the machine's own firewall.
func newPacketFilter(t *testing.T) *packetFilter {
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, found := range interfaces {
		require.Zero(t, found.Flags&net.FlagUp, "%s is up, so this network namespace is not the test's own", found.Name)
	}
	f := &packetFilter{t}
	f.run("", "ip", "link", "set", "lo", "up")
	// Only the sender's side knows the group. A packet is dropped on arrival, so that the sender sees no error.
	f.nft(`table ip faults {
chain leaving { type filter hook output priority 0; }
chain arriving { type filter hook input priority 0; meta mark 1 counter drop; }
}`)
	return f
}

func (f *packetFilter) run(input, program string, args ...string) string {
	cmd := exec.CommandContext(f.t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NoError(f.t, err, "%s", output)
	return string(output)
}

func (f *packetFilter) nft(script string) string { return f.run(script+"\n", "nft", "--file", "-") }

// drop loses the packets that match, until heal.
func (f *packetFilter) drop(format string, args ...any) {
	f.nft("add rule ip faults leaving " + fmt.Sprintf(format, args...) + " counter meta mark set 1")
}

// cut keeps one member from calling another. The connections that the other has made to it go on working.
func (f *packetFilter) cut(from, to victim) {
	f.drop("meta skgid %d ip daddr %s", node.PodGroup(from.address), to.address)
}

// isolate lets nothing in or out.
func (f *packetFilter) isolate(v victim) {
	f.drop("meta skgid %d", node.PodGroup(v.address))
	f.drop("ip daddr %s", v.address)
}

// heal first waits until a packet has been dropped, or the partition would have been none.
func (f *packetFilter) heal() {
	dropped := regexp.MustCompile(`counter packets [1-9]`)
	sandboxtest.Eventually(f.t, func() error {
		if rules := f.nft("list chain ip faults leaving"); !dropped.MatchString(rules) {
			return fmt.Errorf("no packet has matched %s", rules)
		}
		return nil
	})
	f.nft("flush chain ip faults leaving")
}

// partition cuts the calls between these pairs of members, given by their places in a random order.
func (s *site) partition(pairs ...[2]int) {
	members := s.members()
	for _, pair := range pairs {
		s.filter.cut(members[pair[0]], members[pair[1]])
	}
	s.pause(longestPartition)
	s.filter.heal()
}

func (s *site) partitionPair()     { s.partition([2]int{0, 1}) }
func (s *site) partitionInbound()  { s.partition([2]int{1, 0}, [2]int{2, 0}) }
func (s *site) partitionOutbound() { s.partition([2]int{0, 1}, [2]int{0, 2}) }
