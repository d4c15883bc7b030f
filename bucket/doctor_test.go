package bucket_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// findings returns the lines of doctor's report for one check. The tests share a cluster, so others may fail meanwhile.
func findings(t *testing.T, s *sandboxtest.Space, check string) string {
	t.Helper()
	report, _, _ := s.Platformd(t, "doctor")
	lines := regexp.MustCompile(`(?m)^\w+ +`+check+` .*$`).FindAllString(report, -1)
	require.NotEmpty(t, lines, report)
	return strings.Join(lines, "\n")
}

func TestDoctorNamesABucketWhoseLifecycleRuleHasNoFilter(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	const inAYear = "<Expiration><Days>365</Days></Expiration>"
	s.Await(buckets, "logs", "{.status.unfilteredLifecycleRules}", "0$")

	require.Equal(t, "200 ", send(t, b, http.MethodPut, "?lifecycle", lifecycleOf(inAYear), nil))
	s.Await(buckets, "logs", "{.status.unfilteredLifecycleRules}", "1$")
	require.Regexp(t, `(?m)^warning .*expires every object: .*`+s.Name+`/logs \(s3://`+*b.Bucket, findings(t, s, "lifecycle"))

	require.Equal(t, "200 ", send(t, b, http.MethodPut, "?lifecycle", lifecycleOf("<Prefix>old/</Prefix>"+inAYear), nil))
	s.Await(buckets, "logs", "{.status.unfilteredLifecycleRules}", "0$")
	require.NotContains(t, findings(t, s, "lifecycle"), s.Name+"/logs")
}

func TestDoctorNamesWhoGetsKeysFromAWildcard(t *testing.T) {
	s := newSpace(t)
	s.Bucket("logs", "64Mi")
	s.Account("auditor", `{apiGroups: ["*"], resources: ["*"], verbs: [get]}`)
	s.Open("logs", "auditor").MustWrite("by-a-reader", hello)

	report := findings(t, s, "grants")
	require.Regexp(t, "^warning .*ServiceAccount "+s.Name+"/auditor ", report)
	require.NotContains(t, report, s.Name+"/logs", "a grant by name is no finding")
	require.NotContains(t, report, "kube-system")
}
