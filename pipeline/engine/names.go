package engine

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// RecordName depends on the object and not on the id, so that a new id for the same object deletes nothing. It is a
// stored format.
func RecordName(namespace, run string, spec v1alpha1.RecordSpec) string {
	target := spec.Target
	if spec.KubeconfigSecret != "" {
		namespace = "" // The kubeconfig has the default.
	}
	identity := Digest([]string{run, spec.KubeconfigSecret, target.GroupVersionKind().Group, target.Kind, cmp.Or(target.Namespace, namespace), target.Name})
	readable := notInName.ReplaceAllString(strings.ToLower(run+"-"+target.Kind+"-"+target.Name), "-")
	return strings.Trim(readable[:min(len(readable), 200)], "-") + "-" + identity[:10]
}

// recordNames gives each declaration the Record that its object has. That can have another name than RecordName gives, if
// an edit has only changed how the namespace is written.
func (d *Driver) recordNames(declarations []*Declaration) []string {
	names := make([]string, len(declarations))
	unclaimed := maps.Clone(d.resources)
	for i, declaration := range declarations {
		names[i] = RecordName(d.Namespace, d.Run, declaration.Spec)
		delete(unclaimed, names[i])
	}
	for i, declaration := range declarations {
		if d.resources[names[i]] != nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(unclaimed)) {
			if unclaimed[name].mayHaveObjectOf(declaration.Spec) {
				names[i] = name
				delete(unclaimed, name)
				break
			}
		}
	}
	return names
}

// mayHaveObjectOf reports whether this resource's object may be the one that spec names. When unsure it says yes,
// because a wrong no deletes the object.
func (r *Resource) mayHaveObjectOf(spec v1alpha1.RecordSpec) bool {
	has, wants := r.resolvedTarget, spec.Target
	sameKind := has.GroupVersionKind().GroupKind() == wants.GroupVersionKind().GroupKind()
	sameCluster := r.spec.KubeconfigSecret == spec.KubeconfigSecret
	usesKubeconfigsNamespace := wants.Namespace == "" && spec.KubeconfigSecret != ""
	mayBeSameNamespace := has.Namespace == "" || has.Namespace == wants.Namespace || usesKubeconfigsNamespace
	return has.Name == wants.Name && sameKind && sameCluster && mayBeSameNamespace
}
