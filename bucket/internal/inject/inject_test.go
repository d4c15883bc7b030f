package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"
)

func options(changes ...func(*Options)) Options {
	o := Options{Bucket: cache.ObjectName{Name: "logs"}, Namespace: "default", DefaultImage: func() (string, error) { return "platformd:1", nil }}
	for _, change := range changes {
		change(&o)
	}
	return o
}

// mustInject also checks that a second run changes nothing.
func mustInject(t *testing.T, manifest string, changes ...func(*Options)) (string, []string) {
	t.Helper()
	first, err := Inject([]byte(manifest), options(changes...))
	require.NoError(t, err)
	second, err := Inject(first.Manifest, options(changes...))
	require.NoError(t, err)
	require.Equal(t, string(first.Manifest), string(second.Manifest))
	return string(first.Manifest), first.Notes
}

func podWith(spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  " + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

var plainPod = podWith("containers: [{name: app}]")

// specOf reads a Pod as kubectl does.
func specOf(t *testing.T, manifest string) corev1.PodSpec {
	t.Helper()
	var pod corev1.Pod
	first, _, _ := strings.Cut(manifest, separator)
	require.NoError(t, yaml.Unmarshal([]byte(first), &pod))
	return pod.Spec
}

func envOf(container corev1.Container) map[string]string {
	env := map[string]string{}
	for _, entry := range container.Env {
		switch from := entry.ValueFrom; {
		case from == nil:
			env[entry.Name] = entry.Value
		case from.SecretKeyRef != nil:
			env[entry.Name] = "from " + from.SecretKeyRef.Name
		default:
			env[entry.Name] = "from " + from.ConfigMapKeyRef.Name
		}
	}
	return env
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(content)
}

func TestInjectingOnlyAddsLinesHoweverTheFileWasSaved(t *testing.T) {
	clean := readFile(t, "app.yaml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, file := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), utf16} {
		got, notes := mustInject(t, file)
		require.Equal(t, readFile(t, "app-injected.yaml"), got)
		require.Empty(t, notes)
	}
	rest := readFile(t, "app-injected.yaml")
	for line := range strings.Lines(strings.Replace(clean, "env: [] #", "env: #", 1)) {
		var found bool
		_, rest, found = strings.Cut(rest, line)
		require.True(t, found, "this line is lost or out of order: %q", line)
	}
}

func TestWhichObjectsGetTheAgent(t *testing.T) {
	const template = "{spec: {containers: [{name: app}]}}"
	object := func(kind, rest string) string { return fmt.Sprintf("{apiVersion: v1, kind: %s, %s}", kind, rest) }
	job := object("Job", "spec: {template: "+template+"}")
	const jsonPod = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"spec\": {\"containers\": [{\"name\": \"app\"}]}}"
	for _, c := range []struct {
		name, manifest string
		agents         int
	}{
		{"a Pod does", plainPod, 1},
		{"a Job does, as does any kind with spec.template", job, 1},
		{"a CronJob does", object("CronJob", "spec: {jobTemplate: {spec: {template: "+template+"}}}"), 1},
		{"a PodTemplate does", object("PodTemplate", "template: "+template), 1},
		{"each template of a custom kind does", object("Set", "spec: {leaderTemplate: "+template+", workers: {podTemplate: "+template+"}}"), 2},
		{"the items of a List do", object("List", "items: ["+job+", "+object("Service", "spec: {}")+", "+job+"]"), 2},
		{"each document does, and empty ones are passed over", "---\n" + plainPod + "---\n# nothing\n---\n" + job, 2},
		{"JSON objects in a row do", jsonPod + jsonPod, 2},
		{"the manifests in a Run do not", plainPod + "---\n" + object("Run", "spec: {resources: [{manifest: "+job+"}]}"), 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, _ := mustInject(t, c.manifest)
			require.Equal(t, c.agents, strings.Count(got, "restartPolicy: Always"), got)
		})
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	for name, manifest := range map[string]string{
		"JSON's strings and escapes": `{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "app", "args": ["yes", "0755", "\ud83d\ude00\/", " a\n", "1:20", "~"]}]}}`,
		"a folded block":             podWith("containers:\n- name: app\n  args:\n  - >\n    a\n    b\n\n      c\n    d\n"),
		"a block that keeps its end": podWith("containers:\n- name: app\n  args:\n  - |+\n    a\n\n\n  image: x"),
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := mustInject(t, manifest)
			want := specOf(t, strings.Replace(manifest, `\ud83d\ude00\/`, "😀/", 1))
			require.Equal(t, want.Containers[0].Args, specOf(t, got).Containers[0].Args)
		})
	}
}

