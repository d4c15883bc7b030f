package operating

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	expandv1 "github.com/platformd/platformd/autoexpand/v1alpha1"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/status"
)

var (
	policies = expandv1.WavePvcAutoExpansions
	ready    = status.Ready
)

const policyFormat = "{apiVersion: wavek8s.com/v1alpha1, kind: WavePvcAutoExpansion, metadata: {name: %s}, spec: {targetRef: {name: %[1]s}, thresholdPercentage: 80, expansionPercentage: 50, %s}}"

// The steps build on each other.
func TestADayOfOperating(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	s, args := cluster.Space(t), append([]string{"--usage-interval=200ms"}, sandboxtest.StoreFlags...)
	require.Contains(t, s.Run("status"), "No replica leads")
	leader := cluster.Daemon(t, args...)
	awaitLeader(t, leader)
	// Two replicas must start side by side, whichever makes the secrets.
	follower := cluster.Daemon(t, append(args, "--log-format=json", "--lease-duration=30s")...)

	t.Log("The examples work")
	for _, name := range []string{"bucket", "autoexpand", "run"} {
		s.Put("%s", read(t, "deploy/examples/"+name+".yaml"))
	}
	s.AwaitCondition(bucketv1.SystemBuckets, "logs", ready, "True")
	s.AwaitCondition(policies, "data", ready, "True")
	s.AwaitCondition(pipelinev1.Runs, "shop", ready, "True")
	require.Contains(t, s.Run("pipeline", "validate", "-f", "../../deploy/examples/preview.yaml"), "run/pr-42 is valid")
	s.Open("logs", "app").MustWrite("object", make([]byte, 2048))
	require.NoError(t, s.Fill(s.Name, "data", 5<<30))
	s.Await(bucketv1.SystemBuckets, "logs", "{.status.objects}", "1")
	s.Await(policies, "data", "{.status.usagePercentage}", "50")
	s.In(t, "").Await(storev1.Modules, storev1.StoreName, sandbox.Condition(ready), "True")

	screen := s.Run("status")
	for _, line := range []string{
		`Leader \S+ \(bucket,sts,autoexpand,pipeline\)`, `Store 1 of 1 replicas ready, 1Gi asked, 5Gi provisioned`, `StorageReady +True`,
		`/logs +Ready +-{20} +0% +2Ki of 1Gi, 1 of 16384 objects`, `/data +BelowThreshold +#{10}-{10} +50% +pvc/data, 10Gi`, `/shop +Ready +#{20} 100% +2 of 2 ready`,
	} {
		require.Regexp(t, line, screen)
	}
	require.NotRegexp(t, "Needs attention|\x1b|█", screen)
	require.Contains(t, s.Run("status", "-o", "json"), `"percent": 50`)
	require.NotRegexp(t, "(?m)^(fault|unknown)", s.Run("doctor"))

	t.Log("Trouble shows in status, doctor and the metrics")
	causeTrouble(t, s)
	require.Regexp(t, `(?s)Needs attention.*policy \S+/data: .*ceiling.*policy \S+/absent: `, s.Run("status"))
	requireDoctorFinds(t, s)
	requireMonitoringWorks(t, s, leader)
	metrics, err := leader.Get(t.Context(), "/metrics")
	require.NoError(t, err)
	require.Contains(t, metrics, `policy="absent"`)
	s.Delete(policies, "absent")
	sandboxtest.Eventually(t, func() error {
		if metrics, err := leader.Get(t.Context(), "/metrics"); err != nil || strings.Contains(metrics, `policy="absent"`) {
			return errors.Join(errors.New("a series has outlived its object"), err)
		}
		return nil
	})

	t.Log("The leader hands over")
	require.Regexp(t, `"msg":"Following","leader":"\S+ \(bucket,sts,autoexpand,pipeline\)"`, follower.Log())
	leader.Stop()
	require.NoError(t, leader.Wait())
	require.Contains(t, leader.Log(), "Released the Lease")
	awaitLeader(t, follower)
	s.Delete(sandbox.ConfigMaps, "settings")
	s.Await(sandbox.ConfigMaps, "settings", "{.data.url}", "postgres")

	t.Log("A leader that loses its Lease exits")
	s.In(t, daemon.DefaultNamespace).Patch(leases, daemon.Name, "spec: {holderIdentity: another, leaseDurationSeconds: 600}")
	require.Error(t, follower.Wait())
	require.Contains(t, follower.Log(), "lost the Lease")
}

func awaitLeader(t *testing.T, d *sandbox.Daemon) {
	t.Helper()
	sandboxtest.Eventually(t, func() error {
		if leads, _ := sandboxtest.Metric(t.Context(), d, "platformd_leader"); leads != 1 {
			return errors.New("it does not lead")
		}
		return nil
	})
}

// causeTrouble brings about every state that has a series only while it lasts.
func causeTrouble(t *testing.T, s *sandboxtest.Space) {
	s.Put(policyFormat, "absent", "")
	s.Put(policyFormat, "data", "maxCapacityBytes: 10Gi")
	s.Put("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: slow, annotations: {%s: x}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", node.HoldResize)
	s.Put(policyFormat, "slow", "")
	sandboxtest.Eventually(t, func() error { return cmp.Or(s.Fill(s.Name, "data", 9<<30), s.Fill(s.Name, "slow", 1<<30)) })
	s.AwaitCondition(policies, "absent", ready, "False")
	s.AwaitCondition(policies, "data", ready, "True/CeilingReached")
	s.AwaitCondition(policies, "slow", ready, "True/Resizing")
}

