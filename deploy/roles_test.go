package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestUserRolesGetRunsAndPoliciesOnlyWhenAskedTo(t *testing.T) {
	t.Parallel()
	s := sandboxtest.New(t, sandbox.Options{}).Space(t)
	for _, role := range []string{"view", "edit", "admin"} {
		s.Put(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s}]`, role)
		// This shows that the binding and Kubernetes's own aggregation are in force.
		s.AwaitRight(role, authorizationv1.ResourceAttributes{Namespace: s.Name, Verb: "list", Resource: "pods"}, true)
	}
	await := func(role, verb string, allowed bool) {
		t.Helper()
		s.AwaitRight(role, authorizationv1.ResourceAttributes{Namespace: s.Name, Verb: verb, Group: "platformd.dev", Resource: "runs"}, allowed)
		s.AwaitRight(role, authorizationv1.ResourceAttributes{Namespace: s.Name, Verb: verb, Group: "wavek8s.com", Resource: "wavepvcautoexpansions"}, allowed)
	}
	await("admin", "list", false)
	await("admin", "create", false)

	roles, err := helmTemplate(t, "--show-only=templates/rbac-users.yaml", "--set=pipeline.aggregateRoles=true,autoexpand.aggregateRoles=true")
	require.NoError(t, err, "%s", roles)
	s.MustApply(t, "", string(roles))
	await("view", "list", true)
	await("edit", "create", true)
	await("admin", "create", true)
	await("view", "create", false)
	s.AwaitRight("admin", authorizationv1.ResourceAttributes{Namespace: s.Name, Verb: "patch", Group: "platformd.dev", Resource: "runs", Subresource: "status"}, false)
}
