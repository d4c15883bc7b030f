package bucket_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/platformd/platformd/bucket/garage"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

const bucketFormat = "{apiVersion: storage.deckhouse.io/v1alpha1, kind: SystemBucket, metadata: {name: %s}, %s}"

func TestABucketWithNoSpecGetsItsDefaultsAndItsConfigMap(t *testing.T) {
	s := newSpace(t)
	s.Put(bucketFormat, "logs", "")
	s.AwaitCondition(buckets, "logs", "Ready", "True")
	require.Equal(t, fmt.Sprintf("Ready %s-logs %s logs-s3-connection 1073741824 16384 0 0", s.Name, s.S3Endpoint()), s.Get(buckets, "logs",
		"{.status.phase} {.status.bucketName} {.status.endpoint} {.status.connectionRef.name} {.status.quotaBytes} {.status.quotaObjects} {.status.usedBytes} {.status.objects}"))
	s.AwaitCondition(buckets, "logs", "SizeUpToDate", "True/Applied")

	data := s.Get(sandbox.ConfigMaps, "logs-s3-connection", "{.data}")
	var settings map[string]string
	require.NoError(t, json.Unmarshal([]byte(data), &settings))
	require.ElementsMatch(t, strings.Fields("S3_ENDPOINT S3_REGION S3_BUCKET S3_CA_CERT S3_STS_ENDPOINT S3_STS_AUDIENCE S3_STS_CA_CERT "+
		"AWS_ROLE_ARN AWS_REGION AWS_ENDPOINT_URL_STS AWS_ENDPOINT_URL_S3"), slices.Collect(maps.Keys(settings)))
	require.Equal(t, "arn:deckhouse:system-s3:::systembucket/"+s.Name+"/logs", settings["AWS_ROLE_ARN"])
	s.Patch(sandbox.ConfigMaps, "logs-s3-connection", "data: {S3_BUCKET: elsewhere, EXTRA: x}")
	s.Await(sandbox.ConfigMaps, "logs-s3-connection", "{.data}", regexp.QuoteMeta(data))
}

func TestTheAPIServerRefusesWhatCannotBeUndone(t *testing.T) {
	s := newSpace(t)
	s.Put(bucketFormat, "derived", "spec: {size: 1Gi}")
	s.Put(bucketFormat, "named", "spec: {bucketName: "+s.Name+"-own}")
	for _, test := range [][3]string{
		{"derived", "spec: {size: 1G}", "size cannot be lowered"},
		{"derived", "spec: {size: 1GB}", "spec.size"},
		{"derived", "spec: {bucketName: late}", "bucketName cannot be changed"},
		{"named", "spec: {bucketName: other}", "bucketName cannot be changed"},
		{"named", "spec: {}", "bucketName cannot be changed"},
		{"new", "spec: {bucketName: Upper}", "spec.bucketName"},
	} {
		require.ErrorContains(t, s.Try(bucketFormat, test[0], test[1]), test[2], test[1])
	}
	s.Put(bucketFormat, "derived", "spec: {size: 1024Mi}")
	require.ErrorContains(t, s.In(t, s.Namespace(t, nil)).Try(bucketFormat, "logs", ""), "heritage=deckhouse")
}

func TestARefusedBucketSaysWhyAndCanBeDeleted(t *testing.T) {
	s := newSpace(t)
	for _, test := range [][3]string{
		{strings.Repeat("x", 60), "", "InvalidName: .* S3 allows 63"},
		{"with.dot", "", "InvalidName: .* has a dot"},
		{"puny", "spec: {bucketName: xn--abc}", "InvalidName: .* xn--"},
		{"alias", "spec: {bucketName: abc-s3alias}", "InvalidName: .* -s3alias"},
		{"zero", `spec: {size: "0"}`, "InvalidSize: .* holds nothing"},
		{"endless", "spec: {size: 99Ei}", "InvalidSize: .* 64 bits"},
		{"typo", "spec: {size: 1Pi}", "SizeRefused: .*--store-max-size"},
	} {
		s.Put(bucketFormat, test[0], test[1])
		s.AwaitCondition(buckets, test[0], "BucketReady", "False/"+test[2])
		require.Equal(t, "Error", s.Get(buckets, test[0], "{.status.phase}{.status.bucketID}"))
		s.Delete(buckets, test[0])
		s.AwaitGone(buckets, test[0])
	}
}

func TestASizeThatIsTooLargeKeepsTheOldQuotaAndCanBeTakenBack(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	s.PutBucket("logs", "1Pi")
	s.AwaitCondition(buckets, "logs", "SizeUpToDate", "False/QuotaPending: .*--store-max-size")
	require.Equal(t, "Ready 67108864", s.Get(buckets, "logs", "{.status.phase} {.status.quotaBytes}"))
	b.MustWrite("still", hello)
	require.ErrorContains(t, s.Try(bucketFormat, "logs", "spec: {size: 63Mi}"), "size cannot be lowered")
	s.PutBucket("logs", "64Mi")
	s.AwaitCondition(buckets, "logs", "SizeUpToDate", "True")
}

