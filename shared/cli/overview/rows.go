package overview

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	expandv1 "github.com/platformd/platformd/autoexpand/v1alpha1"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/status"
)

// nearQuota is the share of a quota from which a bucket needs attention. The alert has the same.
const nearQuota = 90

func storeOf(module *storev1.Module) store {
	s := module.Status
	return store{s.Replicas, s.ReadyReplicas, s.AskedBytes, s.ProvisionedBytes, s.UsedBytes, s.Retained, s.Conditions}
}

func newRow(object metav1.Object, conditions []metav1.Condition) row {
	r := row{Namespace: object.GetNamespace(), Name: object.GetName(), State: "Unseen", Attention: "The daemon has not looked at it yet."}
	if ready := meta.FindStatusCondition(conditions, status.Ready); ready != nil {
		r.Ready = ready.Status == metav1.ConditionTrue
		r.State = ready.Reason
		r.Attention = ready.Message
		if r.Ready {
			r.Attention = ""
		}
	}
	return r
}

func percent(part, whole int64) int {
	if whole <= 0 {
		return 0
	}
	return int(min(float64(part)*100/float64(whole), 100))
}

func bucketRow(b *bucketv1.SystemBucket) row {
	r, s := newRow(b, b.Status.Conditions), b.Status
	if s.QuotaBytes == 0 {
		return r
	}
	r.Percent = new(max(percent(s.UsedBytes, s.QuotaBytes), percent(s.Objects, s.QuotaObjects)))
	r.Figures = fmt.Sprintf("%s of %s, %d of %d objects", cli.Bytes(s.UsedBytes), cli.Bytes(s.QuotaBytes), s.Objects, s.QuotaObjects)
	switch size := meta.FindStatusCondition(s.Conditions, bucketv1.ConditionSizeUpToDate); {
	case !r.Ready:
	case size != nil && size.Status == metav1.ConditionFalse:
		r.State = size.Reason
		r.Attention = size.Message
	case *r.Percent >= nearQuota:
		r.Attention = "It is near a quota. Raise spec.size, or delete objects."
	}
	return r
}

func volumeRow(p *expandv1.WavePvcAutoExpansion) row {
	r, s := newRow(p, p.Status.Conditions), p.Status
	if s.UsagePercentage != nil {
		r.Percent = new(int(*s.UsagePercentage))
	}
	r.Figures = s.Target
	if s.Capacity != nil {
		r.Figures += ", " + cli.Bytes(growth.Bytes(*s.Capacity))
	}
	if s.GrowthCount > 0 {
		r.Figures += fmt.Sprintf(", grown %d×", s.GrowthCount)
	}
	if s.TimeToFull != nil {
		r.Figures += ", full in " + duration.HumanDuration(s.TimeToFull.Duration)
	}
	if r.State == string(growth.CeilingReached) || r.State == string(growth.InodesNotAdded) {
		r.Attention = meta.FindStatusCondition(s.Conditions, status.Ready).Message
	}
	return r
}

func runRow(run *pipelinev1.Run) row {
	r, n := newRow(run, run.Status.Conditions), run.Status.Resources
	r.State = cmp.Or(string(run.Status.Phase), r.State)
	r.Figures = fmt.Sprintf("%d of %d ready", n.Ready, n.Total)
	switch run.Status.Phase {
	case pipelinev1.RunExpired, pipelinev1.RunKept:
		r.Figures = fmt.Sprintf("%d kept", n.Kept)
		r.Attention = ""
	case pipelinev1.RunEnding:
		r.Figures = fmt.Sprintf("%d to remove", n.Removing)
	default:
		r.Percent = new(percent(int64(n.Ready), int64(n.Total)))
	}
	return r
}
