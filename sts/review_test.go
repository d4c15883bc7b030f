package sts

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/cache"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAPanicInAReviewGrantsNothing(t *testing.T) {
	// With no client, both reviews panic.
	grants, refused := authorize(t.Context(), nil, authenticationv1.UserInfo{}, cache.ObjectName{})
	require.Zero(t, grants)
	require.Equal(t, http.StatusServiceUnavailable, refused.status)
	require.ErrorContains(t, refused.cause, "panic")
}