func TestJSONStringsComeOutAsTheyWentIn(t *testing.T) {
	for _, value := range []string{"\tindented\nline\n", "\n\ta", "\n", "\n\n a\n", " a\n\tb", "a\n---\nb\n\n", "a\u2028b\n", "\u0085", "a\r\n", "\x00", "<<", "null", ""} {
		t.Run(fmt.Sprintf("%q", value), func(t *testing.T) {
			want := map[string]any{"kind": "Secret", "stringData": map[string]any{"f": value, value: "key"}, "list": []any{value}}
			secret, err := json.Marshal(want)
			require.NoError(t, err)
			manifest, _ := mustInject(t, string(secret)+`{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "app"}]}}`)
			first, _, _ := strings.Cut(manifest, "\n"+separator)
			var got map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(first+"\n"), &got))
			require.Equal(t, want, got)
		})
	}
}

func TestAnEmptyValueInBracesStaysEmpty(t *testing.T) {
	got, _ := mustInject(t, podWith("containers:\n- name: app\n  env:\n  - {name: B, value: }\n  - {name: C, valueFrom}"))
	require.Subset(t, envOf(specOf(t, got).Containers[0]), map[string]string{"B": "", "C": ""})
}

func TestTheAgentLeavesAPortThatAContainerHasSinceDeclared(t *testing.T) {
	first, _ := mustInject(t, podWith("containers:\n- name: app"))
	got, notes := mustInject(t, strings.Replace(first, "- name: app\n", "- name: app\n    ports: [{containerPort: 9000}]\n", 1))
	spec := specOf(t, got)
	require.Contains(t, spec.InitContainers[0].Args, "--listen=127.0.0.1:9001")
	require.Equal(t, "http://127.0.0.1:9001", envOf(spec.Containers[0])["S3_ENDPOINT"])
	require.Regexp(t, "moves from port 9000.* to 9001", strings.Join(notes, " "))
}

func TestANewImageChangesNothingElse(t *testing.T) {
	first, _ := mustInject(t, plainPod, func(o *Options) {
		o.TLS = true
		o.KeySecret = "own"
	})
	got, _ := mustInject(t, first, func(o *Options) { o.Image = "platformd:2" })
	require.Equal(t, strings.Replace(first, "platformd:1", "platformd:2", 1), got)
}

func TestAnAnchorDoesNotCarryTheVariablesToOtherContainers(t *testing.T) {
	manifest := podWith("containers:\n- &base\n  name: a\n  env: &env [{name: X, value: x}]\n- {name: b, env: *env}\n- {<<: *base, name: c}")
	for i, name := range []string{"a", "b", "c"} {
		got, _ := mustInject(t, manifest, func(o *Options) { o.Containers = []string{name} })
		for j, container := range specOf(t, got).Containers {
			require.Equal(t, "x", envOf(container)["X"])
			require.Equal(t, i == j, envOf(container)["S3_BUCKET"] != "", got)
		}
	}
}

func TestAContainersOwnVariablesStay(t *testing.T) {
	got, notes := mustInject(t, podWith(`containers:
- {name: keyed, env: [{name: AWS_ACCESS_KEY_ID, value: mine}]}
- {name: named, env: [{name: S3_BUCKET, value: mine}]}
- {name: sourced, envFrom: [{secretRef: {name: mine}}]}`))
	containers := specOf(t, got).Containers
	require.Subset(t, envOf(containers[0]), map[string]string{"AWS_ACCESS_KEY_ID": "mine", "LOGS_AWS_ACCESS_KEY_ID": "platformd"})
	require.NotContains(t, envOf(containers[0]), "AWS_SECRET_ACCESS_KEY")
	require.Subset(t, envOf(containers[1]), map[string]string{"S3_BUCKET": "mine", "AWS_ACCESS_KEY_ID": "platformd"})
	require.Regexp(t, "keyed already sets AWS_ACCESS_KEY_ID.*LOGS_.*named keeps its own S3_BUCKET.*sourced has envFrom", strings.Join(notes, " "))
}

