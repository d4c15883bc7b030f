package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

// podOptions is the part of a pod that the operator chooses with --store-pod.
type podOptions struct {
	Labels            map[string]string             `json:"labels"`
	Annotations       map[string]string             `json:"annotations"`
	Resources         corev1.ResourceRequirements   `json:"resources"`
	NodeSelector      map[string]string             `json:"nodeSelector"`
	NodeAffinity      *corev1.NodeAffinity          `json:"nodeAffinity"`
	Tolerations       []corev1.Toleration           `json:"tolerations"`
	TopologyKey       string                        `json:"topologyKey"`
	PriorityClassName string                        `json:"priorityClassName"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets"`
	SecurityContext   *corev1.PodSecurityContext    `json:"securityContext"`

	// asWritten is the same, decoded without the types of k8s.io/api, whose encoding may change with that module.
	asWritten map[string]any
}

func parsePodOptions(text string) (podOptions, error) {
	var p podOptions
	if err := yaml.UnmarshalStrict([]byte(text), &p); err != nil {
		return p, err
	}
	if err := yaml.Unmarshal([]byte(text), &p.asWritten); err != nil {
		return p, err
	}
	maps.DeleteFunc(p.asWritten, hasNoEffect)
	return p, p.validate()
}

// hasNoEffect matches the fields that are left out of the pod's hash, so that writing one out restarts nothing.
func hasNoEffect(field string, value any) bool {
	if field == "securityContext" {
		// An empty one does have an effect: it takes the default one away.
		return value == nil
	}
	return isEmpty(value)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

// validate refuses now what would otherwise fail later, in the middle of a rollout.
func (p podOptions) validate() error {
	const ownPrefix = "platformd.dev/"
	for key := range p.Labels {
		if _, own := storeLabels()[key]; own || strings.HasPrefix(key, ownPrefix) {
			return fmt.Errorf("the label %s is reserved, since the daemon finds its pods by it: use another key", key)
		}
	}
	for key := range p.Annotations {
		if strings.HasPrefix(key, ownPrefix) {
			return fmt.Errorf("the annotation %s is reserved for the daemon: use a key outside %s", key, ownPrefix)
		}
	}
	return slices.Concat(
		metavalidation.ValidateLabels(p.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(p.Annotations, field.NewPath("annotations")),
	).ToAggregate()
}

type podFlag struct {
	into *podOptions
	text string
}

func (p *podFlag) Type() string   { return "json" }
func (p *podFlag) String() string { return p.text }

func (p *podFlag) Set(text string) (err error) {
	p.text = text
	*p.into, err = parsePodOptions(text)
	return err
}
