package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestHowARecordOfAnInvalidRunGoesOn(t *testing.T) {
	for name, test := range map[string]struct {
		phase              v1alpha1.RecordPhase
		isDeclared, isKept bool
		want               Resumption
	}{
		"a resource that the edit left as it was goes on in full":  {phase: v1alpha1.RecordConverging, isDeclared: true, want: ResumeDeclared},
		"one that it changed or dropped is healed from its Record": {phase: v1alpha1.RecordReady, want: ResumeFromRecord},
		"so is a degraded one":                            {phase: v1alpha1.RecordDegraded, want: ResumeFromRecord},
		"so is a restored one":                            {want: ResumeFromRecord},
		"one that was not ready yet waits for its check":  {phase: v1alpha1.RecordConverging, want: ResumeNothing},
		"a failed one stays failed":                       {phase: v1alpha1.RecordFailed, want: ResumeNothing},
		"a removal that had begun is finished":            {phase: v1alpha1.RecordRemoving, want: ResumeRemoval},
		"an invalid edit does not take back what is kept": {phase: v1alpha1.RecordReady, isDeclared: true, isKept: true, want: ResumeNothing},
	} {
		t.Run(name, func(t *testing.T) {
			record := &v1alpha1.Record{Status: v1alpha1.RecordStatus{Phase: test.phase}}
			if test.isKept {
				record.Spec.KeptUntil = &metav1.Time{}
			}
			require.Equal(t, test.want, ResumptionOf(record, test.isDeclared))
		})
	}
}
