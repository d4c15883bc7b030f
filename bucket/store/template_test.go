package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestAPodRequestsResourcesUnlessTheOperatorSetsThem(t *testing.T) {
	_, template := templateWith(t)
	for _, container := range append(template.Spec.InitContainers, template.Spec.Containers...) {
		require.False(t, container.Resources.Requests.Cpu().IsZero(), container.Name)
		require.False(t, container.Resources.Requests.Memory().IsZero(), container.Name)
	}
	_, template = templateWith(t, "--store-pod=resources: {limits: {memory: 64Mi}}")
	require.Empty(t, template.Spec.Containers[0].Resources.Requests, "a default request could exceed the limit")
}

func TestAPodTakesLabelsAndAnnotations(t *testing.T) {
	_, template := templateWith(t, `--store-pod={labels: {sidecar.istio.io/inject: "false"}, annotations: {linkerd.io/inject: disabled}}`)
	require.Equal(t, "false", template.Labels["sidecar.istio.io/inject"])
	require.Equal(t, "disabled", template.Annotations["linkerd.io/inject"])
	require.Subset(t, template.Labels, servingLabels())
}

func TestNoEmptyDirBlocksTheClusterAutoscaler(t *testing.T) {
	_, template := templateWith(t)
	var emptyDirs []string
	for _, volume := range template.Spec.Volumes {
		if volume.EmptyDir != nil {
			emptyDirs = append(emptyDirs, volume.Name)
		}
	}
	require.ElementsMatch(t, emptyDirs, strings.Split(template.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"], ","))
}

func TestTheClusterMayAssignTheUser(t *testing.T) {
	_, template := templateWith(t, "--store-assigned-user")
	require.Equal(t, &corev1.PodSecurityContext{
		RunAsNonRoot:        new(true),
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}, template.Spec.SecurityContext)
}

func TestBadPodSettingsAreRefusedWithTheirCause(t *testing.T) {
	for want, flags := range map[string][]string{
		"label platformd.dev/serving is reserved":     {`--store-pod=labels: {platformd.dev/serving: "true"}`},
		"label app.kubernetes.io/name is reserved":    {"--store-pod=labels: {app.kubernetes.io/name: s3}"},
		"annotation platformd.dev/config is reserved": {"--store-pod=annotations: {platformd.dev/config: x}"},
		`labels: Invalid value: "a b"`:                {"--store-pod=labels: {team: a b}"},
		`annotations: Invalid value: "a b"`:           {"--store-pod=annotations: {a b: c}"},
		`unknown field "label"`:                       {"--store-pod=label: {a: b}"},
		"drop one of them":                            {"--store-assigned-user", "--store-pod=securityContext: {runAsUser: 1}"},
		"use 1s or more":                              {"--store-rpc-timeout=5ms"},
	} {
		_, err := parseOptions(flags...)
		require.ErrorContains(t, err, want)
	}
}
