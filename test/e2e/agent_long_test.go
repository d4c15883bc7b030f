//go:build e2e && long

package e2e

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/test/internal/recipes"
)

func TestResticRunsInAnInjectedPodOfAnotherNamespace(t *testing.T) {
	freshInstall(t, "replicas=1")
	owner := newNamespace(t)
	consumer := newNamespace(t)
	createBucket(t, owner, "backups", "256Mi")
	_, err := command(mustRun(t, platformd, "bucket", "grant", "backups", "-n", owner, "--service-account", consumer+"/default", "--write"), "kubectl", "apply", "--filename=-")
	require.NoError(t, err)

	// The container fails unless the agent listens before it starts. It then waits for restic and the script.
	spec := restrictedPod(t, `
restartPolicy: Never
containers:
  - name: app
    workingDir: /work
    command: [sh, -ec, 'nc 127.0.0.1 9000 </dev/null; until test -e ready; do sleep 0.2; done; exec sh script']
    volumeMounts: [{name: work, mountPath: /work}]
volumes: [{name: work, emptyDir: {}}]`)
	spec = strings.Replace(spec, `"terminationGracePeriodSeconds":1`, `"terminationGracePeriodSeconds":30`, 1)
	manifest := fmt.Sprintf(`{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "backup"}, "spec": {"backoffLimit": 0, "template": {"spec": %s}}}`, spec)
	injected, err := command(manifest, platformd, "bucket", "inject", owner+"/backups", "-n", consumer, "--key-lifetime=4s", "--filename=-")
	require.NoError(t, err)
	apply(t, consumer, "%s", injected)
	var pod string
	eventually(t, "the Job has a pod", func() error {
		if pod = kubectl(t, consumer, "get", "pods", "--output=jsonpath={.items[*].metadata.name}"); pod == "" {
			return errors.New("it has none")
		}
		return nil
	})
	waitFor(t, consumer, "pod/"+pod, "condition=Ready")

	inPod := func(stdin, script string) error {
		_, err := command(stdin, "kubectl", "--namespace", consumer, "exec", "--stdin", pod, "--container=app", "--", "sh", "-ec", script)
		return err
	}
	copyRestic(t, inPod)
	require.NoError(t, inPod(recipes.Script(t, "restic", `
export HOME=/work TMPDIR=/work PATH=/work:$PATH RESTIC_PASSWORD=test DATA=/work/data
mkdir data
step1
head -c 20000000 /dev/urandom >data/dropped
step2
touch halfway
until test -e go-on; do sleep 0.2; done
rm data/dropped
head -c 3000000 /dev/urandom >data/kept
step2
step2
step3
step4
diff -r data restored
`), "cat >script; touch ready"))

	// The recipe goes on while the store's pod is gone.
	require.NoError(t, inPod("", "until test -e halfway; do sleep 0.2; done"))
	kubectl(t, systemNamespace, "delete", "pod", storev1.StoreName+"-0-0", timeoutFlag)
	require.NoError(t, inPod("", "touch go-on"))
	require.Contains(t, awaitSuccess(t, consumer, pod), "no errors were found")

	require.Equal(t, "0 0", field(t, consumer, "pod/"+pod, "{.status.initContainerStatuses[0].restartCount} {.status.initContainerStatuses[0].state.terminated.exitCode}"))
	log := kubectl(t, consumer, "logs", pod, "--container=s3-agent-"+owner+"-backups")
	require.Greater(t, strings.Count(log, "Got a key"), 3, log)
	require.Regexp(t, `Gave a key back.*$`, log)
	require.NotContains(t, mustRun(t, platformd, "bucket", "keys", "backups", "-n", owner), consumer)
}

// copyRestic puts this machine's restic into a pod's /work. conda-forge's build needs no library, but it does need the
// system's loader, which busybox's image lacks.
func copyRestic(t *testing.T, inPod func(stdin, script string) error) {
	t.Helper()
	copyFile := func(from, to string) {
		content, err := os.ReadFile(from)
		require.NoError(t, err)
		require.NoError(t, inPod(string(content), fmt.Sprintf("cat >%s; chmod +x %[1]s", to)))
	}
	path, err := exec.LookPath("restic")
	require.NoError(t, err)
	copyFile(path, "restic.bin")
	binary, err := elf.Open(path)
	require.NoError(t, err)
	defer binary.Close()
	start := "/work/restic.bin"
	if section := binary.Section(".interp"); section != nil {
		loader, err := section.Data()
		require.NoError(t, err)
		copyFile(strings.TrimRight(string(loader), "\x00"), "loader")
		start = "/work/loader " + start
	}
	require.NoError(t, inPod("#!/bin/sh\nexec "+start+` "$@"`, "cat >restic; chmod +x restic; ./restic version"))
}
