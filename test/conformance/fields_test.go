package conformance

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var (
	statefulSets = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	services     = corev1.SchemeGroupVersion.WithResource("services")
)

// workloadOf has no replicas, so it is ready although the sandbox runs no pod.
func workloadOf(kind, spec, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, spec: {replicas: 0, selector: {matchLabels: {app: web}}, %s
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web, %s}]}}}}`, kind, spec, container)
}

func deploymentOf(spec, container string) string { return workloadOf("Deployment", spec, container) }

func ofContainer(path string) string { return "{.spec.template.spec.containers[0]" + path + "}" }

// kubectlApply makes the object "web" with a client-side apply.
func (s space) kubectlApply(manifest string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), sandboxtest.Program(s.t, "kubectl"), "apply", "--validate=false", "-n", s.Name, "-f", "-")
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.t.TempDir()}
	cmd.Stdin = strings.NewReader("---\n{metadata: {name: web}, " + manifest[1:])
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}

// applyWeb declares the object "web", and waits until the Run has applied it or given up.
func (s space) applyWeb(manifest, more string) {
	s.t.Helper()
	inYAML(s, item{name: "web", manifest: manifest, yaml: `readyWhen: "true", ` + more})
	s.awaitRun("True|False/Invalid")
}

func (s space) requireRunReady() {
	s.t.Helper()
	require.Equal(s.t, "Every resource is ready.", s.Get(runs, "shop", `{.status.conditions[?(@.type=="Ready")].message}`))
}

func TestAnEditOfAnAdoptedObjectTakesEffect(t *testing.T) {
	t.Parallel()
	const (
		old    = "{name: OLD, value: x}"
		theirs = "{name: THEIRS, value: x}"
		port80 = "ports: [{name: http, containerPort: 80}]"
		probe  = "livenessProbe: {httpGet: {port: 80}}"
	)
	for name, test := range map[string]struct {
		resource                schema.GroupVersionResource
		existing, before, after string
		path, want              string
	}{
		"a dropped variable goes, and one that the manifest never had stays": {
			deployments, deploymentOf("", "env: ["+old+", "+theirs+"]"), deploymentOf("", "env: ["+old+"]"), deploymentOf("", ""),
			ofContainer(".env[*].name"), "THEIRS",
		},
		"a port gets another number": {
			deployments, deploymentOf("", port80), deploymentOf("", port80), deploymentOf("", "ports: [{name: http, containerPort: 8080}]"),
			ofContainer(".ports[*].containerPort"), "8080",
		},
		"a dropped probe goes with its defaults": {
			deployments, deploymentOf("", probe), deploymentOf("", probe), deploymentOf("", ""),
			ofContainer(".livenessProbe"), "",
		},
		"a probe gets another handler, and keeps a period that the manifest never had": {
			deployments, deploymentOf("", "livenessProbe: {httpGet: {port: 80}, periodSeconds: 7}"), deploymentOf("", probe),
			deploymentOf("", "livenessProbe: {tcpSocket: {port: 81}}"),
			ofContainer(".livenessProbe.httpGet") + ofContainer(".livenessProbe['tcpSocket.port','periodSeconds']"), "81 7",
		},
		"the strategy becomes Recreate": {
			deployments, deploymentOf("", ""), deploymentOf("", ""), deploymentOf("strategy: {type: Recreate},", ""),
			"{.spec.strategy}", `{"type":"Recreate"}`,
		},
		"a custom resource loses a field": {
			databases, "{apiVersion: db.test.example/v1, kind: Database, spec: {old: 1, theirs: 2, size: 3}}",
			"{apiVersion: db.test.example/v1, kind: Database, spec: {old: 1, size: 3}}", "{apiVersion: db.test.example/v1, kind: Database, spec: {size: 4}}",
			"{.spec}", `{"size":4,"theirs":2}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			s.kubectlApply(test.existing)
			s.applyWeb(test.before, "adopt: true")
			s.applyWeb(test.after, "adopt: true")
			s.requireRunReady()
			require.Equal(t, test.want, s.Get(test.resource, "web", test.path))
		})
	}
}

