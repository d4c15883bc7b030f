package conformance

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestReferencesCarryValuesAndFollowChanges(t *testing.T) {
	s := newSpace(t)
	const spec = `
  params: {host: %q, port: 5432, labels: {tier: db}}
  resources:
  - name: my-db
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {labels: "${params.labels}"}, data: {host: "${params.host}", port: "${params.port}"}}
  - name: my-db
    id: account
    manifest: {apiVersion: v1, kind: ServiceAccount}
  - name: settings
    manifest:
      apiVersion: v1
      kind: ConfigMap
      data:
        url: "${resources.my-db.data.host}:${resources['my-db'].data.port}"
        script: "echo ${HOME} $${params.host}"`
	const tricky = "a: b\n# ${params.port}"
	s.putRun(spec, tricky)
	s.awaitRun("True")
	require.Equal(t, tricky+":5432|echo ${HOME} ${params.host}", s.Get(configMaps, "settings", "{.data.url}|{.data.script}"))
	require.Equal(t, "db", s.Get(configMaps, "my-db", "{.metadata.labels.tier}"))

	s.putRun(spec, "new")
	s.awaitRun("True")
	require.Equal(t, "new:5432", s.Get(configMaps, "settings", "{.data.url}"), "the Run is Ready only when the change has reached all readers")

	// Teardown needs only what is stored, so a reference to something that has gone cannot block it.
	s.Patch(configMaps, "settings", hold)
	s.Delete(runs, "shop")
	s.Await(configMaps, "settings", ending, ".")
	s.Delete(configMaps, "my-db")
	s.Patch(configMaps, "settings", letGo)
	s.AwaitGone(runs, "shop")
	s.requireTidy()
}

func TestAnEditAppliesWhatChangedAndPrunesWhatLeft(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "same", manifest: aMap}, item{name: "renamed", manifest: aMap}, item{name: "dropped", manifest: aMap},
		item{name: "edited", manifest: "{apiVersion: v1, kind: ConfigMap, data: {old: x}}"})
	s.awaitRun("True")
	same, renamed := s.Get(configMaps, "same", "{.metadata.resourceVersion}"), s.UID(configMaps, "renamed")

	inYAML(s, item{name: "same", manifest: aMap}, item{name: "renamed", manifest: aMap, yaml: "id: other"}, item{name: "edited", manifest: aMap})
	s.awaitRun("True")
	require.Equal(t, same, s.Get(configMaps, "same", "{.metadata.resourceVersion}"))
	require.Equal(t, renamed, s.UID(configMaps, "renamed"))
	require.JSONEq(t, `{"color":"blue"}`, s.Get(configMaps, "edited", "{.data}"))
	s.Absent(configMaps, "dropped")
	require.Len(t, s.List(records), 3)
}

func TestABadRunAppliesNothingAndABadEditRemovesNothing(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "fine", manifest: aMap}, item{name: "a", manifest: aMap, dependsOn: "b"}, item{name: "b", manifest: aMap, dependsOn: "a"})
	s.awaitRun("False/Invalid: these resources wait for each other: a -> b -> a")
	s.AwaitCondition(runs, "shop", "Stalled", "True")
	require.Empty(t, s.List(records))

	inYAML(s, item{name: "fine", manifest: aMap})
	s.awaitRun("True")
	inYAML(s, item{name: "other", manifest: aMap, yaml: `validate: "desired.data.color == 'red'"`})
	s.awaitRun("False/Invalid: resource other: validate does not hold")
	require.Empty(t, s.Get(configMaps, "fine", ending))
	s.deleteRun()
	s.Absent(configMaps, "fine")
}

func TestAnEditGivesAFailedResourceANewTry(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "settings", manifest: aMap, yaml: `timeout: 200ms, readyWhen: "live.status.never == 1"`})
	s.awaitRun("False/Timeout")
	s.AwaitGone(configMaps, "settings")
	inYAML(s, item{name: "settings", manifest: aMap, yaml: `readyWhen: "live.data.color == 'blue'"`})
	s.awaitRun("True")
}