func TestADuplicateIsRefusedAndItsDeletionTouchesNothing(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("owner", "64Mi")
	b.MustWrite("object", hello)
	s.Put(bucketFormat, "duplicate", "spec: {bucketName: "+*b.Bucket+"}")
	s.AwaitCondition(buckets, "duplicate", "BucketReady", "False/NameTaken: .*"+s.Name+"/owner")
	s.Delete(buckets, "duplicate")
	s.AwaitGone(buckets, "duplicate")
	b.Requires("object", hello)
}

func TestAConfigMapThatIsNotOursIsLeftAlone(t *testing.T) {
	s := newSpace(t)
	s.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: logs-s3-connection}, data: {mine: x}}")
	s.PutBucket("logs", "64Mi")
	s.AwaitCondition(buckets, "logs", "ConnectionReady", "False/ConfigMapTaken")
	require.JSONEq(t, `{"mine":"x"}`, s.Get(sandbox.ConfigMaps, "logs-s3-connection", "{.data}"))
	s.Delete(sandbox.ConfigMaps, "logs-s3-connection")
	s.AwaitCondition(buckets, "logs", "Ready", "True")
}

func TestAConfigMapThatTheAPIServerRefusesIsReported(t *testing.T) {
	s := newSpace(t)
	// With its suffix, the ConfigMap's name is longer than the 253 characters that Kubernetes allows.
	name := strings.Repeat("x", 250)
	s.Put(bucketFormat, name, "spec: {size: 64Mi, bucketName: "+s.Name+"-long}")
	s.AwaitCondition(buckets, name, "Ready", "False/ConfigMapRefused: .*253")
	s.AwaitCondition(buckets, name, "BucketReady", "True")
	require.Equal(t, "Error", s.Get(buckets, name, "{.status.phase}{.status.connectionRef}"))
}

func TestRetainedDataIsNeitherRenamedNorDeletedByASystemBucketWithAnotherName(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	b.MustWrite("object", hello)
	s.Patch(buckets, "logs", `metadata: {annotations: {platformd.dev/retain: "true"}}`)
	s.Delete(buckets, "logs")
	s.AwaitGone(buckets, "logs")

	// The finalizer is as a restore from a backup would bring it, and makes the deletion look for a bucket.
	s.Put(bucketFormat, "logs, finalizers: ["+v1alpha1.Finalizer+"]", "spec: {size: 64Mi, bucketName: "+s.Name+"-renamed}")
	s.AwaitCondition(buckets, "logs", "BucketReady", "False/NameMismatch: .*in bucket "+*b.Bucket)
	require.Equal(t, "Error", s.Get(buckets, "logs", "{.status.phase}{.status.bucketID}"))
	s.Delete(buckets, "logs")
	s.AwaitGone(buckets, "logs")

	s.Bucket("logs", "64Mi").Requires("object", hello)
}

func TestANamespaceThatLosesItsLabelGetsNoKeysAndLosesNothing(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	b.MustWrite("object", hello)
	s.In(t, "").Patch(namespaces, s.Name, "metadata: {labels: {heritage: null}}")
	s.AwaitCondition(buckets, "logs", "BucketReady", "False/NamespaceNotAllowed")
	require.Regexp(t, "^403 .*not labelled", outcome(second(b.Exchange(b.Token(), 60))))
	s.In(t, "").Patch(namespaces, s.Name, "metadata: {labels: {heritage: deckhouse}}")
	s.AwaitCondition(buckets, "logs", "Ready", "True")
	s.Open("logs", "logs").Requires("object", hello)
}

func TestDeletingABucketDeletesItsDataEvenWithoutTheLabelAsItsStatusWarns(t *testing.T) {
	s := newSpace(t)
	s.Bucket("logs", "64Mi").MustWrite("object", hello)
	id := idOf(t, s, "logs")
	s.In(t, "").Patch(namespaces, s.Name, "metadata: {labels: {heritage: null}}")
	s.AwaitCondition(buckets, "logs", "BucketReady", "False/NamespaceNotAllowed: .*data is kept unless this SystemBucket is deleted")
	s.Delete(buckets, "logs")
	s.AwaitGone(buckets, "logs")
	require.True(t, garage.IsNotFound(second(s.Garage(t).Bucket(t.Context(), id))))
}

