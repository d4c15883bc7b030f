package usage

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// numberedTokens issues the tokens 1, 2, 3 and so on.
type numberedTokens struct {
	corev1client.ServiceAccountInterface
	issued int
}

func (n *numberedTokens) CreateToken(context.Context, string, *authenticationv1.TokenRequest, metav1.CreateOptions) (*authenticationv1.TokenRequest, error) {
	n.issued++
	return &authenticationv1.TokenRequest{Status: authenticationv1.TokenRequestStatus{Token: strconv.Itoa(n.issued)}}, nil
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestATokenIsRenewedBeforeItExpiresAndAfterARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := AsStatsAccount(&rest.Config{BearerToken: "own", TLSClientConfig: rest.TLSClientConfig{KeyData: []byte("own")}}, &numberedTokens{})
		require.Empty(t, config.KeyData)
		var shown string
		var status int
		config.Transport = roundTripFunc(func(request *http.Request) (*http.Response, error) {
			shown = request.Header.Get("Authorization")
			reply := replyAt(time.Now())
			reply.StatusCode = status
			return reply, nil
		})
		kubelets, err := NewKubelets(config, Options{})
		require.NoError(t, err)

		for _, step := range []struct {
			name   string
			after  time.Duration
			status int
			want   string
		}{
			{"the first read asks for a token", 0, http.StatusOK, "Bearer 1"},
			{"a later one uses it again", 29 * time.Minute, http.StatusOK, "Bearer 1"},
			{"halfway through its life it is renewed", time.Minute, http.StatusUnauthorized, "Bearer 2"},
			{"one that a kubelet did not accept is replaced", 0, http.StatusForbidden, "Bearer 3"},
			{"one that only lacks a right is kept", 0, http.StatusOK, "Bearer 3"},
		} {
			time.Sleep(step.after)
			status = step.status
			_, err := kubelets.Read(t.Context(), oneNode{}.List()[0])
			require.Equal(t, step.status == http.StatusOK, err == nil, step.name)
			require.Equal(t, step.want, shown, step.name)
		}
	})
}