func TestADefaultDoesNotBlockAnEdit(t *testing.T) {
	s := newSpace(t)
	s.applyWeb(deploymentOf("", ""), "")
	s.applyWeb(deploymentOf("strategy: {type: Recreate},", "env: [{name: NEW, value: x}]"), "")
	s.requireRunReady()
	require.Equal(t, `{"type":"Recreate"} NEW`, s.Get(deployments, "web", "{.spec.strategy} "+ofContainer(".env[*].name")))

	s.applyWeb(deploymentOf("", ""), "")
	s.requireRunReady()
	require.Equal(t, "RollingUpdate", s.Get(deployments, "web", "{.spec.strategy.type}"+ofContainer(".env")))

	s.applyWeb(workloadOf("StatefulSet", "", ""), "")
	s.applyWeb(workloadOf("StatefulSet", "updateStrategy: {type: OnDelete},", ""), "")
	s.requireRunReady()
	require.Equal(t, `{"type":"OnDelete"}`, s.Get(statefulSets, "web", "{.spec.updateStrategy}"))
}

func TestADroppedFieldGoesAlthoughSomeoneHasChangedIt(t *testing.T) {
	s := newSpace(t)
	s.applyWeb("{apiVersion: v1, kind: ConfigMap, data: {color: blue, old: x}}", "")
	s.Patch(configMaps, "web", "data: {old: changed, theirs: x}")
	s.applyWeb(aMap, "")
	require.JSONEq(t, `{"color":"blue","theirs":"x"}`, s.Get(configMaps, "web", "{.data}"))
}

func TestARefusedEditRemovesNothing(t *testing.T) {
	s := newSpace(t)
	s.kubectlApply(deploymentOf("", `env: [{name: OLD, value: x}], resources: {requests: {cpu: "2"}}`))
	s.applyWeb(deploymentOf("", "env: [{name: OLD, value: x}]"), "adopt: true")
	before := s.Get(deployments, "web", "{.spec}")

	// The request is someone else's choice, and the limit contradicts it.
	s.applyWeb(deploymentOf("strategy: {type: Recreate},", `resources: {limits: {cpu: "1"}}`), "adopt: true")
	s.awaitRun("False/Invalid: .*less than or equal to cpu limit")
	require.Equal(t, before, s.Get(deployments, "web", "{.spec}"))
}

func TestADroppedListDoesNotTakeTheItemsOfOthersAlong(t *testing.T) {
	s := newSpace(t)
	const (
		withVolumes = `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0, selector: {matchLabels: {app: web}},
      template: {metadata: {labels: {app: web}}, spec: {volumes: [%s], containers: [{name: web, image: web, volumeMounts: [%s]}]}}}}`
		ourVolume = "{name: ours, emptyDir: {}}"
		ourMount  = "{name: ours, mountPath: /ours}"
	)
	s.kubectlApply(fmt.Sprintf(withVolumes, ourVolume+", {name: data, emptyDir: {}}", ourMount+", {name: ours, mountPath: /too}, {name: data, mountPath: /data}"))
	s.applyWeb(fmt.Sprintf(withVolumes, ourVolume, ourMount), "adopt: true")

	// Someone else still mounts the volume that the manifest drops.
	s.applyWeb(deploymentOf("", ""), "adopt: true")
	require.Equal(t, "/ours /too /data", s.Get(deployments, "web", ofContainer(".volumeMounts[*].mountPath")))
	s.awaitRun("False/Invalid: .*Not found")
}

