package sts

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/loop"
)

func wrongAudience() *refusal {
	return badToken("the token is not for the audience %s; mount a projected ServiceAccount token with that audience", v1alpha1.Audience)
}

// precheckToken reads a token's claims without verifying them. It can only refuse: that spares the API server a hopeless review,
// and gives a more exact reason than a review does.
func precheckToken(token string, now time.Time) *refusal {
	var claims struct {
		Audience json.RawMessage `json:"aud"`
		Expiry   *float64        `json:"exp"`
	}
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return badToken("the token is not a JWT; send a ServiceAccount token for the audience %s", v1alpha1.Audience)
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return badToken("the token's claims cannot be read")
	}
	audiences := make([]string, 1)
	if json.Unmarshal(claims.Audience, &audiences[0]) != nil && json.Unmarshal(claims.Audience, &audiences) != nil {
		return wrongAudience()
	}
	if !slices.Contains(audiences, v1alpha1.Audience) {
		return wrongAudience()
	}
	if claims.Expiry != nil && *claims.Expiry <= float64(now.Unix()) {
		return refuse(http.StatusBadRequest, "ExpiredTokenException", "the token has expired; read the token file again before each request")
	}
	return nil
}

func authenticate(ctx context.Context, kube kubernetes.Interface, token string) (authenticationv1.UserInfo, *refusal) {
	review, err := kube.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{v1alpha1.Audience}},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return authenticationv1.UserInfo{}, unavailable(err, "the token could not be checked")
	case !review.Status.Authenticated:
		return authenticationv1.UserInfo{}, badToken("Kubernetes does not accept the token; it may be from another cluster, or its ServiceAccount or pod may be gone")
	case !slices.Contains(review.Status.Audiences, v1alpha1.Audience):
		// An authenticator that knows nothing of audiences accepts tokens meant for others.
		return authenticationv1.UserInfo{}, wrongAudience()
	}
	return review.Status.User, nil
}

// authorize does not look at the bucket, so its refusal is the same whether or not that exists.
func authorize(ctx context.Context, kube kubernetes.Interface, user authenticationv1.UserInfo, bucket cache.ObjectName) (accesskey.Grants, *refusal) {
	var read, write bool
	group, ctx := errgroup.WithContext(ctx)
	ask := func(subresource string, allowed *bool) {
		group.Go(func() error {
			return loop.CatchPanic(func() (err error) {
				*allowed, err = mayGet(ctx, kube, user, bucket, subresource)
				return err
			})
		})
	}
	ask(v1alpha1.SubresourceRead, &read)
	ask(v1alpha1.SubresourceWrite, &write)
	if err := group.Wait(); err != nil {
		return 0, unavailable(err, "the caller's rights could not be checked")
	}
	var grants accesskey.Grants
	if read {
		grants |= accesskey.Read
	}
	if write {
		grants |= accesskey.Write
	}
	if grants == 0 {
		return 0, denied("%s may get neither systembuckets/read nor systembuckets/write of %s; `platformd bucket grant` prints the Role and the RoleBinding", user.Username, bucket)
	}
	return grants, nil
}

func mayGet(ctx context.Context, kube kubernetes.Interface, user authenticationv1.UserInfo, bucket cache.ObjectName, subresource string) (bool, error) {
	s, err := reviewAccess(ctx, kube, user, bucket, subresource)
	if err != nil {
		return false, err
	}
	// RBAC reports a binding to a missing role as an evaluation error, which is a plain no. From any other authorizer
	// it means that the question went unanswered.
	if !s.Allowed && !s.Denied && s.EvaluationError != "" && !strings.Contains(s.EvaluationError, "not found") {
		return false, errors.New(s.EvaluationError)
	}
	return s.Allowed, nil
}

// missingRole is RBAC's text for a binding whose role does not exist.
var missingRole = regexp.MustCompile(`(cluster)?role\.rbac\.authorization\.k8s\.io "[^"]*" not found`)

// isClearRefusal is stricter than mayGet, because a wrong no here breaks a running program. A webhook that is down and
// has the failure policy Deny gives a denial with an error, and that is no answer.
func isClearRefusal(s authorizationv1.SubjectAccessReviewStatus) (bool, error) {
	if s.Allowed {
		return false, nil
	}
	// Several errors come as a list: [first, second].
	if strings.Trim(missingRole.ReplaceAllString(s.EvaluationError, ""), "[], ") != "" {
		return false, errors.New(s.EvaluationError)
	}
	return true, nil
}

func reviewAccess(ctx context.Context, kube kubernetes.Interface, user authenticationv1.UserInfo, bucket cache.ObjectName, subresource string) (authorizationv1.SubjectAccessReviewStatus, error) {
	extra := make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb:        "get",
				Group:       v1alpha1.SystemBuckets.Group,
				Version:     v1alpha1.SystemBuckets.Version,
				Resource:    v1alpha1.SystemBuckets.Resource,
				Subresource: subresource,
				Namespace:   bucket.Namespace,
				Name:        bucket.Name,
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return authorizationv1.SubjectAccessReviewStatus{}, err
	}
	return review.Status, nil
}