func TestASecondBucketGetsItsOwnAgentPortAndVariables(t *testing.T) {
	one, _ := mustInject(t, plainPod)
	two, _ := mustInject(t, one, func(o *Options) { o.Bucket.Name = "old-logs" })
	spec := specOf(t, two)
	require.Len(t, spec.InitContainers, 2)
	require.Len(t, spec.InitContainers[1].Env, 2, "an agent is not given another's variables")
	require.Subset(t, envOf(spec.Containers[0]), map[string]string{
		"S3_ENDPOINT": "http://127.0.0.1:9000", "S3_BUCKET": "from logs-s3-connection",
		"OLD_LOGS_S3_ENDPOINT": "http://127.0.0.1:9001", "OLD_LOGS_S3_BUCKET": "from old-logs-s3-connection",
	})
	again, _ := mustInject(t, two)
	require.Equal(t, two, again)
}

func TestInjectingAgainFollowsTheFlagsAndKeepsEdits(t *testing.T) {
	plain, _ := mustInject(t, podWith("containers:\n- name: app"))
	edited := strings.NewReplacer("128Mi", "1Gi", "args: [bucket, agent,", "args: [bucket, agent, --retry-for=1m,").Replace(plain)
	secured, _ := mustInject(t, edited, func(o *Options) {
		o.TLS, o.KeySecret, o.Listen, o.Image, o.KeyLifetime = true, "own", ":9443", "platformd:2", time.Minute
	})
	spec := specOf(t, secured)
	agent := spec.InitContainers[0]
	require.Equal(t, "platformd:2 1Gi", agent.Image+" "+agent.Resources.Limits.Memory().String())
	require.Equal(t, "bucket agent --retry-for=1m --key-file=/var/run/s3-key/AWS_SECRET_ACCESS_KEY --key-lifetime=1m0s --listen=0.0.0.0:9443 --tls-dir=/var/run/s3-tls", strings.Join(agent.Args, " "))
	require.Contains(t, agent.StartupProbe.Exec.Command, "--listen=0.0.0.0:9443")
	require.Subset(t, envOf(spec.Containers[0]), map[string]string{
		"S3_ENDPOINT": "https://127.0.0.1:9443", "AWS_SECRET_ACCESS_KEY": "from own", "AWS_CA_BUNDLE": "/var/run/s3-tls/logs/ca.crt",
	})
	require.Len(t, spec.Containers[0].VolumeMounts, 1, "the program gets neither the token nor the store's CA")

	drop := func(o *Options) {
		o.DropTLS = true
		o.DropKeySecret = true
	}
	_, err := Inject([]byte(secured), options(drop))
	require.ErrorContains(t, err, "beyond loopback", "dropping the key must not open the port to all")
	back, _ := mustInject(t, secured, drop, func(o *Options) { o.Listen, o.Image = "127.0.0.1:9000", "platformd:1" })
	require.Equal(t, edited, strings.Replace(back, " --key-lifetime=1m0s,", "", 1))
}

func TestABucketOfAnotherNamespaceBringsOneCopyOfItsConnection(t *testing.T) {
	elsewhere := func(o *Options) { o.Bucket.Namespace = "data" }
	got, _ := mustInject(t, plainPod+separator+podWith("serviceAccountName: app\ncontainers: [{name: app}]"), elsewhere)
	require.True(t, strings.HasSuffix(got, separator+CopyManifest("data.logs-s3-copy", "", []string{"app", "default"})), got)
	require.Equal(t, "data.logs-s3-copy", specOf(t, got).InitContainers[0].EnvFrom[0].ConfigMapRef.Name)

	renamed, _ := mustInject(t, strings.Replace(got, "serviceAccountName: app", "serviceAccountName: new", 1), elsewhere)
	require.Contains(t, renamed, "app,default,new")
	local, _ := mustInject(t, strings.Replace(plainPod, "name: p", "name: p, namespace: data", 1), elsewhere)
	require.NotContains(t, local, "kind: ConfigMap")
}

