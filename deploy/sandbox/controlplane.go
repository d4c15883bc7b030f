package sandbox

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

const stopGrace = 5 * time.Second

// controllers leaves out those that would mind a node with no heartbeat or pods on loopback.
var controllers = []string{
	"clusterrole-aggregation", "deployment", "garbagecollector", "job", "namespace", "persistentvolume-binder",
	"pv-protection", "pvc-protection", "replicaset", "resourcequota", "serviceaccount", "statefulset", "ttl-after-finished",
}

const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
"rules": [{"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}]}`

// program is the latest run of a part of the control plane.
type program struct {
	*process.Process
	args []string
}

// running returns nil for a program that was never started.
func (s *Sandbox) running(name string) *process.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.controlPlane[name].Process
}

func (s *Sandbox) startProgram(name string, args ...string) (*process.Process, error) {
	p, err := process.Start(process.Spec{
		Path: s.programs[name],
		Args: args,
		// Less garbage collection starts the API server sooner. etcd 3.4 wants to be told that arm64 is meant.
		Env: []string{"GOGC=200", "ETCD_UNSUPPORTED_ARCH=arm64"},
		Log: s.path("logs", name+".log"),
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.controlPlane[name] = program{p, args}
	s.mu.Unlock()
	go func() {
		<-p.Done()
		select {
		case s.failed <- p.Ended():
		default:
		}
	}()
	return p, nil
}

func (s *Sandbox) startEtcd(ctx context.Context) error {
	client, peer := "http://"+s.network.at(etcdPort).String(), "http://"+s.network.at(etcdPeerPort).String()
	etcd, err := s.startProgram("etcd",
		"--data-dir="+s.path("etcd"),
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
	)
	if err != nil {
		return err
	}
	s.onStop(func() {
		s.KillAPIServer() // It keeps no state, and would wait a minute for its watchers.
		s.running("etcd").Stop(stopGrace)
	})
	return etcd.Await(ctx, func(ctx context.Context) error {
		_, err := get(ctx, client+"/version")
		return err
	})
}

// StartAPIServer starts the API server, again after KillAPIServer, and waits until it is ready.
func (s *Sandbox) StartAPIServer(ctx context.Context) error {
	address, tokenKey := s.network.address.String(), s.path("pki", "tokens.key")
	args := []string{
		"--etcd-servers=http://" + s.network.at(etcdPort).String(),
		"--bind-address=" + address, "--advertise-address=" + address, "--secure-port=" + itoa(apiPort),
		"--endpoint-reconciler-type=none", // It refuses a loopback address.
		"--tls-cert-file=" + s.path("pki", "serving.crt"), "--tls-private-key-file=" + s.path("pki", "serving.key"),
		"--token-auth-file=" + s.path("pki", "users.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + tokenKey, "--service-account-signing-key-file=" + tokenKey,
		"--service-cluster-ip-range=10.96.0.0/16",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // Stricter than most clusters, to show missing rights.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if s.options.Audit {
		if err := os.WriteFile(s.path("audit-policy.json"), []byte(auditPolicy), 0o600); err != nil {
			return err
		}
		args = append(args, "--audit-policy-file="+s.path("audit-policy.json"), "--audit-log-path="+s.path("logs", "audit.log"), "--audit-log-maxsize=4096")
	}
	server, err := s.startProgram("kube-apiserver", args...)
	if err != nil {
		return err
	}
	return server.Await(ctx, func(ctx context.Context) error {
		if err := s.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := s.Kube.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// KillAPIServer begins an outage, which StartAPIServer ends.
func (s *Sandbox) KillAPIServer() {
	if server := s.running("kube-apiserver"); server != nil {
		server.Kill()
	}
}

func (s *Sandbox) startControllerManager(context.Context) error {
	enabled := strings.Join(controllers, ",")
	if s.severalNodes() {
		enabled += ",taint-eviction-controller"
	}
	_, err := s.startProgram("kube-controller-manager",
		"--kubeconfig="+s.Kubeconfig,
		"--controllers="+enabled,
		"--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=500",
		"--pvclaimbinder-sync-period=5s", // Its retry, when it meets a claim and its volume in the wrong order.
		"--flex-volume-plugin-dir="+s.path("flexvolume"),
	)
	if err != nil {
		return err
	}
	s.onStop(s.KillControllerManager)
	return nil
}

// KillControllerManager ends Kubernetes's own controllers for good. Store pods that run go on.
func (s *Sandbox) KillControllerManager() { s.running("kube-controller-manager").Kill() }

// awaitControllerManager waits for the first thing that the controllers make.
func (s *Sandbox) awaitControllerManager(ctx context.Context) error {
	return s.await(ctx, "kube-controller-manager", func(ctx context.Context) error {
		_, err := s.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		if err != nil {
			return errors.Join(errors.New("no default ServiceAccount"), err)
		}
		return nil
	})
}
