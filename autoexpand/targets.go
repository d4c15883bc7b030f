package autoexpand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/autoexpand/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

const (
	byTarget = "autoexpand-target"
	// A stem is the name of a StatefulSet's claim without the ordinal: data-db for data-db-0.
	byStem = "autoexpand-stem"

	bySelector v1alpha1.TargetKind = "Selector"
)

// targets knows which claims a policy covers, and which policies cover a claim.
type targets struct {
	policies *kube.Cache[*policy]
	claims   *kube.Cache[*corev1.PersistentVolumeClaim]
	sets     *kube.Cache[*appsv1.StatefulSet]
	classes  *kube.Cache[*storagev1.StorageClass]
}

// member is a claim that a policy covers.
type member struct {
	claim *corev1.PersistentVolumeClaim
	// template is the StatefulSet's claim template, if any. Members of one template grow together.
	template string
	// scaledDown is set for a claim that a StatefulSet left behind when it was scaled down.
	scaledDown bool
}

func watchTargets(ctx context.Context, rt *daemon.Runtime) (t *targets, err error) {
	t = &targets{}
	if t.policies, err = daemon.Watch[*policy](ctx, rt, v1alpha1.WavePvcAutoExpansions, kube.Scope{}); err != nil {
		return nil, err
	}
	if t.claims, err = daemon.Watch[*corev1.PersistentVolumeClaim](ctx, rt, corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), kube.Scope{}); err != nil {
		return nil, err
	}
	if t.sets, err = daemon.Watch[*appsv1.StatefulSet](ctx, rt, appsv1.SchemeGroupVersion.WithResource("statefulsets"), kube.Scope{}); err != nil {
		return nil, err
	}
	if t.classes, err = daemon.Watch[*storagev1.StorageClass](ctx, rt, storagev1.SchemeGroupVersion.WithResource("storageclasses"), kube.Scope{}); err != nil {
		return nil, err
	}
	return t, errors.Join(
		t.policies.AddIndex(byTarget, func(p *policy) []string {
			return []string{targetKey(p.Namespace, kindOf(p), p.Spec.TargetRef.Name)}
		}),
		t.claims.AddIndex(byStem, func(claim *corev1.PersistentVolumeClaim) []string {
			if stem, _, ok := splitOrdinal(claim.Name); ok {
				return []string{claim.Namespace + "/" + stem}
			}
			return nil
		}),
		t.sets.AddIndex(byStem, func(set *appsv1.StatefulSet) (stems []string) {
			for _, template := range set.Spec.VolumeClaimTemplates {
				stems = append(stems, stemKey(set, template.Name))
			}
			return stems
		}),
	)
}

func kindOf(p *policy) v1alpha1.TargetKind {
	if p.Spec.TargetRef.Selector != nil {
		return bySelector
	}
	return cmp.Or(p.Spec.TargetRef.Kind, v1alpha1.TargetClaim)
}

func targetKey(namespace string, kind v1alpha1.TargetKind, name string) string {
	return namespace + "/" + string(kind) + "/" + name
}

func stemKey(set *appsv1.StatefulSet, template string) string {
	return set.Namespace + "/" + template + "-" + set.Name
}

func splitOrdinal(name string) (stem string, ordinal int, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	if dash < 0 {
		return "", 0, false
	}
	ordinal, err := strconv.Atoi(name[dash+1:])
	return name[:dash], ordinal, err == nil && strconv.Itoa(ordinal) == name[dash+1:]
}

// membersOf returns the claims that the policy covers, by name, or says why there are none.
func (t *targets) membersOf(p *policy) ([]member, error) {
	var members []member
	switch target := p.Spec.TargetRef; kindOf(p) {
	case bySelector:
		selector, err := metav1.LabelSelectorAsSelector(target.Selector)
		if err != nil {
			return nil, err
		}
		for _, claim := range t.claims.InNamespace(p.Namespace) {
			if selector.Matches(labels.Set(claim.Labels)) {
				members = append(members, member{claim: claim})
			}
		}
		if members == nil {
			return nil, fmt.Errorf("no PersistentVolumeClaim in namespace %s matches targetRef.selector; the policy starts as soon as one does", p.Namespace)
		}
	case v1alpha1.TargetStatefulSet:
		set, ok := t.sets.Get(p.Namespace, target.Name)
		if !ok {
			return nil, fmt.Errorf("there is no StatefulSet %q in namespace %s; the policy starts as soon as there is", target.Name, p.Namespace)
		}
		members = t.claimsOf(set)
		if members == nil {
			return nil, fmt.Errorf("no claim has been made from the volumeClaimTemplates of StatefulSet %q; the policy starts as soon as one is", target.Name)
		}
	default:
		claim, ok := t.claims.Get(p.Namespace, target.Name)
		if !ok {
			return nil, fmt.Errorf("there is no PersistentVolumeClaim %q in namespace %s; the policy starts as soon as there is", target.Name, p.Namespace)
		}
		members = []member{{claim: claim}}
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.claim.Name, b.claim.Name) })
	return members, nil
}