// The API server generates labels in a Job's template, and no manager owns them.
func TestAnEditOfALabelDoesNotReplaceAJob(t *testing.T) {
	s := newSpace(t)
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {labels: {%s}},
      spec: {suspend: true, template: {metadata: {}, spec: {restartPolicy: Never, containers: [{name: web, image: web}]}}}}`
	s.applyWeb(fmt.Sprintf(job, "old: x"), "replace: true")
	uid := s.UID(jobs, "web")
	s.Patch(jobs, "web", "metadata: {labels: {old: changed}}")
	s.applyWeb(fmt.Sprintf(job, ""), "replace: true")
	s.requireRunReady()
	require.Equal(t, uid, s.Get(jobs, "web", "{.metadata.uid}{.metadata.labels.old}"))
}

// Admission gives a claim its finalizer, and no manager owns that.
func TestAnEditKeepsTheItemsThatAdmissionAdded(t *testing.T) {
	s := newSpace(t)
	claims := corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {%s},
      spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	s.applyWeb(fmt.Sprintf(claim, "labels: {old: x}"), "")
	s.Patch(claims, "web", "metadata: {labels: {old: changed}}")
	s.applyWeb(fmt.Sprintf(claim, "finalizers: [test.example/hold]"), "")
	s.requireRunReady()

	// A controller would put the finalizer back, and would then own it.
	require.NotContains(t, s.Get(claims, "web", "{.metadata.managedFields}"), "pvc-protection")
	require.Contains(t, s.Get(claims, "web", "{.metadata.finalizers}"), "pvc-protection")
	s.Patch(claims, "web", letGo)
}

func TestABlockedEditKeepsTheItemsThatNobodyOwns(t *testing.T) {
	s := newSpace(t)
	s.applyWeb(deploymentOf("", ""), "")
	s.Patch(deployments, "web", "spec: {template: {spec: {containers: [{name: web, image: web, env: [{name: INJECTED}]}]}}}")
	// Nobody owns what a mutating webhook adds.
	sandboxtest.Eventually(t, func() error {
		live, err := s.Client(deployments).Get(t.Context(), "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		isOfThePerson := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "a-person" }
		live.SetManagedFields(slices.DeleteFunc(live.GetManagedFields(), isOfThePerson))
		_, err = s.Client(deployments).Update(t.Context(), live, metav1.UpdateOptions{})
		return err
	})

	s.applyWeb(deploymentOf("strategy: {type: Recreate},", "env: [{name: NEW}]"), "")
	s.requireRunReady()
	require.Equal(t, "INJECTED NEW", s.Get(deployments, "web", ofContainer(".env[*].name")))
}

func TestDriftThatBlocksAnApplyIsUndone(t *testing.T) {
	t.Parallel()
	const containers = "spec: {template: {spec: {containers: [{name: web, image: web, %s}]}}}"
	for name, test := range map[string]struct {
		resource        schema.GroupVersionResource
		manifest, drift string
		path, want      string
	}{
		"another strategy": {
			deployments, deploymentOf("strategy: {type: Recreate},", ""), "spec: {strategy: {type: RollingUpdate}}",
			"{.spec.strategy}", `\{"type":"Recreate"\}$`,
		},
		"another number for a port, beside a port of someone else": {
			deployments, deploymentOf("", "ports: [{name: http, containerPort: 80}]"),
			fmt.Sprintf(containers, "ports: [{name: http, containerPort: 81}, {name: debug, containerPort: 90}]"),
			ofContainer(".ports[*].containerPort"), "(80 90|90 80)$",
		},
		"another source for a variable": {
			deployments, deploymentOf("", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"),
			fmt.Sprintf(containers, "env: [{name: A, value: x}]"),
			ofContainer(".env[0].value") + ofContainer(".env[0].valueFrom.fieldRef.fieldPath"), "metadata.name$",
		},
		"another number for a Service's only port": {
			services, "{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}", "spec: {ports: [{port: 81}]}",
			"{.spec.ports[*].port}", "80$",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			s.applyWeb(test.manifest, "drift: Fields")
			s.Patch(test.resource, "web", "%s", test.drift)
			s.Await(test.resource, "web", test.path, test.want)
			s.AwaitEvent("Normal healed: .* changed by a-person")
			s.awaitRun("True")
		})
	}
}

func TestARefusedEditOfASecretQuotesNoValue(t *testing.T) {
	s := newSpace(t)
	s.Put("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: %s}}", password)
	const secret = `{apiVersion: v1, kind: Secret, stringData: {copy: "${secrets.login.password}"}, %s}`
	s.applyWeb(fmt.Sprintf(secret, "metadata: {labels: {old: x}}"), "")
	s.Patch(secrets, "web", "metadata: {labels: {old: changed}}")
	s.applyWeb(fmt.Sprintf(secret, "tpye: Opaque"), "")
	s.requireNoTraceOfThePassword()
	s.awaitRun("False/Invalid: .*tpye")
	require.Equal(t, "changed", s.Get(secrets, "web", "{.metadata.labels.old}"))
}