func TestWhatInjectRefuses(t *testing.T) {
	hostNetwork := podWith("hostNetwork: true\ncontainers: [{name: app}]")
	for _, c := range []struct {
		name, manifest string
		change         func(*Options)
		want           string
	}{
		{"hostNetwork shares loopback with the node", hostNetwork, nil, "Pod p: with hostNetwork.*--key-secret"},
		{"kubectl reads yes as true", strings.Replace(hostNetwork, "true", "yes", 1), nil, "--key-secret"},
		{"hostNetwork needs the cluster's DNS", hostNetwork, func(o *Options) { o.KeySecret = "own" }, "set dnsPolicy"},
		{"the fixed key stays on loopback", plainPod, func(o *Options) { o.Listen = ":9000" }, "beyond loopback.*--key-secret"},
		{"a port is not taken from a container", podWith("containers: [{name: app, ports: [{containerPort: 80}]}]"), func(o *Options) { o.Listen = "127.0.0.1:80" }, "app uses port 80"},
		{"a misspelt container is named", plainPod, func(o *Options) { o.Containers = []string{"app", "ap"} }, `container "ap"`},
		{"an image must be known", plainPod, func(o *Options) { o.DefaultImage = func() (string, error) { return "", errors.New("no image") } }, "no image"},
		{"someone else's container is not replaced", podWith("containers: [{name: s3-agent-logs}]"), nil, "is not the agent"},
		{"nor is their volume", podWith("containers: [{name: app}]\nvolumes: [{name: s3-tls-logs}]"), nil, "the volume s3-tls-logs"},
		{"env as a mapping is not guessed at", podWith("containers: [{name: app, env: {A: b}}]"), nil, "env must be a list"},
		{"a file with no pod is a mistake", "{apiVersion: v1, kind: Service}", nil, "no Pod and no pod template"},
		{"so is an empty one", "", nil, "no Pod and no pod template"},
		{"so are a chart's values", "replicas: 1", nil, "line 1: this is no Kubernetes object"},
		{"an error has the line of the file", plainPod + separator + "kind: a\nkind: b", nil, `line 8: mapping key "kind" already defined`},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := options()
			if c.change != nil {
				c.change(&o)
			}
			_, err := Inject([]byte(c.manifest), o)
			require.Regexp(t, c.want, err)
		})
	}
}

func TestTheAgentDoesNotInheritRoot(t *testing.T) {
	got, _ := mustInject(t, podWith("securityContext: {runAsUser: 0}\ncontainers: [{name: app}]"))
	require.EqualValues(t, imageUser, *specOf(t, got).InitContainers[0].SecurityContext.RunAsUser)
}

func FuzzInjectingTwiceChangesNothing(f *testing.F) {
	f.Add(readFile(f, "app.yaml"), true)
	f.Add(readFile(f, "app-injected.yaml"), true)
	f.Add(podWith("containers:\n- &a {name: a, env: &e [{name: X}]}\n- {<<: *a, name: b}\ninitContainers: [{name: c, env: *e}]"), false)
	f.Add(`{"kind":"List","items":[{"kind":"Job","spec":{"template":{"spec":{"containers":[{"name":"a"}]}}}}]}`, true)
	f.Fuzz(func(t *testing.T, manifest string, elsewhere bool) {
		o := options(func(o *Options) {
			if o.TLS = elsewhere; elsewhere {
				o.Bucket.Namespace = "data"
			}
		})
		first, err := Inject([]byte(manifest), o)
		if err != nil {
			return
		}
		second, err := Inject(first.Manifest, o)
		require.NoError(t, err)
		require.Equal(t, string(first.Manifest), string(second.Manifest))
	})
}
