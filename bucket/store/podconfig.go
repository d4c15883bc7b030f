package store

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// configHashPrefix is the version of the hash. Release 0.1.0 wrote none.
const configHashPrefix = "v2-"

// podConfig is what the operator has chosen for one pod, and all that the pod restarts for. What the daemon itself adds
// to the template, such as probes, reaches a pod when it next restarts for one of these. So neither a newer daemon nor a
// newer k8s.io/api restarts the store.
//
// This is a stored format. A new field must be left out of the JSON while it has its default.
type podConfig struct {
	Member        string        `json:"member"`
	Slot          int32         `json:"slot"`
	Factor        int32         `json:"factor"`
	Image         string        `json:"image"`
	HelperImage   string        `json:"helperImage"`
	Floor         int64         `json:"floor"`
	ShutdownDelay time.Duration `json:"shutdownDelay"`
	Spread        string        `json:"spread"`
	RPCTimeout    time.Duration `json:"rpcTimeout,omitzero"`
	AssignedUser  bool          `json:"assignedUser,omitzero"`
	// Pod is --store-pod as plain maps and lists, whose keys are encoded in sorted order.
	Pod map[string]any `json:"pod,omitempty"`
}

func (o *Options) configHash(m v1alpha1.Member, factor int32) string {
	encoded, _ := json.Marshal(podConfig{ // What was decoded from JSON always encodes.
		Member:        m.Name,
		Slot:          m.Slot,
		Factor:        factor,
		Image:         o.image,
		HelperImage:   o.helperImage,
		Floor:         o.floor,
		ShutdownDelay: o.shutdownDelay,
		Spread:        o.spread,
		RPCTimeout:    o.customRPCTimeout(factor),
		AssignedUser:  o.assignedUser,
		Pod:           o.pod.asWritten,
	})
	return fmt.Sprintf("%s%.8x", configHashPrefix, sha256.Sum256(encoded))
}

// matchesUnversioned reports whether release 0.1.0 made the present template from the settings that gave the desired
// one. That release hashed the encoding of a Go struct of k8s.io/api, which no other version of that module is sure to
// repeat, so the settings are read back from the template.
func (o *Options) matchesUnversioned(present, desired corev1.PodTemplateSpec) bool {
	isVersioned := strings.HasPrefix(present.Annotations[annotationConfig], configHashPrefix)
	usesLaterSettings := len(o.pod.Labels) > 0 || len(o.pod.Annotations) > 0
	if isVersioned || usesLaterSettings {
		return false
	}
	has, wants := present.Spec, desired.Spec
	garage, hasGarage := containerNamed(has.Containers, garageContainer)
	install, hasInstall := containerNamed(has.InitContainers, installContainer)
	equal := equality.Semantic.DeepEqual
	return hasGarage && hasInstall &&
		garage.Image == o.image &&
		install.Image == o.helperImage &&
		slices.Equal(garage.Args, wants.Containers[0].Args) &&
		equal(garage.Resources, o.pod.Resources) &&
		equal(has.SecurityContext, wants.SecurityContext) &&
		equal(has.Affinity, wants.Affinity) &&
		equal(has.NodeSelector, wants.NodeSelector) &&
		equal(has.Tolerations, wants.Tolerations) &&
		equal(has.ImagePullSecrets, wants.ImagePullSecrets) &&
		has.PriorityClassName == wants.PriorityClassName
}

func containerNamed(containers []corev1.Container, name string) (corev1.Container, bool) {
	for _, container := range containers {
		if container.Name == name {
			return container, true
		}
	}
	return corev1.Container{}, false
}
