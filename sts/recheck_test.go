package sts

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/ledger"
)

func TestWhichKeysAreRevokedUnasked(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		grants    accesskey.Grants
		standing  standing
		deniedFor time.Duration
		want      cause
		// wantSince is zero if the key is not under suspicion afterwards.
		wantSince time.Time
	}{
		"a deleted account loses its key at once": {grants: accesskey.Read, standing: standing{accountDeleted: true}, want: accountDeleted},
		"a first denial only starts the grace":    {grants: accesskey.Read, standing: standing{lacks: accesskey.Read}, wantSince: now},
		"a denial within the grace keeps its start": {
			grants: accesskey.Read, standing: standing{lacks: accesskey.Read}, deniedFor: time.Second, wantSince: now.Add(-time.Second),
		},
		"a denial that lasts ends the key": {grants: accesskey.Read, standing: standing{lacks: accesskey.Read}, deniedFor: denialGrace, want: grantRemoved},
		"losing one of two grants ends the key": {
			grants: accesskey.ReadWrite, standing: standing{lacks: accesskey.Write}, deniedFor: denialGrace, want: grantRemoved,
		},
		"a grant that the key never had does not matter":             {grants: accesskey.Read, standing: standing{lacks: accesskey.Write}, deniedFor: time.Hour},
		"a grant that is back, or no answer, starts the grace again": {grants: accesskey.Read, deniedFor: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			id := accesskey.NewRoot().Mint(accesskey.Claims{Grants: test.grants}).ID
			deniedSince := map[string]time.Time{}
			if test.deniedFor > 0 {
				deniedSince[id] = now.Add(-test.deniedFor)
			}
			j := judge([]ledger.Entry{{KeyID: id}}, map[string]standing{id: test.standing}, deniedSince, now)
			require.Equal(t, test.want, j.revoke[id])
			require.Equal(t, test.wantSince, j.deniedSince[id])
		})
	}
}

func TestWhichAnswersOfTheAuthorizerAreARefusal(t *testing.T) {
	type status = authorizationv1.SubjectAccessReviewStatus
	const noRole, noClusterRole = `role.rbac.authorization.k8s.io "a" not found`, `clusterrole.rbac.authorization.k8s.io "b" not found`
	for name, test := range map[string]struct {
		status            status
		refused, noAnswer bool
	}{
		"a yes counts, even if another authorizer is down":   {status: status{Allowed: true, EvaluationError: "timeout"}},
		"no opinion from anyone is a refusal":                {refused: true},
		"a denial is a refusal":                              {status: status{Denied: true}, refused: true},
		"bindings to missing roles are a refusal":            {status: status{EvaluationError: "[" + noRole + ", " + noClusterRole + "]"}, refused: true},
		"a webhook that is down is no answer":                {status: status{EvaluationError: "connection refused"}, noAnswer: true},
		"a webhook that is down and so denies is no answer":  {status: status{Denied: true, EvaluationError: "timeout"}, noAnswer: true},
		"a webhook whose Service is missing is no answer":    {status: status{EvaluationError: `service "authz" not found`}, noAnswer: true},
		"a missing role does not hide a webhook that's down": {status: status{EvaluationError: "[" + noRole + ", timeout]"}, noAnswer: true},
	} {
		t.Run(name, func(t *testing.T) {
			refused, err := isClearRefusal(test.status)
			require.Equal(t, test.refused, refused)
			require.Equal(t, test.noAnswer, err != nil)
		})
	}
}

func TestWhichRolesAreWorthACheck(t *testing.T) {
	const group = "storage.deckhouse.io"
	for name, test := range map[string]struct {
		verb, group, resource string
		want                  bool
	}{
		"one that grants read":                    {"get", group, "systembuckets/read", true},
		"one that grants write on every resource": {"get", group, "*/write", true},
		"an administrator's":                      {"*", "*", "*", true},
		"not one on the SystemBuckets themselves": {"get", group, "systembuckets", false},
		"not one with another verb":               {"list", group, "*", false},
		"not one on another group":                {"*", "apps", "*", false},
	} {
		rule := rbacv1.PolicyRule{Verbs: []string{test.verb}, APIGroups: []string{test.group}, Resources: []string{test.resource}}
		require.Equal(t, test.want, mayGrantKeys([]rbacv1.PolicyRule{rule}), name)
	}
}

func TestWhoseKeysAChangedBindingConcerns(t *testing.T) {
	type subjects = []rbacv1.Subject
	local := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: "a"}
	foreign := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: "other", Name: "b"}
	user, group := rbacv1.Subject{Kind: rbacv1.UserKind, Name: "c"}, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "d"}
	for name, test := range map[string]struct {
		before, kept subjects
		want         []string
	}{
		"nobody's, if it only gains subjects":     {before: subjects{local}, kept: subjects{group, local}},
		"those of the subjects that it loses":     {before: subjects{foreign, user, group}, kept: subjects{group}, want: []string{"system:serviceaccount:other:b", "c"}},
		"an account with no namespace is its own": {before: subjects{local}, want: []string{"system:serviceaccount:team:a"}},
		"all in its scope, if it loses a group":   {before: subjects{local, group}, want: []string{"team"}},
	} {
		require.Equal(t, test.want, concernsOfUnbinding(test.before, test.kept, "team"), name)
	}
}
