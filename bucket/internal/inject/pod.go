package inject

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/platformd/platformd/bucket/internal/agent"
)

var containerLists = []string{"initContainers", "containers"}

// pod is a pod spec that is safe to change.
type pod struct {
	*document
	spec *yaml.Node
}

func (p pod) containers() []*yaml.Node {
	return slices.Concat(items(p.spec, "initContainers"), items(p.spec, "containers"))
}

// programs returns the containers that are not agents.
func (p pod) programs() []*yaml.Node { return slices.DeleteFunc(p.containers(), isAgent) }

func (p pod) account() string {
	return cmp.Or(text(p.spec, "serviceAccountName"), text(p.spec, "serviceAccount"), "default")
}

func isAgent(container *yaml.Node) bool {
	args := items(container, "args")
	return strings.HasPrefix(text(container, "name"), "s3-agent-") && len(args) >= 2 && args[0].Value == "bucket" && args[1].Value == "agent"
}

// checkShape makes sure that what will be edited is what Kubernetes expects there.
func (p pod) checkShape() error {
	errs := []error{checkLists(p.spec, "initContainers", "containers", "volumes")}
	for _, container := range p.containers() {
		errs = append(errs, checkLists(container, "env", "volumeMounts"))
		if probe := get(container, "startupProbe"); probe != nil && probe.Kind != yaml.MappingNode {
			errs = append(errs, errors.New("startupProbe must be a mapping"))
		}
	}
	return cmp.Or(errs...)
}

func checkLists(mapping *yaml.Node, names ...string) error {
	for _, name := range names {
		list := get(mapping, name)
		isNameless := func(item *yaml.Node) bool { return text(item, "name") == "" }
		if list != nil && (list.Kind != yaml.SequenceNode || slices.ContainsFunc(items(list), isNameless)) {
			return fmt.Errorf("%s must be a list whose items have a name", name)
		}
	}
	return nil
}

// inject adds the agent, or brings the one that is there in line with the options.
func (p pod) inject(s sidecar, o Options) (notes []string, err error) {
	earlier, err := p.earlierAgent(s)
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		s.tls = earlier.tls && !o.DropTLS
		if !o.DropKeySecret {
			s.keySecret = earlier.keySecret
		}
	}
	s.tls = s.tls || o.TLS
	s.keySecret = cmp.Or(o.KeySecret, s.keySecret)
	if s.listen, err = p.chooseAddress(s, earlier, o.Listen); err != nil {
		return nil, err
	}
	if earlier != nil && o.Listen == "" && s.listen != earlier.listen {
		notes = append(notes, fmt.Sprintf("the agent moves from port %d, which a container now uses, to %d", earlier.listen.Port(), s.listen.Port()))
	}
	if err := p.checkExposure(s); err != nil {
		return nil, err
	}
	for _, list := range containerLists {
		for i, container := range items(p.spec, list) {
			chosen := len(o.Containers) == 0 || slices.Contains(o.Containers, text(container, "name"))
			_, wired := wiringOf(container, earlier)
			if isAgent(container) || !chosen && !wired {
				continue
			}
			container = p.edit(p.editKey(p.spec, list, yaml.SequenceNode).Content[i])
			notes = append(notes, p.wire(container, s, earlier)...)
		}
	}
	if earlier == nil {
		p.addAgent(s)
	}
	return notes, p.configureAgent(s, o)
}

// earlierAgent returns the settings of the bucket's agent, or nil if the pod has none yet.
func (p pod) earlierAgent(s sidecar) (*sidecar, error) {
	volumes := items(p.spec, "volumes")
	at := indexByName(p.containers(), s.name())
	if at < 0 {
		for _, name := range []string{s.name(), s.tlsVolume(), s.keyVolume()} {
			if indexByName(volumes, name) >= 0 {
				return nil, fmt.Errorf("the agent needs the name of the volume %s; rename or remove that", name)
			}
		}
		return nil, nil
	}
	container := p.containers()[at]
	isOfBucket := func(source *yaml.Node) bool { return text(source, "configMapRef", "name") == s.configMap }
	listen, err := agent.ParseListen(flagOf(container, "--listen"))
	if at >= len(items(p.spec, "initContainers")) || !isAgent(container) || err != nil || !slices.ContainsFunc(items(container, "envFrom"), isOfBucket) {
		return nil, fmt.Errorf("the container %s is not the agent that inject writes for this bucket; rename or remove it", s.name())
	}
	s.listen = listen
	s.tls = flagOf(container, "--tls-dir") != ""
	if key := indexByName(volumes, s.keyVolume()); key >= 0 {
		s.keySecret = text(volumes[key], "secret", "secretName")
	}
	return &s, nil
}

func flagOf(container *yaml.Node, name string) string {
	for _, arg := range items(container, "args") {
		if value, found := strings.CutPrefix(arg.Value, name+"="); found {
			return value
		}
	}
	return ""
}

