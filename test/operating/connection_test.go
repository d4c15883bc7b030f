package operating

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestKubectlsFlagsChooseWhoACommandActsAs(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Shared(t).Space(t)
	s.Account("reader", `{apiGroups: [platformd.dev], resources: [runs, records], verbs: [get, list, watch]}`)
	s.Account("outsider", `{apiGroups: [""], resources: [configmaps], verbs: [get]}`)
	s.Put("{apiVersion: platformd.dev/v1alpha1, kind: Run, metadata: {name: shop}, spec: {serviceAccountName: reader}}")
	user := func(account string) string { return "system:serviceaccount:" + s.Name + ":" + account }

	require.Contains(t, s.Run("pipeline", "tree", "shop", "--as", user("reader")), "shop")
	require.Contains(t, s.Refused("pipeline", "tree", "shop", "--as", user("outsider")), `User "`+user("outsider")+`" cannot`)
	require.Contains(t, s.Run("pipeline", "tree", "shop", "--as", user("outsider"), "--as-group", "system:masters"), "shop")
	require.Contains(t, s.Refused("pipeline", "tree", "shop", "--user", "absent"), `"absent" does not exist`)

	asOutsider := "--token=" + s.As("outsider").BearerToken
	require.Contains(t, s.Run("status", "--as", user("outsider")), "You may not read leases")
	require.Contains(t, s.Refused("status", asOutsider, "--as", "someone"), `cannot impersonate resource "users"`)
}