func TestWhatDependsOnAFailedResourceWaitsForItsNewTry(t *testing.T) {
	s := newSpace(t)
	dependents := []item{{name: "app", manifest: aMap, dependsOn: "settings"}, {name: "proxy", manifest: aMap, dependsOn: "app"}}
	inYAML(s, append(dependents, item{name: "settings", manifest: aMap, yaml: `failedWhen: "true"`})...)
	s.Await(runs, "shop", "{.status.resources.failed} {.status.blockers[*].id} {.status.blockers[*].reason}: {.status.blockers[2].message}",
		"^1 settings app proxy Failed DependencyFailed DependencyFailed: it depends on app, which has failed$")
	s.Absent(configMaps, "app")
	require.Len(t, s.List(records), 1)

	end := inYAML(s, append(dependents, item{name: "settings", manifest: aMap})...)
	s.awaitRun("True")
	s.finish(end)
}

func TestAFailedUpdateOfALiveDeploymentDeletesNothing(t *testing.T) {
	s := newSpace(t)
	const web = `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: %d, selector: {matchLabels: {app: web}},
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`
	inYAML(s, item{name: "web", manifest: fmt.Sprintf(web, 0)})
	s.awaitRun("True")
	uid := s.UID(deployments, "web")
	// The sandbox runs no pod.
	inYAML(s, item{name: "web", manifest: fmt.Sprintf(web, 1), yaml: "timeout: 1s"})
	s.awaitRecord("web", "Failed False/Timeout")
	require.Equal(t, uid, s.Get(deployments, "web", "{.metadata.uid}"+ending))
}

func TestReplaceMakesAnImmutableObjectAnew(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "migrate", manifest: jobOf("v1", "")})
	s.awaitRecord("migrate", "Converging")
	s.completeJob("migrate")
	s.awaitRun("True")
	first := s.UID(jobs, "migrate")

	inYAML(s, item{name: "migrate", manifest: jobOf("v2", "")})
	s.awaitRecord("migrate", "Failed False/Invalid: .*replace: true")
	inYAML(s, item{name: "migrate", manifest: jobOf("v2", "backoffLimit: -1,"), yaml: "replace: true"})
	s.awaitRecord("migrate", "Failed False/Invalid: .*backoffLimit")
	require.Equal(t, first, s.Get(jobs, "migrate", "{.metadata.uid}"+ending), "an object is not deleted for a manifest that would be refused")

	inYAML(s, item{name: "migrate", manifest: jobOf("v2", ""), yaml: "replace: true"})
	s.Await(jobs, "migrate", "{.spec.template.spec.containers[0].image}", "v2")
	s.completeJob("migrate")
	s.awaitRun("True")
}

func TestAGrownClaimKeepsItsRequest(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "data", manifest: claimOf(node.DefaultClass), yaml: "drift: Report"})
	s.awaitRun("True")
	s.Await(sandbox.Claims, "data", "{.status.phase}", "Bound")
	s.Patch(sandbox.Claims, "data", "{metadata: {annotations: {%s: x}}, spec: {resources: {requests: {storage: 3Gi}}}}", node.HoldResize)

	inYAML(s, item{name: "data", manifest: "{metadata: {labels: {edit: second}}, " + claimOf(node.DefaultClass)[1:], yaml: "drift: Report"})
	s.awaitRun("True")
	require.Equal(t, "second 3Gi", s.Get(sandbox.Claims, "data", "{.metadata.labels.edit} {.spec.resources.requests.storage}"))
	require.NotContains(t, s.Run("pipeline", "events", "shop"), v1alpha1.EventDrifted)
}

func TestReportedDriftIsNotRepaired(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "settings", manifest: aMap, yaml: "drift: Report"},
		item{name: "custom", manifest: aMap, yaml: `driftedWhen: "live.data.color == 'red'"`})
	s.awaitRun("True")
	s.Patch(configMaps, "custom", "data: {color: red}")
	s.Await(configMaps, "custom", "{.data.color}", "blue")

	s.Patch(configMaps, "settings", "data: {color: red}")
	s.awaitRecord("settings", "Ready True/Drifted: .* by a-person")
	require.Equal(t, "red", s.Get(configMaps, "settings", "{.data.color}"))
	s.Delete(configMaps, "settings")
	s.awaitRun("False/Missing")
	s.Absent(configMaps, "settings")
}

