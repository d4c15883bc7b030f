package store

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// The values in this file and in testdata are in people's clusters. A test that fails here calls for a change to the
// code, not to the value.

var (
	goldenMember = v1alpha1.Member{Name: "system-s3-4", Slot: 1, Phase: v1alpha1.MemberActive, StorageClass: "fast", Volume: "pv-1", NodeID: "ab12"}

	customizedFlags = []string{
		"--store-image=garage:2", "--store-helper-image=platformd:0.1.0", "--store-spread=preferred", "--store-floor=512Mi", "--store-shutdown-delay=9s",
		`--store-pod={resources: {requests: {cpu: 500m}, limits: {memory: 1Gi}}, nodeSelector: {disk: ssd},
  nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}},
  tolerations: [{key: storage, operator: Exists}], topologyKey: zone, priorityClassName: high, imagePullSecrets: [{name: pull}],
  securityContext: {runAsUser: 1000, fsGroup: 1000}}`,
	}
)

func parseOptions(args ...string) (*Options, error) {
	options := new(Options)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return options, options.validate()
}

func templateWith(t *testing.T, args ...string) (*Options, corev1.PodTemplateSpec) {
	t.Helper()
	options, err := parseOptions(args...)
	require.NoError(t, err)
	return options, options.podTemplate(goldenMember, topology.HighlyAvailable, "fingerprint")
}

// releasedSet is goldenMember's StatefulSet as release 0.1.0 made it.
func releasedSet(t *testing.T, name string) (set appsv1.StatefulSet) {
	t.Helper()
	text, err := os.ReadFile("testdata/statefulset-0.1.0-" + name + ".yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(text, &set))
	return set
}

func TestThePodHashStaysAsItIs(t *testing.T) {
	_, defaults := templateWith(t)
	require.Equal(t, "v2-10d6ce5657cf40bf", defaults.Annotations[annotationConfig])
	_, customized := templateWith(t, customizedFlags...)
	require.Equal(t, "v2-86d367e1f301b27c", customized.Annotations[annotationConfig])
}

func TestAPodOfTheFirstReleaseIsUpToDateUnderTheSameFlags(t *testing.T) {
	for name, flags := range map[string][]string{"defaults": nil, "customized": customizedFlags} {
		options, desired := templateWith(t, flags...)
		require.True(t, options.matchesUnversioned(releasedSet(t, name).Spec.Template, desired), name)
	}
}

func TestOnlyAChangedSettingRestartsAPod(t *testing.T) {
	_, before := templateWith(t)
	released := releasedSet(t, "defaults").Spec.Template
	for flag, restarts := range map[string]bool{
		"--store-image=garage:next":                            true,
		"--store-helper-image=platformd:next":                  true,
		"--store-spread=preferred":                             true,
		"--store-floor=1Mi":                                    true,
		"--store-shutdown-delay=1s":                            true,
		"--store-rpc-timeout=30s":                              true,
		"--store-assigned-user":                                true,
		"--store-pod=labels: {a: b}":                           true,
		"--store-pod=annotations: {a: b}":                      true,
		"--store-pod=resources: {limits: {memory: 1Gi}}":       true,
		"--store-pod=nodeSelector: {a: b}":                     true,
		"--store-pod=nodeAffinity: {" + preferredNothing + "}": true,
		"--store-pod=tolerations: [{operator: Exists}]":        true,
		"--store-pod=topologyKey: zone":                        true,
		"--store-pod=priorityClassName: high":                  true,
		"--store-pod=imagePullSecrets: [{name: pull}]":         true,
		"--store-pod=securityContext: {}":                      true,

		"--store-pod={labels: {}, tolerations: [], topologyKey: '', securityContext: null}": false,

		"--store-rpc-timeout=4s": false,
		"--store-max-size=2Ti":   false,
		"--store-poll=1s":        false,
	} {
		options, after := templateWith(t, flag)
		require.Equal(t, restarts, after.Annotations[annotationConfig] != before.Annotations[annotationConfig], flag)
		require.Equal(t, restarts, !options.matchesUnversioned(released, after), "%s, for a pod of the first release", flag)
	}
}

const preferredNothing = "preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]"

func TestWhatFindsAMembersObjectsAndDataStaysAsItIs(t *testing.T) {
	_, template := templateWith(t)
	released, set := releasedSet(t, "defaults"), newStatefulSet(goldenMember, template)
	require.Equal(t, released.ObjectMeta, set.ObjectMeta)
	require.Equal(t, released.Spec.Selector, set.Spec.Selector)
	require.Equal(t, released.Spec.ServiceName, set.Spec.ServiceName)
	require.Equal(t, released.Spec.Template.Labels, template.Labels)
	require.Equal(t, released.Spec.Template.Spec.Volumes, template.Spec.Volumes)
	require.Equal(t, released.Spec.Template.Spec.SecurityContext, template.Spec.SecurityContext, "the user that owns the volume's files")
	for _, name := range []string{annotationRoot, annotationFactor} {
		require.Equal(t, released.Spec.Template.Annotations[name], template.Annotations[name], name)
	}
	require.Equal(t, "purge.platformd.dev/0123456789abcdef0123456789abcdef", v1alpha1.PurgeAnnotation(strings.Repeat("0123456789abcdef", 4)))
}

func TestTheRecordStaysAsItIs(t *testing.T) {
	const text = `{"format":1,"revision":7,"namespace":"ops","replicationFactor":3,"nextIndex":5,` +
		`"members":[{"name":"system-s3-4","slot":1,"phase":"Active","storageClass":"fast","volume":"pv-1","nodeID":"ab12"}]}`
	record := v1alpha1.Cluster{Format: 1, Revision: 7, Namespace: "ops", ReplicationFactor: 3, NextIndex: 5, Members: []v1alpha1.Member{goldenMember}}
	require.Equal(t, map[string]string{"platformd.dev/store-record": text}, newClaim(record, goldenMember, 5<<30).Annotations)

	var decoded v1alpha1.Cluster
	require.NoError(t, json.Unmarshal([]byte(text), &decoded))
	require.Equal(t, record, decoded)
}

func TestTheZonesOfTheLayoutStayAsTheyAre(t *testing.T) {
	require.Equal(t, "slot-1", topology.ZoneOf(goldenMember))
}