func requireDoctorFinds(t *testing.T, s *sandboxtest.Space) {
	report, _, err := s.Platformd(t, "doctor")
	require.Error(t, err)
	require.Regexp(t, `fault +policies .*\(CeilingReached\)`, report)
	kubelet := httptest.NewUnstartedServer(http.NotFoundHandler())
	kubelet.Config.ErrorLog = log.New(io.Discard, "", 0)
	kubelet.StartTLS()
	defer kubelet.Close()
	global, nodes := s.In(t, ""), corev1.SchemeGroupVersion.WithResource("nodes")
	global.Put("{apiVersion: v1, kind: Node, metadata: {name: kubeadm}}")
	global.Patch(nodes, "kubeadm", "status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}, nodeInfo: {kubeletVersion: v1.34.1}}",
		kubelet.Listener.Addr().(*net.TCPAddr).Port)
	defer global.Delete(nodes, "kubeadm")
	global.Patch(storagev1.SchemeGroupVersion.WithResource("storageclasses"), node.DefaultClass, "allowVolumeExpansion: false")
	global.Delete(rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), "platformd-sts")
	global.Delete(admissionregistrationv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"), "platformd-bucket-id")
	s.In(t, daemon.DefaultNamespace).AwaitRight(daemon.Name, authorizationv1.ResourceAttributes{Verb: "create", Group: "authentication.k8s.io", Resource: "tokenreviews"}, false)

	report, _, err = s.Platformd(t, "doctor")
	require.Error(t, err)
	for _, finding := range []string{
		`kubelets +the kubelet of node kubeadm has a certificate that is self-signed.*\n +fix: set serverTLSBootstrap`,
		`kubelets +kubelets 1.34.0 and 1.34.1 report no volume usage: kubeadm`, `rights +the daemon may not .*create tokenreviews`, `admission .*platformd-bucket-id`,
		`classes .*cannot expand.*\n +fix: .*allowVolumeExpansion`,
	} {
		require.Regexp(t, "fault +"+finding, report)
	}
}

var metricName = regexp.MustCompile(`platformd_[a-z_]+`)

func requireMonitoringWorks(t *testing.T, s *sandboxtest.Space, leader *sandbox.Daemon) {
	rules, err := filepath.Abs("../../deploy/chart/files/alerts.yaml")
	require.NoError(t, err)
	s.In(t, daemon.DefaultNamespace).Put(`{apiVersion: batch/v1, kind: CronJob,
  metadata: {name: never-ran, labels: {platformd.dev/backup: logs}, annotations: {platformd.dev/backup-of: %s/logs, platformd.dev/late-after: 1s}},
  spec: {schedule: "@yearly", suspend: true, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: backup, image: none}]}}}}}}`, s.Name)
	gateway := s.In(t, daemon.DefaultNamespace).Get(corev1.SchemeGroupVersion.WithResource("pods"), storev1.StoreName+"-0-0", "{.status.podIP}:3902")
	prometheus := sandboxtest.Prometheus(t, rules, strings.TrimPrefix(leader.URL, "http://"), gateway)
	ask := func(path string) string {
		response, err := http.Get(prometheus + "/api/v1/" + path)
		require.NoError(t, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", path, reply)
		return string(reply)
	}
	alerts, dashboard := read(t, "deploy/chart/files/alerts.yaml"), read(t, "deploy/chart/files/dashboard.json")
	used := sets.New(metricName.FindAllString(alerts+dashboard, -1)...)
	require.Greater(t, used.Len(), 25)
	var exported sets.Set[string]
	sandboxtest.Eventually(t, func() error {
		exported = sets.New(metricName.FindAllString(ask("label/__name__/values"), -1)...)
		if missing := used.Difference(exported); missing.Len() > 0 {
			return fmt.Errorf("nothing exports %v", sets.List(missing))
		}
		for _, alert := range []string{"PlatformdVolumeCannotGrow", "PlatformdBackupLate"} {
			if !strings.Contains(ask("alerts"), alert) {
				return errors.New(alert + " is not pending")
			}
		}
		return nil
	})
	require.NotContains(t, ask("rules"), `"health":"err"`)
	queries := regexp.MustCompile(`"expr": (".*"),`).FindAllStringSubmatch(dashboard, -1)
	require.Len(t, queries, strings.Count(dashboard, `"expr"`), "some of the dashboard's queries would go untried")
	for _, query := range queries {
		expression, err := strconv.Unquote(strings.ReplaceAll(query[1], "$__rate_interval", "1m"))
		require.NoError(t, err)
		ask("query?query=" + url.QueryEscape(expression))
	}
	for name := range exported {
		require.Contains(t, read(t, "docs/reference.md"), "`"+regexp.MustCompile(`_seconds_(bucket|sum|count)$`).ReplaceAllString(name, "_seconds")+"`")
	}
	alertNames := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1)
	require.NotEmpty(t, alertNames)
	for _, alert := range alertNames {
		require.Contains(t, read(t, "docs/alerts.md"), "## "+alert[1]+"\n")
	}
}
