package ledger

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/utils/clock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAPanicInAWriteFailsOnlyItsCallers(t *testing.T) {
	writer := NewWriter(nil, 1, clock.RealClock{}) // With no client, every write panics.
	for range 2 {
		require.ErrorContains(t, writer.Reserve(t.Context(), Bucket{ID: "a"}, Entry{}), "panic")
	}
}
