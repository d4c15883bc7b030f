package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func rule(group, resource, verb string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}}
}

func TestWhichRulesGiveKeysByAWildcard(t *testing.T) {
	for name, test := range map[string]struct {
		rule rbacv1.PolicyRule
		want bool
	}{
		"reading everything does":                  {rule("*", "*", "get"), true},
		"so does all of the buckets' group":        {rule("storage.deckhouse.io", "*", "*"), true},
		"and one subresource of anything":          {rule("*", "*/write", "get"), true},
		"listing everything does not":              {rule("*", "*", "list"), false},
		"nor does all of another group":            {rule("apps", "*", "*"), false},
		"nor does owning the resource":             {rule("*", "systembuckets", "*"), false},
		"a grant that is spelt out is no wildcard": {rule("*", "systembuckets/read", "get"), false},
	} {
		require.Equal(t, test.want, grantsByWildcard(test.rule), name)
	}
}

func TestABindingCountsOnlyWhereBucketsLiveAndForItsOwnRole(t *testing.T) {
	everything := []rbacv1.PolicyRule{rule("*", "*", "get")}
	bind := func(namespace, kind, role, user string) rbacv1.RoleBinding {
		return rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
			RoleRef:    rbacv1.RoleRef{Kind: kind, Name: role},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: user}},
		}
	}
	access := accessRules{
		clusterRoles: []rbacv1.ClusterRole{{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, Rules: everything}},
		roles:        []rbacv1.Role{{ObjectMeta: metav1.ObjectMeta{Namespace: "logs", Name: "local"}, Rules: everything}},
		bindings: []rbacv1.RoleBinding{
			bind("logs", "ClusterRole", "reader", "auditor"),
			bind("logs", "Role", "local", "operator"),
			bind("logs", "Role", "reader", "of-a-narrow-role-with-that-name"),
			bind("shop", "ClusterRole", "reader", "where-no-bucket-lives"),
		},
	}
	require.Equal(t, []string{"User auditor (ClusterRole reader, in logs)", "User operator (Role local, in logs)"}, wildcardHolders(access, sets.New("logs")))
}