// chooseAddress avoids the ports that containers declare, and those of other agents.
func (p pod) chooseAddress(s sidecar, earlier *sidecar, flag string) (netip.AddrPort, error) {
	users := map[string]string{}
	for _, container := range p.containers() {
		name := text(container, "name")
		if name == s.name() {
			continue
		}
		for _, port := range items(container, "ports") {
			users[text(port, "containerPort")] = name
		}
		if address, err := agent.ParseListen(flagOf(container, "--listen")); err == nil {
			users[strconv.Itoa(int(address.Port()))] = name
		}
	}
	userOf := func(address netip.AddrPort) string { return users[strconv.Itoa(int(address.Port()))] }

	preferred := agent.DefaultListen
	if earlier != nil {
		preferred = earlier.listen.String()
	}
	address, err := agent.ParseListen(cmp.Or(flag, preferred))
	for flag == "" && userOf(address) != "" {
		address = netip.AddrPortFrom(address.Addr(), address.Port()+1)
	}
	switch {
	case err != nil:
		return address, err
	case address.Port() == 0:
		return address, errors.New("--listen needs a port other than 0, which programs can be told")
	case userOf(address) != "":
		return address, fmt.Errorf("the container %s uses port %d; choose another with --listen", userOf(address), address.Port())
	}
	return address, nil
}

// checkExposure refuses the fixed key wherever more than the pod could use it.
func (p pod) checkExposure(s sidecar) error {
	const cure = "give the agent a key of its own with --key-secret"
	// Anything that is not plainly false counts, since kubectl also takes yes and on for true.
	hostNetwork := !slices.Contains([]string{"", "false", "no", "off", "n"}, strings.ToLower(text(p.spec, "hostNetwork")))
	dnsPolicy := text(p.spec, "dnsPolicy")
	switch {
	case hostNetwork && s.keySecret == "":
		return errors.New("with hostNetwork, everything on the node could sign with the fixed key; " + cure)
	case !s.listen.Addr().IsLoopback() && s.keySecret == "":
		return fmt.Errorf("%s is beyond loopback, where anyone could sign with the fixed key; %s", s.listen, cure)
	case hostNetwork && dnsPolicy != "ClusterFirstWithHostNet" && dnsPolicy != "None":
		return errors.New("with hostNetwork, the agent could not resolve the store's Service; set dnsPolicy: ClusterFirstWithHostNet")
	}
	return nil
}

// addAgent puts it first, so that init containers can use the bucket too.
func (p pod) addAgent(s sidecar) {
	container := s.container()
	if text(p.spec, "securityContext", "runAsUser") == "0" {
		// The agent would inherit root, and the kubelet refuse to start it.
		p.set(get(container, "securityContext"), "runAsUser", snippet("%d", imageUser))
	}
	p.prepend(p.spec, "initContainers", container)
	p.putNamed(p.spec, "volumes", s.name(), s.connectionVolume())
}

// configureAgent sets what the options decide. The rest of the container is its author's to change.
func (p pod) configureAgent(s sidecar, o Options) (err error) {
	list := p.editKey(p.spec, "initContainers", yaml.SequenceNode)
	container := p.edit(list.Content[indexByName(list.Content, s.name())])

	image := cmp.Or(o.Image, text(container, "image"))
	if image == "" {
		if image, err = o.DefaultImage(); err != nil {
			return err
		}
	}
	p.set(container, "image", scalar(image))
	flags := s.flags()
	if o.KeyLifetime != 0 {
		flags["--key-lifetime"] = o.KeyLifetime.String()
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		p.setFlag(container, name, flags[name])
	}
	if get(container, "startupProbe", "exec") != nil {
		p.set(p.editKey(container, "startupProbe", yaml.MappingNode), "exec", s.probe())
	}

	tls, key, hasKey := s.tlsVolume(), s.keyVolume(), s.keySecret != ""
	p.putNamed(container, "volumeMounts", tls, snippetIf(s.tls, `{name: %q, mountPath: %s}`, tls, tlsDir))
	p.putNamed(container, "volumeMounts", key, snippetIf(hasKey, `{name: %q, mountPath: %s, readOnly: true}`, key, keyDir))
	p.putNamed(p.spec, "volumes", tls, snippetIf(s.tls, `{name: %q, emptyDir: {medium: Memory, sizeLimit: 1Mi}}`, tls))
	p.putNamed(p.spec, "volumes", key, snippetIf(hasKey, `{name: %q, secret: {secretName: %q}}`, key, s.keySecret))
	return nil
}

// setFlag removes the flag if value is empty.
func (p pod) setFlag(container *yaml.Node, name, value string) {
	if flagOf(container, name) == value {
		return
	}
	args := p.editKey(container, "args", yaml.SequenceNode)
	p.release(args)
	args.Content = slices.DeleteFunc(args.Content, func(arg *yaml.Node) bool { return strings.HasPrefix(resolve(arg).Value, name+"=") })
	if value != "" {
		args.Content = append(args.Content, scalar(name+"="+value))
	}
}
