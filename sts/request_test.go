package sts

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

const goodForm = "Action=AssumeRoleWithWebIdentity&WebIdentityToken=s3cret&RoleArn=arn:deckhouse:system-s3:::systembucket/team/logs"

func TestRequests(t *testing.T) {
	for _, test := range []struct{ path, query, want string }{
		{"/", "", "team/logs 30m0s"},
		{"/team/logs/", "DurationSeconds=1", "team/logs 1s"},
		{"/", "DurationSeconds=99999999999999999999", "team/logs 30m0s"},
		{"/", "DurationSeconds=0", "DurationSeconds must be"},
		{"/team/other", "", "different buckets"},
		{"/", "WebIdentityToken=s3cret", "more than once"},
		{"/", "PolicyArns.member.1.arn=x", "session policies"},
		{"/", "RoleSessionName=a%0Ab", "RoleSessionName"},
		{"/", "%zz", "not URL-encoded"},
	} {
		req, refused := parseRequest(test.path, test.query, goodForm)
		got := fmt.Sprint(req.bucket, " ", req.lifetime)
		if refused != nil {
			got = refused.message
		}
		require.Contains(t, got, test.want)
		require.NotContains(t, got, "s3cret")
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("/", "", goodForm)
	f.Add("/team/logs", "Action=AssumeRoleWithWebIdentity&DurationSeconds=5", "WebIdentityToken=e30.eyJhdWQiOlsic3lzdGVtLXMzLXN0cyJdfQ.x")
	f.Fuzz(func(t *testing.T, path, query, form string) {
		req, refused := parseRequest(path, query, form)
		if refused != nil {
			return
		}
		if req.giveBack != nil {
			require.True(t, req.giveBack.ID != "" && req.giveBack.Secret != "" && req.token == "")
			return
		}
		params, _ := url.ParseQuery(query + "&" + form)
		require.Empty(t, params.Get("Policy"))
		require.Contains(t, path+" "+params.Get("RoleArn"), req.bucket.String())
		require.Empty(t, append(validation.IsDNS1123Label(req.bucket.Namespace), validation.IsDNS1123Subdomain(req.bucket.Name)...))
		require.True(t, req.lifetime >= time.Second && req.lifetime <= maxLifetime && req.token != "")
		_ = precheckToken(req.token, time.Now())
	})
}

func TestRequestsToGiveAKeyBack(t *testing.T) {
	for name, test := range map[string]struct{ query, form, want string }{
		"the secret may not be in the URL": {"SecretAccessKey=s3cret", "AccessKeyId=id", "in the body of a POST"},
		"the secret is needed":             {"", "AccessKeyId=id", "needs the AccessKeyId and the SecretAccessKey"},
		"the id is needed":                 {"", "SecretAccessKey=s3cret", "needs the AccessKeyId and the SecretAccessKey"},
	} {
		_, refused := parseRequest("/", test.query, "Action=RevokeKey&"+test.form)
		require.Contains(t, refused.message, test.want, name)
		require.NotContains(t, refused.message, "s3cret", name)
	}
}
