package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/shared/kube"
)

// Option changes how Run runs.
type Option func(*settings)

type settings struct {
	config                                      *rest.Config
	namespace, account                          string
	log                                         *slog.Logger
	abandonAfter, leaseDuration, removalTimeout time.Duration
}

// WithConfig names the cluster that holds the Run. The default is kubectl's: KUBECONFIG, ~/.kube/config, or the pod's
// own credentials.
func WithConfig(config *rest.Config) Option { return func(s *settings) { s.config = config } }

// WithNamespace names the namespace of the Run. The default is that of the kubeconfig's context, or of the pod.
func WithNamespace(namespace string) Option { return func(s *settings) { s.namespace = namespace } }

// WithServiceAccount names the account, in the Run's namespace, as which platformd heals what was kept and cleans up
// after a program that has died. The program must be that account, which is the default, or be allowed to impersonate it.
func WithServiceAccount(name string) Option { return func(s *settings) { s.account = name } }

// WithLogger replaces slog's default logger.
func WithLogger(log *slog.Logger) Option { return func(s *settings) { s.log = log } }

// WithAbandonAfter sets how long platformd waits for a program that has died to come back. The default is 15 minutes.
func WithAbandonAfter(d time.Duration) Option { return func(s *settings) { s.abandonAfter = d } }

// WithLeaseDuration sets, in whole seconds, how long a program that resumes waits for a silent predecessor. The default
// is 15 seconds.
func WithLeaseDuration(d time.Duration) Option { return func(s *settings) { s.leaseDuration = d } }

// WithRemovalTimeout sets how long to wait for an object to go before it is reported as an orphan. The default is ten
// minutes.
func WithRemovalTimeout(d time.Duration) Option { return func(s *settings) { s.removalTimeout = d } }

func resolve(ctx context.Context, options []Option) (settings, error) {
	s := settings{log: slog.Default(), abandonAfter: engine.DefaultAbandonAfter, leaseDuration: engine.DefaultLeaseDuration, removalTimeout: engine.DefaultPatience}
	for _, option := range options {
		option(&s)
	}
	switch {
	case s.leaseDuration < time.Second || s.leaseDuration%time.Second != 0:
		return s, fmt.Errorf("WithLeaseDuration is %s; give whole seconds, at least one", s.leaseDuration)
	case s.abandonAfter <= 0 || s.removalTimeout <= 0:
		return s, errors.New("WithAbandonAfter and WithRemovalTimeout take a positive duration")
	}
	if s.config == nil {
		var err error
		loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
		if s.config, err = loader.ClientConfig(); err != nil {
			return s, fmt.Errorf("there is no cluster to hold the Run; set KUBECONFIG, or pass pipeline.WithConfig: %w", err)
		}
		if s.namespace == "" {
			if s.namespace, _, err = loader.Namespace(); err != nil {
				return s, err
			}
		}
	}
	s.namespace = cmp.Or(s.namespace, metav1.NamespaceDefault)
	s.config = rest.CopyConfig(s.config)
	s.config.QPS = -1 // The engine bounds its own load.
	if s.account != "" {
		return s, nil
	}
	var err error
	s.account, err = ownAccount(ctx, s.config, s.namespace)
	return s, err
}

func ownAccount(ctx context.Context, config *rest.Config, namespace string) (string, error) {
	reviews := authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")
	client, err := kube.NewClient[*authenticationv1.SelfSubjectReview](config, reviews)
	if err != nil {
		return "", err
	}
	self, err := client.In("").Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", kube.Explain(err, reviews.GroupResource())
	}
	user := self.Status.UserInfo.Username
	account, ok := strings.CutPrefix(user, "system:serviceaccount:"+namespace+":")
	if !ok {
		return "", fmt.Errorf("the program runs as %s, which is no ServiceAccount of the namespace %s; name one with pipeline.WithServiceAccount", user, namespace)
	}
	return account, nil
}