func TestAnExpiredRunStaysAndHoldsNothing(t *testing.T) {
	s := newSpace(t)
	const spec = "  ttl: %s\n  resources: [{name: settings, manifest: %s}]"
	s.putRun(spec, "1h", aMap)
	s.awaitRun("True")
	s.putRun(spec, "2s", aMap)
	s.awaitRun("False/Expired")
	s.Absent(configMaps, "settings")
	require.Empty(t, s.List(records))
	s.deleteRun()
}

func TestWhatIsKeptOutlivesItsRunAndIsFoundAgain(t *testing.T) {
	s := newSpace(t)
	items := []item{
		{name: "base", manifest: aMap}, {name: "kept", manifest: aMap, dependsOn: "base", yaml: "keep: 1h"},
		{name: "child", manifest: aMap, yaml: "parent: kept"}, {name: "other", manifest: aMap},
	}
	inYAML(s, items...)
	s.awaitRun("True")
	uid := s.UID(configMaps, "kept")
	s.deleteRun()
	s.Absent(configMaps, "other")
	require.Regexp(t, `(?s)base .*kept until.*└─ kept .*\n   └─ child`, s.Run("pipeline", "tree", "shop"))

	inYAML(s, items...)
	s.awaitRun("True")
	require.Equal(t, uid, s.UID(configMaps, "kept"))
	require.Empty(t, s.Get(records, s.record("kept"), "{.spec.keptUntil}"))
	s.deleteRun()
	require.Contains(t, s.Run("pipeline", "release", "shop"), "/child is being removed")
	s.AwaitGone(configMaps, "base")
	s.Absent(configMaps, "child")
}

func TestTheCommandsShowWhatReallyBlocks(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "app", manifest: aMap, dependsOn: "orders", yaml: `flows: [{to: orders, label: 'SQL "x"'}]`}, item{name: "orders", manifest: aDatabase})
	s.awaitRun("False/NotReady: orders: it has no status yet")
	tree := s.Run("pipeline", "tree", "shop")
	require.Regexp(t, `app +ConfigMap app +Pending +it waits for orders`, tree)
	require.Regexp(t, `orders +Database \S+ +Converging +it has no status yet`, tree)
	require.Equal(t, `flowchart LR
  n0["app<br>ConfigMap, Pending"]
  n1["orders<br>Database, Converging"]
  n0 --> n1
  n0 -.->|"SQL #34;x#34;"| n1
`, s.Run("pipeline", "graph", "shop"))
	require.Contains(t, s.Refused("pipeline", "tree", "shap"), "there is no Run shap")

	watch := s.Command(t, "pipeline", "tree", "shop", "--watch", "-n", s.Name)
	out, err := watch.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	lines := bufio.NewScanner(out)
	require.True(t, lines.Scan())
	s.Patch(databases, "orders", `status: {conditions: [{type: Ready, status: "True"}]}`)
	for !strings.Contains(lines.Text(), "Every resource is ready") {
		require.True(t, lines.Scan())
	}
	require.Regexp(t, `Normal +orders +conditions +Ready=True`, s.Run("pipeline", "events", "shop"))
	s.deleteRun()
	_, _ = io.Copy(io.Discard, out)
	require.NoError(t, watch.Wait())
}

func TestARecordThatIsRemovedOrReplacedByForceComesBack(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "removed", manifest: aMap}, item{name: "replaced", manifest: aMap})
	s.awaitRun("True")
	for _, saved := range s.List(records) {
		s.Patch(records, saved.GetName(), letGo)
		s.Delete(records, saved.GetName())
		if saved.SetResourceVersion(""); strings.Contains(saved.GetName(), "replaced") {
			_, err := s.Client(records).Create(t.Context(), &saved, metav1.CreateOptions{})
			require.NoError(t, err)
		}
	}
	for _, name := range []string{"removed", "replaced"} {
		s.Delete(configMaps, name)
		s.Await(configMaps, name, "{.data.color}", "blue")
		s.awaitRecord(name, "Ready")
	}
	s.deleteRun()
	require.Empty(t, s.List(configMaps))
	s.requireTidy()
}