func TestARetainedBucketIsFoundAgainAndCanBePurged(t *testing.T) {
	s := newSpace(t)
	module, retained := s.In(t, ""), `{.status.retained[?(@.bucketName=="`+s.Name+`-logs")].quotaBytes}`
	retain := func() {
		s.Patch(buckets, "logs", `metadata: {annotations: {platformd.dev/retain: "true"}}`)
		s.Delete(buckets, "logs")
		s.AwaitGone(buckets, "logs")
		module.Await(storev1.Modules, storev1.StoreName, retained, "134217728")
	}
	b := s.Bucket("logs", "128Mi")
	b.MustWrite("object", hello)
	require.Contains(t, s.Refused("bucket", "purge", *b.Bucket, "--yes"), "no retained bucket")
	retain()
	require.Regexp(t, "^403 ", outcome(second(b.Read(t.Context(), "object"))))

	s.Bucket("logs", "64Mi").Requires("object", hello)
	require.Equal(t, "134217728", s.Get(buckets, "logs", "{.status.quotaBytes}"), "a quota is never lowered")

	retain()
	require.Contains(t, s.Refused("bucket", "purge", *b.Bucket), "--yes")
	s.Run("bucket", "purge", *b.Bucket, "--yes")
	module.Await(storev1.Modules, storev1.StoreName, retained, "$")
	require.Empty(t, names(t, s.Bucket("logs", "64Mi")))
}

func TestGrantCredentialsKeysAndForward(t *testing.T) {
	s := newSpace(t)
	b, elsewhere := s.Bucket("logs", "64Mi"), s.Space(t)
	b.MustWrite("object", hello)
	elsewhere.Account("app", "")
	account := "--service-account=" + elsewhere.Name + "/app"
	require.Contains(t, s.Refused("bucket", "credentials", "logs", account), "platformd bucket grant")
	require.Contains(t, s.Refused("bucket", "credentials", "lags"), "no SystemBucket lags")

	s.Put("%s", s.Run("bucket", "grant", "logs", account))
	elsewhere.AwaitRight("app", authorizationv1.ResourceAttributes{
		Namespace: s.Name, Verb: "get", Group: buckets.Group, Resource: buckets.Resource, Subresource: "read", Name: "logs",
	}, true)
	key := exportsOf(s.Run("bucket", "credentials", "logs", account))
	b.WithKey(key["AWS_ACCESS_KEY_ID"], key["AWS_SECRET_ACCESS_KEY"]).Requires("object", hello)
	require.Regexp(t, ":"+elsewhere.Name+`:app +read +\d+m`, s.Run("bucket", "keys", "logs"))

	forward := s.Command(t, "bucket", "forward", "logs", "-n", s.Name, account)
	out, err := forward.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, forward.Start())
	printed, err := bufio.NewReader(out).ReadString('#')
	require.NoError(t, err)
	maps.Copy(b.Env, exportsOf(printed))
	require.Contains(t, b.Env[v1alpha1.KeyAWSEndpointS3], "127.0.0.1:")
	b.Client = b.S3()
	b.Requires("object", hello)
	require.NoError(t, forward.Process.Signal(os.Interrupt))
	require.NoError(t, forward.Wait())
	require.NoFileExists(t, b.Env["AWS_WEB_IDENTITY_TOKEN_FILE"])
}

func exportsOf(script string) map[string]string {
	variables := map[string]string{}
	for _, match := range regexp.MustCompile(`export (\w+)='(.*)'`).FindAllStringSubmatch(script, -1) {
		variables[match[1]] = match[2]
	}
	return variables
}

func TestACachedKeyIsNotGivenToAnotherUserOfTheCluster(t *testing.T) {
	s := newSpace(t)
	s.Bucket("logs", "64Mi")
	s.Account("viewer", `{apiGroups: [""], resources: [configmaps], verbs: [get]}`)
	credentials := []string{"bucket", "credentials", "logs", "--service-account=logs", "--cache-dir=" + t.TempDir()}
	require.Equal(t, s.Run(credentials...), s.Run(credentials...))

	asViewer := append(credentials, "--as=system:serviceaccount:"+s.Name+":viewer")
	require.Contains(t, s.Refused(asViewer...), "serviceaccounts/token")
}

func TestAHundredProcessesShareOneKey(t *testing.T) {
	s := newSpace(t)
	b, cache := s.Bucket("logs", "64Mi"), t.TempDir()
	outputs := make([]string, 100)
	var processes errgroup.Group
	processes.SetLimit(8)
	for i := range outputs {
		processes.Go(func() error {
			cmd := exec.CommandContext(t.Context(), sandboxtest.Binary(t), "bucket", "credentials", "--format=process", "--cache-dir="+cache)
			cmd.Env = append(b.Environ(), sandboxtest.RaceVariable())
			out, err := cmd.Output()
			outputs[i] = string(out)
			return err
		})
	}
	require.NoError(t, processes.Wait())
	require.Len(t, slices.Compact(outputs), 1)
	require.Equal(t, 1, strings.Count(s.Run("bucket", "keys", "logs", "-o", "json"), "keyID"))

	b.MustWrite("object", hello)
	profile := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(profile, fmt.Appendf(nil, "[profile logs]\ncredential_process = %s bucket credentials --format=process --cache-dir=%s\n", sandboxtest.Binary(t), cache), 0o600))
	require.Contains(t, tool(t, b, "aws", nil, "AWS_CONFIG_FILE="+profile)("--profile=logs", "s3", "ls", *b.Bucket), "object")
	require.Equal(t, 2, strings.Count(s.Run("bucket", "keys", "logs", "-o", "json"), "keyID"), "the first, and the Go client's")
}
