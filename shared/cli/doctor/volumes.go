package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	expandv1 "github.com/platformd/platformd/autoexpand/v1alpha1"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/status"
)

func list[T kube.Object](ctx context.Context, e *examination, resource schema.GroupVersionResource) ([]T, error) {
	client, err := kube.NewClient[T](e.config, resource)
	if err != nil {
		return nil, err
	}
	return client.List(ctx, "", metav1.ListOptions{})
}

// checkPolicies repeats what the daemon itself has found, by cause.
func (e *examination) checkPolicies(ctx context.Context) {
	policies, err := list[*expandv1.WavePvcAutoExpansion](ctx, e, expandv1.WavePvcAutoExpansions)
	if e.skipped("policies", err) {
		return
	}
	names, examples := map[string][]string{}, map[string]string{}
	for _, p := range policies {
		ready := meta.FindStatusCondition(p.Status.Conditions, status.Ready)
		if ready != nil && (ready.Status != metav1.ConditionTrue || ready.Reason == string(growth.CeilingReached)) {
			names[ready.Reason] = append(names[ready.Reason], p.Namespace+"/"+p.Name)
			examples[ready.Reason] = cmp.Or(examples[ready.Reason], ready.Message)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		e.fail("policies", "these do not protect their volumes ("+reason+"): "+some(names[reason]), examples[reason])
	}
	if len(names) == 0 {
		e.pass("policies", "none of the %d expansion policies has a problem", len(policies))
	}
}

func (e *examination) checkStore(ctx context.Context) {
	modules, err := list[*storev1.Module](ctx, e, storev1.Modules)
	if e.skipped("store", err) || len(modules) == 0 {
		return
	}
	s := modules[0].Status
	switch ready := meta.FindStatusCondition(s.Conditions, status.Ready); {
	case ready == nil:
	case ready.Status == metav1.ConditionTrue:
		e.pass("store", "it is ready, with %d of %d replicas", s.ReadyReplicas, s.Replicas)
	default:
		e.fail("store", "it is not ready ("+ready.Reason+")", ready.Message)
	}
	for _, member := range s.Integrity {
		e.findings = append(e.findings, integrityFinding(member, time.Now()))
	}
	classes := sets.New[string]()
	for _, member := range s.Cluster.Members {
		classes.Insert(member.StorageClass)
	}
	for _, name := range sets.List(classes) {
		switch class, err := e.kube.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{}); {
		case e.skipped("classes", err):
		case ptr.Deref(class.AllowVolumeExpansion, false):
			e.pass("classes", "the store's StorageClass %s can expand", name)
		default:
			e.fail("classes", "the store's StorageClass "+name+" cannot expand, so buckets can outgrow their volumes",
				fmt.Sprintf(`if its driver can resize, run kubectl patch storageclass %s -p '{"allowVolumeExpansion":true}'; else move to another with the chart's store.class`, name))
		}
	}
}
