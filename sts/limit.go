package sts

import (
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/ledger"
)

// keyLimits are --max-live-keys and --max-live-keys-ceiling.
type keyLimits struct {
	standard int
	ceiling  int
}

func (l keyLimits) validate() error {
	check := func(flag string, value int) error {
		if value < 1 || value > ledger.MaxLimit {
			return fmt.Errorf("%s is %d; set it from 1 to %d", flag, value, ledger.MaxLimit)
		}
		return nil
	}
	return errors.Join(check("--max-live-keys", l.standard), check("--max-live-keys-ceiling", l.ceiling))
}

// of returns a bucket's limit, even with an error. That says why the limit is not what the annotation asks for.
func (l keyLimits) of(annotations map[string]string) (int, error) {
	text, isSet := annotations[v1alpha1.MaxLiveKeysAnnotation]
	if !isSet {
		return l.standard, nil
	}
	// Asking for more must never give a bucket less than it had.
	ceiling := max(l.ceiling, l.standard)
	wanted, err := strconv.Atoi(text)
	switch {
	case wanted < 1 || (err != nil && !errors.Is(err, strconv.ErrRange)):
		return l.standard, fmt.Errorf("the annotation %s is %.20q, so the limit stays %d; set a whole number from 1 to %d",
			v1alpha1.MaxLiveKeysAnnotation, text, l.standard, ceiling)
	case wanted > ceiling:
		return ceiling, fmt.Errorf("the annotation %s is %.20q, but the limit stops at %d; lower it, or raise the daemon's --max-live-keys-ceiling",
			v1alpha1.MaxLiveKeysAnnotation, text, ceiling)
	}
	return wanted, nil
}

// warnOfAnnotation returns a handler of changes to buckets, which reports each new annotation that cannot be honoured.
func (l keyLimits) warnOfAnnotation(events record.EventRecorder) func(before, after *v1alpha1.SystemBucket) {
	problem := func(bucket *v1alpha1.SystemBucket) string {
		if bucket == nil {
			return ""
		}
		if _, err := l.of(bucket.Annotations); err != nil {
			return err.Error()
		}
		return ""
	}
	return func(before, after *v1alpha1.SystemBucket) {
		if message := problem(after); message != "" && message != problem(before) {
			events.Event(after, corev1.EventTypeWarning, "InvalidKeyLimit", message)
		}
	}
}
