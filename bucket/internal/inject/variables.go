package inject

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/platformd/platformd/bucket/internal/agent"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

const keyIDVariable = "AWS_ACCESS_KEY_ID"

// inseparable variables work only together. Setting some beside a container's own would break both.
var inseparable = []string{keyIDVariable, secretVariable, v1alpha1.KeyAWSEndpointS3}

// variables returns the env entries that lead a program to the agent.
func (s sidecar) variables(prefix string) []*yaml.Node {
	plain := func(name, value string) *yaml.Node { return snippet(`{name: %q, value: %q}`, prefix+name, value) }
	from := func(name, kind, source string) *yaml.Node {
		return snippet(`{name: %q, valueFrom: {%s: {name: %q, key: %s}}}`, prefix+name, kind, source, name)
	}
	secret := plain(secretVariable, agent.FixedSecret)
	if s.keySecret != "" {
		secret = from(secretVariable, "secretKeyRef", s.keySecret)
	}
	entries := []*yaml.Node{
		plain(keyIDVariable, agent.KeyID),
		secret,
		plain(v1alpha1.KeyAWSRegion, v1alpha1.Region),
		plain(v1alpha1.KeyAWSEndpointS3, s.endpoint()),
		plain(v1alpha1.KeyEndpoint, s.endpoint()),
		from(v1alpha1.KeyBucket, "configMapKeyRef", s.configMap),
	}
	if s.tls {
		entries = append(entries, plain(agent.CAVariable, s.programTLSDir()+"/"+agent.CAFileName))
	}
	return entries
}

// prefix goes before the variables' names where the plain ones are taken.
func (s sidecar) prefix() string {
	prefix := strings.ToUpper(strings.ReplaceAll(s.label, "-", "_")) + "_"
	if prefix[0] <= '9' {
		return "_" + prefix // A shell cannot name a variable that starts with a digit.
	}
	return prefix
}

// wiringOf reports whether a container leads to an agent, and under which prefix.
func wiringOf(container *yaml.Node, s *sidecar) (prefix string, wired bool) {
	if s == nil {
		return "", false
	}
	for _, prefix := range []string{"", s.prefix()} {
		if text(variable(container, prefix+v1alpha1.KeyAWSEndpointS3), "value") == s.endpoint() {
			return prefix, true
		}
	}
	return "", false
}

func variable(container *yaml.Node, name string) *yaml.Node {
	env := items(container, "env")
	if at := indexByName(env, name); at >= 0 {
		return env[at]
	}
	return nil
}

// wire gives a container the variables, and changes only those that an earlier run wrote.
func (p pod) wire(container *yaml.Node, s sidecar, earlier *sidecar) (notes []string) {
	note := func(format string, args ...any) {
		notes = append(notes, fmt.Sprintf("the container %s ", text(container, "name"))+fmt.Sprintf(format, args...))
	}
	var written []*yaml.Node
	if prefix, wired := wiringOf(container, earlier); wired {
		written = slices.DeleteFunc(earlier.variables(prefix), func(entry *yaml.Node) bool { return !sameValue(entry, variable(container, text(entry, "name"))) })
	}
	isTaken := func(entry *yaml.Node) bool {
		present := variable(container, text(entry, "name"))
		return present != nil && !sameValue(present, entry) && indexByName(written, text(entry, "name")) < 0
	}

	wanted := s.variables("")
	if at := slices.IndexFunc(wanted, func(entry *yaml.Node) bool {
		return slices.Contains(inseparable, text(entry, "name")) && isTaken(entry)
	}); at >= 0 {
		note("already sets %s, so the names of this bucket's variables start with %s", text(wanted[at], "name"), s.prefix())
		wanted = s.variables(s.prefix())
	} else if len(written) == 0 && len(items(container, "envFrom")) > 0 {
		note("has envFrom; the agent's variables, such as %s, win over any of the same name from there", keyIDVariable)
	}

	var added []*yaml.Node
	for _, entry := range wanted {
		name := text(entry, "name")
		switch {
		case variable(container, name) == nil:
			added = append(added, entry)
		case !isTaken(entry):
			p.putNamed(container, "env", name, entry)
		case name != v1alpha1.KeyAWSRegion: // The agent takes any region.
			note("keeps its own %s; remove that and inject again to get the agent's", name)
		}
	}
	// They go first, so that the container's own variables can refer to them as $(S3_BUCKET).
	p.prepend(container, "env", added...)
	for _, entry := range written {
		if name := text(entry, "name"); indexByName(wanted, name) < 0 {
			p.putNamed(container, "env", name, nil)
		}
	}
	p.putNamed(container, "volumeMounts", s.tlsVolume(), snippetIf(s.tls, `{name: %q, mountPath: %q, readOnly: true}`, s.tlsVolume(), s.programTLSDir()))
	return notes
}
