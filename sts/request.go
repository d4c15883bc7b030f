package sts

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	action = "AssumeRoleWithWebIdentity"
	// maxLifetime is also the default. botocore renews a key with under 15 minutes left, so a much shorter one would
	// make it ask on every call.
	maxLifetime = 30 * time.Minute
	// maxRequestBytes bounds the body, and apart from it the headers with the URL. AWS allows a token 20,000 bytes.
	maxRequestBytes = 32 << 10
	maxSessionName  = 64
)

// request is a well-formed call. Nothing in it has been verified.
type request struct {
	// giveBack is set for RevokeKey, and the rest for AssumeRoleWithWebIdentity.
	giveBack *accesskey.Pair

	bucket   cache.ObjectName
	token    string
	session  string
	lifetime time.Duration
}

func readRequest(r *http.Request) (request, *refusal) {
	var body []byte
	switch r.Method {
	case http.MethodGet:
	case http.MethodPost:
		var err error
		if body, err = io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1)); err != nil {
			return request{}, invalid("the request body did not arrive in time")
		}
		if len(body) > maxRequestBytes {
			return request{}, refuse(http.StatusRequestEntityTooLarge, "RequestEntityTooLarge", "the request is over %d bytes", maxRequestBytes)
		}
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); len(body) > 0 && kind != "application/x-www-form-urlencoded" {
			return request{}, invalid("the body must be a form, with Content-Type application/x-www-form-urlencoded")
		}
	default:
		return request{}, refuse(http.StatusMethodNotAllowed, "MethodNotAllowed", "use POST or GET")
	}
	return parseRequest(r.URL.Path, r.URL.RawQuery, string(body))
}

// parseRequest never quotes a value in a refusal: a misplaced token would end up in the log.
func parseRequest(path, query, form string) (request, *refusal) {
	params, err := url.ParseQuery(query + "&" + form)
	if err != nil {
		return request{}, refuse(http.StatusBadRequest, "MalformedQueryString", "the parameters are not URL-encoded")
	}
	for name, values := range params {
		if len(values) > 1 {
			return request{}, invalid("a parameter is given more than once")
		}
		// The Go SDK sends an empty list as a name with no value.
		if strings.HasPrefix(strings.ToLower(name), "policy") && values[0] != "" {
			return request{}, invalid("session policies are not supported; narrow the RoleBinding to read or write instead")
		}
	}
	switch params.Get("Action") {
	case action:
	case giveBackAction:
		return parseGiveBack(params, query)
	case "":
		return request{}, refuse(http.StatusBadRequest, "MissingAction", "set Action to %s", action)
	default:
		return request{}, refuse(http.StatusBadRequest, "InvalidAction", "the only actions here are %s and %s", action, giveBackAction)
	}

	// A token file often ends in a newline, and some SDKs send it along.
	req := request{token: strings.TrimSpace(params.Get("WebIdentityToken")), session: params.Get("RoleSessionName")}
	var refused *refusal
	if req.bucket, refused = parseBucket(path, params.Get("RoleArn")); refused != nil {
		return request{}, refused
	}
	if req.lifetime, refused = parseLifetime(params); refused != nil {
		return request{}, refused
	}
	if req.token == "" {
		return request{}, invalid("WebIdentityToken is missing; send a ServiceAccount token for the audience %s", v1alpha1.Audience)
	}
	if len(req.session) > maxSessionName || strings.ContainsFunc(req.session, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return request{}, invalid("RoleSessionName must be at most %d printable ASCII characters, without spaces", maxSessionName)
	}
	return req, nil
}

func parseBucket(path, roleARN string) (cache.ObjectName, *refusal) {
	path = strings.TrimSuffix(strings.TrimPrefix(path, "/"), "/")
	role, isOurs := strings.CutPrefix(roleARN, v1alpha1.RoleARNPrefix)
	switch {
	case path == "" && isOurs:
		path = role
	case path == "":
		return cache.ObjectName{}, invalid("name the bucket with RoleArn %s<namespace>/<name>, or with the path /<namespace>/<name>", v1alpha1.RoleARNPrefix)
	case isOurs && role != path:
		return cache.ObjectName{}, invalid("the path and RoleArn name different buckets")
	}
	// Beside a path, a role of another form is a placeholder: most SDKs will not send the request without one.
	namespace, name, _ := strings.Cut(path, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return cache.ObjectName{}, invalid("the bucket must be given as <namespace>/<name> of a SystemBucket")
	}
	return cache.NewObjectName(namespace, name), nil
}

func parseLifetime(params url.Values) (time.Duration, *refusal) {
	if !params.Has("DurationSeconds") {
		return maxLifetime, nil
	}
	seconds, err := strconv.ParseInt(params.Get("DurationSeconds"), 10, 64)
	if (err != nil && !errors.Is(err, strconv.ErrRange)) || seconds < 1 {
		return 0, invalid("DurationSeconds must be a whole number, at least 1")
	}
	return time.Duration(min(seconds, int64(maxLifetime/time.Second))) * time.Second, nil
}

// expiry is in whole seconds, as a key records it. It rounds up, so that a key of one second is of use, but never past
// the longest lifetime.
func expiry(now time.Time, lifetime time.Duration) time.Time {
	end := now.Add(lifetime)
	rounded := end.Truncate(time.Second)
	if rounded.Before(end) && lifetime < maxLifetime {
		rounded = rounded.Add(time.Second)
	}
	return rounded.UTC()
}
