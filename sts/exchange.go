package sts

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/ledger"
)

// exchangeTimeout bounds a request from its arrival to its reply, waiting included.
const exchangeTimeout = 15 * time.Second

// exchange is the HTTP handler that turns a token into a key, and takes a key back.
type exchange struct {
	kube    kubernetes.Interface
	buckets *buckets
	ledger  *ledger.Writer
	root    func() accesskey.Root
	limiter *limiter
	clock   clock.PassiveClock
	log     *slog.Logger
	metrics *requestMetrics

	limits      keyLimits
	pods        *podSurveyor
	revocations *revocationLog
	// accounts is nil with --auto-revoke=false.
	accounts *accounts
}

// attempt is what is known of a request so far. The log shows it, however far the request got.
type attempt struct {
	request
	source  string
	subject string
	holder  *ledger.Holder
	grants  accesskey.Grants
}

func (e *exchange) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start, requestID := e.clock.Now(), rand.Text()
	ctx, cancel := context.WithTimeout(r.Context(), exchangeTimeout)
	defer cancel()

	var a attempt
	var key keyResult
	var refused *refusal
	a.source, _, _ = net.SplitHostPort(r.RemoteAddr)
	a.request, refused = readRequest(r)
	if a.giveBack != nil {
		e.serveGiveBack(ctx, w, requestID, a)
		return
	}
	if refused == nil {
		key, refused = e.issue(ctx, &a)
	}

	log := e.log.With("request", requestID, "source", a.source, "subject", a.subject, "bucket", a.bucket.String())
	if refused != nil {
		e.metrics.observe(refused.code, e.clock.Since(start))
		if refused.cause != nil {
			log.Warn("Refused a key", "code", refused.code, "reason", refused.message, "error", refused.cause)
		} else {
			log.Info("Refused a key", "code", refused.code, "reason", refused.message)
		}
		writeRefusal(w, requestID, refused)
		return
	}
	e.metrics.observe(resultIssued, e.clock.Since(start))
	log.Info("Issued a key", "keyID", key.AccessKeyID, "grants", a.grants.String(), "expires", key.Expiration)
	writeXML(w, http.StatusOK, requestID, keyResponse{Result: key, RequestID: requestID})
}

func (e *exchange) issue(ctx context.Context, a *attempt) (keyResult, *refusal) {
	if refused := e.review(ctx, a); refused != nil {
		return keyResult{}, refused
	}
	bucketID, refused := e.buckets.usable(ctx, a.bucket)
	if refused != nil {
		return keyResult{}, refused
	}

	root, expires := e.root(), expiry(e.clock.Now(), a.lifetime)
	pair := root.Mint(accesskey.Claims{Bucket: bucketID, Grants: a.grants, Expiry: expires})
	refused = e.admit(ctx,
		ledger.Bucket{ID: bucketID.String(), Namespace: a.bucket.Namespace, Name: a.bucket.Name},
		ledger.Entry{KeyID: pair.ID, Subject: a.subject, Grants: a.grants.String(), Expires: expires, Issuer: root.Fingerprint(), Holder: a.holder})
	if refused != nil {
		return keyResult{}, refused
	}
	return keyResult{
		AccessKeyID:     pair.ID,
		SecretAccessKey: pair.Secret,
		SessionToken:    sessionToken,
		Expiration:      expires,
		RoleARN:         v1alpha1.RoleARNPrefix + a.bucket.String(),
		RoleID:          fmt.Sprintf("%s:%s", pair.ID, a.session),
		Subject:         a.subject,
		Audience:        v1alpha1.Audience,
	}, nil
}

// review asks Kubernetes who the caller is and what it may do, and fills both into the attempt.
func (e *exchange) review(ctx context.Context, a *attempt) (refused *refusal) {
	if refused := precheckToken(a.token, e.clock.Now()); refused != nil {
		return refused
	}
	release, err := e.limiter.acquire(ctx, a.source, a.token)
	if err != nil {
		return unavailable(err, "too many requests are waiting")
	}
	result := undecided
	defer func() { release(result) }()

	user, refused := authenticate(ctx, e.kube, a.token)
	if refused == nil {
		a.subject = user.Username
		a.holder = ledger.NewHolder(user)
		refused = e.checkAccount(ctx, user)
	}
	if refused == nil {
		a.grants, refused = authorize(ctx, e.kube, user, a.bucket)
	}
	switch {
	case refused == nil:
		result = granted
	case refused.status != http.StatusServiceUnavailable:
		result = rejected
	}
	return refused
}

// checkAccount refuses the token of a deleted account, which the API server trusts for ten more seconds. Its holder could
// otherwise replace the keys that the deletion has just revoked.
func (e *exchange) checkAccount(ctx context.Context, user authenticationv1.UserInfo) *refusal {
	if e.accounts == nil {
		return nil
	}
	deleted, err := e.accounts.isDeleted(ctx, user.Username, user.UID)
	switch {
	case err != nil:
		return unavailable(err, "the ServiceAccount could not be read")
	case deleted:
		return badToken("Kubernetes does not accept the token any more: its ServiceAccount was deleted")
	}
	return nil
}