func (t *targets) claimsOf(set *appsv1.StatefulSet) (members []member) {
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	end := first + int(ptr.Deref(set.Spec.Replicas, 1))
	for _, template := range set.Spec.VolumeClaimTemplates {
		for _, claim := range t.claims.ByIndex(byStem, stemKey(set, template.Name)) {
			_, ordinal, _ := splitOrdinal(claim.Name)
			members = append(members, member{claim: claim, template: template.Name, scaledDown: ordinal < first || ordinal >= end})
		}
	}
	return members
}

// covering returns the policies that cover the claim, in no order.
func (t *targets) covering(claim *corev1.PersistentVolumeClaim) []*policy {
	policies := t.policies.ByIndex(byTarget, targetKey(claim.Namespace, v1alpha1.TargetClaim, claim.Name))
	if stem, _, ok := splitOrdinal(claim.Name); ok {
		for _, set := range t.sets.ByIndex(byStem, claim.Namespace+"/"+stem) {
			policies = append(policies, t.naming(set)...)
		}
	}
	for _, p := range t.policies.ByIndex(byTarget, targetKey(claim.Namespace, bySelector, "")) {
		if selects(p.Spec.TargetRef.Selector, claim.Labels) {
			policies = append(policies, p)
		}
	}
	return policies
}

func (t *targets) naming(set *appsv1.StatefulSet) []*policy {
	return t.policies.ByIndex(byTarget, targetKey(set.Namespace, v1alpha1.TargetStatefulSet, set.Name))
}

// selects runs for every sample, so it compiles the selector only if it has to.
func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	for key, want := range selector.MatchLabels {
		if got, ok := set[key]; !ok || got != want {
			return false
		}
	}
	if len(selector.MatchExpressions) == 0 {
		return true
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(labels.Set(set))
}

// olderThan names the policy that has the claim in p's stead, or is "". A paused or invalid policy
// keeps its claims: pausing one must not hand them to another.
func (t *targets) olderThan(p *policy, claim *corev1.PersistentVolumeClaim) string {
	oldest := slices.MinFunc(append(t.covering(claim), p), func(a, b *policy) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if oldest.Name == p.Name {
		return ""
	}
	return oldest.Name
}

// wake has the loop reconcile every policy that a change may concern.
func (t *targets) wake(l *loop.Loop) {
	loop.On(l, t.policies, loop.Self)
	loop.On(l, t.claims, func(claim *corev1.PersistentVolumeClaim) []loop.Key { return keysOf(t.covering(claim)) })
	loop.OnChange(l, t.policies, onSpecChange(func(p *policy) []loop.Key {
		members, _ := t.membersOf(p) // With no members there are no rivals.
		return t.rivalsFor(members)
	}))
	loop.OnChange(l, t.sets, onSpecChange(func(set *appsv1.StatefulSet) []loop.Key {
		return append(keysOf(t.naming(set)), t.rivalsFor(t.claimsOf(set))...)
	}))
	loop.On(l, t.classes, func(class *storagev1.StorageClass) (keys []loop.Key) {
		for _, claim := range t.claims.List() {
			if growth.ClassName(claim) == class.Name {
				keys = append(keys, keysOf(t.covering(claim))...)
			}
		}
		return keys
	})
}

func (t *targets) rivalsFor(members []member) (keys []loop.Key) {
	for _, m := range members {
		keys = append(keys, keysOf(t.covering(m.claim))...)
	}
	return keys
}

// onSpecChange applies keysOf to an object as it was and as it is, unless only its status or labels differ.
func onSpecChange[T interface {
	comparable
	kube.Object
}](keysOf func(T) []loop.Key) func(before, after T) []loop.Key {
	return func(before, after T) []loop.Key {
		var none T
		switch {
		case before == none:
			return keysOf(after)
		case after == none:
			return keysOf(before)
		case before.GetGeneration() == after.GetGeneration() && before.GetUID() == after.GetUID():
			return nil
		}
		return append(keysOf(before), keysOf(after)...)
	}
}

func keysOf(policies []*policy) []loop.Key {
	keys := make([]loop.Key, len(policies))
	for i, p := range policies {
		keys[i] = cache.MetaObjectToName(p)
	}
	return keys
}
