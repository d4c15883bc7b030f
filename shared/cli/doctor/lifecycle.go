package doctor

import (
	"context"
	"slices"
	"strings"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
)

// checkLifecycles names each bucket with a rule that expires all objects. Release 0.1.0 stored a rule that way if it
// had a tag or its prefix in the older form, and nothing tells such a rule from one that was meant.
func (e *examination) checkLifecycles(ctx context.Context) {
	buckets, err := list[*bucketv1.SystemBucket](ctx, e, bucketv1.SystemBuckets)
	if e.skipped("lifecycle", err) {
		return
	}
	modules, err := list[*storev1.Module](ctx, e, storev1.Modules)
	if e.skipped("lifecycle", err) {
		return
	}

	var unfiltered, unread []string
	for _, b := range buckets {
		name := b.Namespace + "/" + b.Name
		switch rules := b.Status.UnfilteredLifecycleRules; {
		case b.Status.BucketID == "":
		case rules == nil:
			unread = append(unread, name)
		case *rules > 0:
			unfiltered = append(unfiltered, name+" (s3://"+b.Status.BucketName+")")
		}
	}
	var retained []string
	for _, module := range modules {
		for _, bucket := range module.Status.Retained {
			if !bucket.Deleting {
				retained = append(retained, bucket.BucketName)
			}
		}
	}

	if len(unfiltered) > 0 {
		slices.Sort(unfiltered)
		e.warn("lifecycle", "these buckets have a lifecycle rule with no filter, which expires every object: "+strings.Join(unfiltered, ", "),
			"if a rule was meant for one prefix or tag, put it again with `aws s3api put-bucket-lifecycle-configuration` before midnight UTC")
	}
	if len(unread) > 0 {
		e.skip("lifecycle", "the daemon has not reported the rules of "+some(unread)+"; upgrade it and its CRDs, or ask again in a minute")
	}
	if len(retained) > 0 {
		e.skip("lifecycle", "the rules of the retained buckets "+some(retained)+" still apply, and can be read once they have a SystemBucket again")
	}
	if len(unfiltered)+len(unread)+len(retained) == 0 {
		e.pass("lifecycle", "no lifecycle rule expires a whole bucket")
	}
}
