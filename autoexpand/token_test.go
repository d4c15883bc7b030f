package autoexpand_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/shared/daemon"
)

const statsAccount = "platformd-kubelet-stats"

// recordTokens has the site's kubelet note the tokens that it is shown. The result returns those since its last call.
func (s site) recordTokens() (take func() []string) {
	var mu sync.Mutex
	tokens := sets.New[string]()
	s.kubelet.Misbehave(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		tokens.Insert(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		_ = json.NewEncoder(w).Encode(s.kubelet.Summary())
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		defer tokens.Clear()
		return sets.List(tokens)
	}
}

// requireOnlyStatsRights asks the API server whose the token is, and what it may do.
func (s site) requireOnlyStatsRights(token string) {
	s.t.Helper()
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = token
	client, err := kubernetes.NewForConfig(config)
	require.NoError(s.t, err)

	who, err := client.AuthenticationV1().SelfSubjectReviews().Create(s.t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	require.Equal(s.t, "system:serviceaccount:"+daemon.DefaultNamespace+":"+statsAccount, who.Status.UserInfo.Username)

	review, err := client.AuthorizationV1().SelfSubjectRulesReviews().Create(s.t.Context(), &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: daemon.DefaultNamespace},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	var rights []string
	for _, rule := range review.Status.ResourceRules {
		// Everyone may ask about themselves.
		if resources := strings.Join(rule.Resources, ","); !strings.HasPrefix(resources, "selfsubject") {
			rights = append(rights, strings.Join(rule.Verbs, ",")+" "+resources)
		}
	}
	require.Equal(s.t, []string{"get nodes/stats"}, rights)
}

func kubeletsGetAWeakToken(s site) {
	takeTokens := s.recordTokens()
	// Its verdict does not matter here: with no daemon, doctor is the only one who reads the kubelet.
	_, _, _ = s.Platformd(s.t, "doctor")
	ofDoctor := takeTokens()
	require.Len(s.t, ofDoctor, 1)

	s.Daemon(s.t, daemonArgs...)
	s.kubelet.AwaitReads(s.t, 3)
	ofDaemon := takeTokens()
	require.Len(s.t, ofDaemon, 1, "one token serves many reads")

	s.requireOnlyStatsRights(ofDaemon[0])
	s.requireOnlyStatsRights(ofDoctor[0])
}

func aMissingStatsAccountShows(s site) {
	takeTokens := s.recordTokens()
	s.In(s.t, daemon.DefaultNamespace).Delete(corev1.SchemeGroupVersion.WithResource("serviceaccounts"), statsAccount)
	restore := sync.OnceFunc(func() {
		s.In(s.t, daemon.DefaultNamespace).Put("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}", statsAccount)
	})
	defer restore()

	s.Daemon(s.t, daemonArgs...)
	s.volume("data", "10Gi", "10Gi", byHalf)
	s.report("data", 9*gi, 10*gi)
	s.awaitProblem("data", "UsageUnavailable", "ReadFailed: .*"+statsAccount+".*deploy/install.yaml")
	report, _, err := s.Platformd(s.t, "doctor")
	require.Error(s.t, err)
	require.Regexp(s.t, "fault +kubelets .*"+statsAccount, report)
	require.Empty(s.t, takeTokens())

	restore()
	s.Await(claims, "data", request, "15Gi")
}
