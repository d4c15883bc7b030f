package inject

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/platformd/platformd/bucket/internal/agent"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

const (
	binary = "/platformd"
	// imageUser is the user of platformd's image.
	imageUser = 65532

	connectionDir = "/var/run/s3"
	tlsDir        = "/var/run/s3-tls"
	keyDir        = "/var/run/s3-key"
	// secretVariable is also the key of --key-secret.
	secretVariable = "AWS_SECRET_ACCESS_KEY"
)

// sidecar is the agent of one bucket in one pod.
type sidecar struct {
	// label tells its container, volumes and variables from those of other buckets.
	label     string
	configMap string
	listen    netip.AddrPort
	tls       bool
	keySecret string
}

// shortLabel makes a bucket's name fit into that of a container.
func shortLabel(name string) string {
	const room = 63 - len("s3-agent-")
	if len(name) <= room && !strings.Contains(name, ".") {
		return name
	}
	return fmt.Sprintf("%.*s-%.4x", room-9, strings.ReplaceAll(name, ".", "-"), sha256.Sum256([]byte(name)))
}

// name is that of the container, and of the volume with its token.
func (s sidecar) name() string      { return "s3-agent-" + s.label }
func (s sidecar) tlsVolume() string { return "s3-tls-" + s.label }
func (s sidecar) keyVolume() string { return "s3-key-" + s.label }

// programTLSDir is where programs find the CA.
func (s sidecar) programTLSDir() string { return tlsDir + "/" + s.label }

// endpoint has an IP address, which makes SDKs choose path style.
func (s sidecar) endpoint() string {
	address := s.listen
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	if s.tls {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// flags gives the value of each flag that inject decides. An empty one is left out.
func (s sidecar) flags() map[string]string {
	flags := map[string]string{"--listen": s.listen.String(), "--tls-dir": "", "--key-file": ""}
	if s.tls {
		flags["--tls-dir"] = tlsDir
	}
	if s.keySecret != "" {
		flags["--key-file"] = keyDir + "/" + secretVariable
	}
	return flags
}

// container is a native sidecar that passes the restricted Pod Security profile. Its image, args and probe are set later.
func (s sidecar) container() *yaml.Node {
	return snippet(`
name: %[1]q
image: ""
restartPolicy: Always
args: [bucket, agent]
envFrom: [{configMapRef: {name: %[2]q}}]
env:
  - {name: %[3]s, value: %[5]s/token}
  - {name: %[4]s, value: %[5]s/ca.crt}
volumeMounts:
  - {name: %[1]q, mountPath: %[5]s, readOnly: true}
startupProbe:
  exec: {}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 60
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 128Mi}
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
`, s.name(), s.configMap, agent.TokenVariable, agent.CAVariable, connectionDir)
}

// probe runs in the container, since the kubelet cannot reach the pod's loopback.
func (s sidecar) probe() *yaml.Node {
	return snippet(`command: [%s, bucket, agent, --probe, %q]`, binary, "--listen="+s.listen.String())
}

// connectionVolume spells out the token's default lifetime. The sources are one field to kubectl apply, which would
// otherwise see a change every time.
func (s sidecar) connectionVolume() *yaml.Node {
	return snippet(`
name: %q
projected:
  sources:
    - serviceAccountToken: {path: token, audience: %s, expirationSeconds: 3600}
    - configMap: {name: %q, items: [{key: %s, path: ca.crt}]}
`, s.name(), v1alpha1.Audience, s.configMap, v1alpha1.KeyCACert)
}

// snippet parses this package's own YAML. Values go in with %q, and keep their quotes only if they need them.
func snippet(format string, args ...any) *yaml.Node {
	var tree yaml.Node
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &tree); err != nil {
		panic(err)
	}
	node := clone(tree.Content[0])
	walk(node, func(inner *yaml.Node) {
		if inner.Style == yaml.DoubleQuotedStyle {
			inner.Style = scalar(inner.Value).Style
		}
	})
	return node
}

// snippetIf returns nil for what is not wanted.
func snippetIf(wanted bool, format string, args ...any) *yaml.Node {
	if !wanted {
		return nil
	}
	return snippet(format, args...)
}
