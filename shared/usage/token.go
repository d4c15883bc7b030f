package usage

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// StatsAccount is the ServiceAccount, in the daemon's namespace, whose token kubelets are shown. It may only get
// nodes/stats. A kubelet can use any token that it is shown, and the daemon's own may impersonate every ServiceAccount.
const StatsAccount = "platformd-kubelet-stats"

// tokenLifetime is the longest that every API server grants: none may be configured to give less.
const tokenLifetime = time.Hour

// AsStatsAccount returns config without its credentials, and with tokens of [StatsAccount] that accounts issues.
func AsStatsAccount(config *rest.Config, accounts corev1client.ServiceAccountInterface) *rest.Config {
	config = rest.AnonymousClientConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &tokenTransport{next: next, accounts: accounts, renewing: semaphore.NewWeighted(1)}
	})
	return config
}

// tokenTransport shares one token among all reads. client-go's caching token source ignores a request's context, so
// with it every read would outlast its time limit while the API server hangs.
type tokenTransport struct {
	next     http.RoundTripper
	accounts corev1client.ServiceAccountInterface
	renewing *semaphore.Weighted
	current  atomic.Pointer[token]
}

type token struct {
	value   string
	renewAt time.Time
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.token(request.Context())
	if err != nil {
		return nil, tokenError(err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.value)
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		// The account may have been made again, which voids its tokens.
		t.current.CompareAndSwap(token, nil)
	}
	return response, err
}

func (t *tokenTransport) token(ctx context.Context) (*token, error) {
	if err := t.renewing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.renewing.Release(1)
	if current := t.current.Load(); current != nil && time.Now().Before(current.renewAt) {
		return current, nil
	}
	renewAt := time.Now().Add(tokenLifetime / 2)
	issued, err := t.accounts.CreateToken(ctx, StatsAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime / time.Second))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	renewed := &token{value: issued.Status.Token, renewAt: renewAt}
	t.current.Store(renewed)
	return renewed, nil
}

func tokenError(cause error) *Error {
	failure := &Error{
		Fault:   Unreachable,
		Summary: "the API server gives no token of the ServiceAccount " + StatsAccount + ", with which kubelets are read",
		Fix:     "check that the API server answers",
		Cause:   cause,
	}
	if apierrors.IsNotFound(cause) || apierrors.IsForbidden(cause) {
		failure.Fault = Forbidden
		failure.Fix = "run `helm upgrade` or apply deploy/install.yaml, which make that account and let platformd create its tokens"
	}
	return failure
}
