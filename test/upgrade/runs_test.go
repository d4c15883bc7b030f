package upgrade

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/status"
	"github.com/platformd/platformd/test/internal/release"
)

// interruptedRun is the Run of a program that was killed after it had declared its objects.
type interruptedRun struct {
	// declared is the line in which the program printed their UIDs.
	declared string
}

// resumedRun is that program, built with today's library and started again.
type resumedRun struct {
	interruptedRun
	program *process.Process
}

// startRuns leaves the YAML Run "shop", the Run "keeper" with a kept ConfigMap, and the interrupted Run "nightly".
func startRuns(s *sandboxtest.Space, released builds) interruptedRun {
	example, err := os.ReadFile(filepath.Join(release.Tree(s.T), "deploy/examples/run.yaml"))
	require.NoError(s.T, err)
	s.Put("%s", example)

	// The program has the role that ships for it, so that role must stay enough.
	s.Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: program},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platformd-pipeline-program}, subjects: [{kind: ServiceAccount, name: runner}]}`)
	s.Account("runner", `{apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, patch, delete]}`)
	keeper, nightly := startProgram(s, released, "keep"), startProgram(s, released, "hold")
	awaitSuccess(s, keeper)
	declared := awaitLine(s.T, nightly, "declared")
	nightly.Kill()
	s.AwaitCondition(pipelinev1.Runs, "shop", status.Ready, "True")
	return interruptedRun{declared}
}

func startProgram(s *sandboxtest.Space, version builds, mode string) *process.Process {
	kubeconfig := filepath.Join(s.T.TempDir(), "kubeconfig")
	require.NoError(s.T, s.WriteKubeconfig(kubeconfig, s.As("runner").BearerToken))
	return start(s.T, version.program, []string{"KUBECONFIG=" + kubeconfig}, mode, s.Name)
}

func awaitSuccess(s *sandboxtest.Space, program *process.Process) {
	s.T.Helper()
	sandboxtest.Eventually(s.T, func() error {
		if !program.Exited() {
			return errors.New("the program still runs:\n" + program.Log())
		}
		return nil
	})
	require.NoError(s.T, program.Wait(), program.Log())
}

// resume does not wait, since the program first waits out its predecessor's Lease.
func (r interruptedRun) resume(s *sandboxtest.Space, today builds) resumedRun {
	return resumedRun{r, startProgram(s, today, "resume")}
}

func (r resumedRun) requireSuccess(s *sandboxtest.Space) {
	s.T.Helper()
	awaitSuccess(s, r.program)
	require.Equal(s.T, r.declared, awaitLine(s.T, r.program, "declared"), "it must attach to the same objects")
	s.Absent(secrets, "password")
	s.AwaitGone(pipelinev1.Runs, "nightly")
}

func recordsOf(s *sandboxtest.Space, runs ...string) []string {
	names := []string{}
	for _, record := range s.List(pipelinev1.Records) {
		if run, _, _ := unstructured.NestedString(record.Object, "spec", "run"); slices.Contains(runs, run) {
			names = append(names, record.GetName())
		}
	}
	return names
}

func requireHealingGoesOn(s *sandboxtest.Space) {
	s.T.Helper()
	database := s.UID(sandbox.ConfigMaps, "database")
	s.Delete(sandbox.ConfigMaps, "settings")
	s.Delete(sandbox.ConfigMaps, "kept")
	s.Await(sandbox.ConfigMaps, "settings", "{.data.url}", "postgres://db.example/shop$")
	s.Await(sandbox.ConfigMaps, "kept", "{.data.color}", "blue$")

	s.Patch(pipelinev1.Runs, "shop", "spec: {params: {host: new.example}}")
	s.Await(sandbox.ConfigMaps, "settings", "{.data.url}", "postgres://new.example/shop$")
	require.Equal(s.T, database, s.UID(sandbox.ConfigMaps, "database"), "an edit changes the release's object in place")

	s.Delete(pipelinev1.Runs, "shop")
	s.Run("pipeline", "release", "keeper")
	for _, name := range []string{"database", "settings", "kept"} {
		s.AwaitGone(sandbox.ConfigMaps, name)
	}
	s.AwaitGone(pipelinev1.Runs, "shop")
}
