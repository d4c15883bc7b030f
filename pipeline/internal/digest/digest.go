// Package digest computes the digests of declarations that Records store.
//
// They are a stored format, version 1. Each is taken over the JSON of a struct in this package and not of an API type,
// so that a new or moved field in the API changes none of them. To make a new field count, add it at the end of its struct
// here, with omitempty: declarations that do not use it then keep their digests.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Of is a short hash of a value's JSON form. If it is stored, take it only over strings, maps and lists.
func Of[T any](value T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // Every caller's value came from JSON or is an API type.
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

type declarationV1 struct {
	// Run, ServiceAccountName and Mark are always empty. Their names are part of the hashed text.
	Run                string           `json:"run"`
	ID                 string           `json:"id"`
	ServiceAccountName string           `json:"serviceAccountName"`
	KubeconfigSecret   string           `json:"kubeconfigSecret,omitempty"`
	Mark               string           `json:"mark"`
	Target             targetV1         `json:"target"`
	DependsOn          []string         `json:"dependsOn,omitempty"`
	Parent             string           `json:"parent,omitempty"`
	Children           []string         `json:"children,omitempty"`
	Flows              []flowV1         `json:"flows,omitempty"`
	Adopt              bool             `json:"adopt,omitempty"`
	ReportOnly         bool             `json:"reportOnly,omitempty"`
	Keep               *metav1.Duration `json:"keep,omitempty"`
}

type targetV1 struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

type flowV1 struct {
	To    string `json:"to"`
	Label string `json:"label,omitempty"`
}

// Declaration is the digest of what a Go program declares. Intervals and labels are left out, since they may differ
// when a run resumes.
func Declaration(spec v1alpha1.RecordSpec, manifestDigest string) string {
	target := spec.Target
	return Of([]string{manifestDigest, Of(declarationV1{
		ID:               spec.ID,
		KubeconfigSecret: spec.KubeconfigSecret,
		Target:           targetV1{APIVersion: target.APIVersion, Kind: target.Kind, Namespace: target.Namespace, Name: target.Name},
		DependsOn:        spec.DependsOn,
		Parent:           spec.Parent,
		Children:         spec.Children,
		Flows:            flowsV1(spec.Flows),
		Adopt:            spec.Adopt,
		ReportOnly:       spec.ReportOnly,
		Keep:             spec.Keep,
	})})
}

type resourceV1 struct {
	Name             string               `json:"name"`
	ID               string               `json:"id,omitempty"`
	Manifest         runtime.RawExtension `json:"manifest"`
	ReadyWhen        string               `json:"readyWhen,omitempty"`
	FailedWhen       string               `json:"failedWhen,omitempty"`
	DriftedWhen      string               `json:"driftedWhen,omitempty"`
	Validate         string               `json:"validate,omitempty"`
	Timeout          *metav1.Duration     `json:"timeout,omitempty"`
	PollInterval     *metav1.Duration     `json:"pollInterval,omitempty"`
	ReconcileEvery   *metav1.Duration     `json:"reconcileEvery,omitempty"`
	DependsOn        []string             `json:"dependsOn,omitempty"`
	Parent           string               `json:"parent,omitempty"`
	Labels           map[string]string    `json:"labels,omitempty"`
	Flows            []flowV1             `json:"flows,omitempty"`
	Adopt            bool                 `json:"adopt,omitempty"`
	Keep             *metav1.Duration     `json:"keep,omitempty"`
	Replace          bool                 `json:"replace,omitempty"`
	KubeconfigSecret string               `json:"kubeconfigSecret,omitempty"`
	Drift            string               `json:"drift,omitempty"`
}

// Resource is the digest of a resource as a Run in YAML has it.
func Resource(r *v1alpha1.Resource) string {
	return Of(resourceV1{
		Name:             r.Name,
		ID:               r.ID,
		Manifest:         r.Manifest,
		ReadyWhen:        r.ReadyWhen,
		FailedWhen:       r.FailedWhen,
		DriftedWhen:      r.DriftedWhen,
		Validate:         r.Validate,
		Timeout:          r.Timeout,
		PollInterval:     r.PollInterval,
		ReconcileEvery:   r.ReconcileEvery,
		DependsOn:        r.DependsOn,
		Parent:           r.Parent,
		Labels:           r.Labels,
		Flows:            flowsV1(r.Flows),
		Adopt:            r.Adopt,
		Keep:             r.Keep,
		Replace:          r.Replace,
		KubeconfigSecret: r.KubeconfigSecret,
		Drift:            string(r.Drift),
	})
}

func flowsV1(flows []v1alpha1.Flow) []flowV1 {
	var frozen []flowV1
	for _, flow := range flows {
		frozen = append(frozen, flowV1{To: flow.To, Label: flow.Label})
	}
	return frozen
}
