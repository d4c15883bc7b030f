//go:build long && linux

package faults

import (
	"fmt"
	"syscall"
	"time"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// longestFreeze outlasts the timeout between the replicas.
const longestFreeze = 6 * time.Second

func (s *site) processes() member {
	m := awaitMember(s.system, s.victim().pod)
	m.frozenFor = time.Duration(s.random.Int64N(int64(longestFreeze)))
	return m
}

// awaitNewGarage waits until the member's Garage has been replaced, with or without its pod.
func (s *site) awaitNewGarage(m member) {
	sandboxtest.Eventually(s.t, func() error {
		if pid, runs := s.Node.GaragePID(s.system.Name, m.pod); !runs || pid == m.garage {
			return fmt.Errorf("no new Garage runs in %s", m.pod)
		}
		return nil
	})
}

// strikeUntilRestart signals the process, or with a negative id the group, that target picks.
func (s *site) strikeUntilRestart(signal syscall.Signal, target func(member) int) {
	m := s.processes()
	m.signal(target(m), signal)
	s.awaitNewGarage(m)
}

func garageOf(m member) int  { return m.garage }
func gatewayOf(m member) int { return m.gateway }
func groupOf(m member) int   { return -m.gateway }

func (s *site) killGarage()   { s.strikeUntilRestart(syscall.SIGKILL, garageOf) }
func (s *site) killGateway()  { s.strikeUntilRestart(syscall.SIGKILL, gatewayOf) }
func (s *site) killPod()      { s.strikeUntilRestart(syscall.SIGKILL, groupOf) }
func (s *site) freezeGarage() { s.strikeUntilRestart(syscall.SIGSTOP, garageOf) }

// hangPod leaves a frozen pod to its liveness probe.
func (s *site) hangPod() { s.strikeUntilRestart(syscall.SIGSTOP, groupOf) }

func (s *site) deletePod() {
	m := s.processes()
	s.system.Delete(pods, m.pod)
	s.awaitNewGarage(m)
}

// freezeGateway lets it wake with whatever it was about to do.
func (s *site) freezeGateway() {
	m := s.processes()
	m.freeze(gatewayOf(m))
}

func (s *site) freezePod() {
	m := s.processes()
	m.freeze(groupOf(m))
}
