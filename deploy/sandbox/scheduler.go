package sandbox

import (
	"context"
	"fmt"
	"os"
)

// schedulerConfig shortens the back-off, since a pod often meets its claim before that is bound.
const schedulerConfig = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
"clientConnection": {"kubeconfig": %q}, "leaderElection": {"leaderElect": false},
"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}`

func (s *Sandbox) severalNodes() bool { return s.options.Nodes > 1 }

func (s *Sandbox) startScheduler(context.Context) error {
	config := s.path("scheduler.json")
	if err := os.WriteFile(config, fmt.Appendf(nil, schedulerConfig, s.Kubeconfig), 0o600); err != nil {
		return err
	}
	if _, err := s.startProgram("kube-scheduler", "--config="+config, "--secure-port=0"); err != nil {
		return err
	}
	s.onStop(func() { s.running("kube-scheduler").Kill() })
	return nil
}
