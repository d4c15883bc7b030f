package engine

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
		want               resumption
	}{
		"a resource that the edit left as it was goes on in full":  {phase: v1alpha1.RecordConverging, isDeclared: true, want: resumeDeclared},
		"one that it changed or dropped is healed from its Record": {phase: v1alpha1.RecordReady, want: resumeFromRecord},
		"so is a degraded one":                            {phase: v1alpha1.RecordDegraded, want: resumeFromRecord},
		"so is a restored one":                            {want: resumeFromRecord},
		"one that was not ready yet waits for its check":  {phase: v1alpha1.RecordConverging, want: resumeNothing},
		"a failed one stays failed":                       {phase: v1alpha1.RecordFailed, want: resumeNothing},
		"a removal that had begun is finished":            {phase: v1alpha1.RecordRemoving, want: resumeRemoval},
		"an invalid edit does not take back what is kept": {phase: v1alpha1.RecordReady, isDeclared: true, isKept: true, want: resumeNothing},
	} {
		t.Run(name, func(t *testing.T) {
			record := &v1alpha1.Record{Status: v1alpha1.RecordStatus{Phase: test.phase}}
			if test.isKept {
				record.Spec.KeptUntil = &metav1.Time{}
			}
			require.Equal(t, test.want, resumptionOf(record, test.isDeclared))
		})
	}
}
