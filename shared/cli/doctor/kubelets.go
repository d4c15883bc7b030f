package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/usage"
)

const selfSignedFix = "set serverTLSBootstrap: true in the kubelets' configuration and approve their CSRs, " +
	"or accept unverified kubelets with the chart's autoexpand.kubeletInsecureTLS=true"

func (e *examination) usageSource() string {
	return cmp.Or(e.flags["usage-source"], usage.SourceKubelet)
}

// checkKubelets reads each node's stats as the daemon would.
func (e *examination) checkKubelets(ctx context.Context) {
	nodes, err := e.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if e.skipped("kubelets", err) {
		return
	}
	var blind []string
	for _, node := range nodes.Items {
		if v, err := utilversion.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err == nil && v.Major() == 1 && v.Minor() == 34 && v.Patch() < 2 {
			blind = append(blind, node.Name)
		}
	}
	if len(blind) > 0 {
		e.fail("kubelets", "kubelets 1.34.0 and 1.34.1 report no volume usage: "+some(blind), "upgrade them to 1.34.2 or later")
	}
	if e.usageSource() == usage.SourcePrometheus {
		return
	}
	kubelets, err := e.kubeletsAsDaemon(ctx)
	if apierrors.IsNotFound(err) {
		e.fail("kubelets", "the account that reads them is missing: "+err.Error(), reinstall)
		return
	}
	if e.skipped("kubelets", err) {
		return
	}
	failures := make([]*usage.Error, len(nodes.Items))
	var reads errgroup.Group
	reads.SetLimit(32)
	for i := range nodes.Items {
		reads.Go(func() error {
			_, err := kubelets.Read(ctx, &nodes.Items[i])
			failures[i], _ = errors.AsType[*usage.Error](err)
			return nil
		})
	}
	_ = reads.Wait()
	e.judgeKubelets(ctx, failures)
}

// kubeletsAsDaemon reads with the account that the daemon would use. Only the API server ever sees the daemon's own token.
func (e *examination) kubeletsAsDaemon(ctx context.Context) (*usage.Kubelets, error) {
	account := usage.StatsAccount
	if e.usageSource() == usage.SourceProxy {
		account = daemon.Name
	}
	token, err := e.kube.CoreV1().ServiceAccounts(e.namespace).CreateToken(ctx, account,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(600))}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	if e.flags["kubelet-ca-file"] != "" {
		return nil, errors.New("the daemon's --kubelet-ca-file cannot be read from here")
	}
	config := rest.AnonymousClientConfig(e.config)
	config.BearerToken = token.Status.Token
	// A node that this machine cannot reach is given up soon, but a busy one has as long as the daemon would give it.
	config.Dial = (&net.Dialer{Timeout: 5 * time.Second}).DialContext
	timeout, err := time.ParseDuration(e.flags["usage-timeout"])
	if err != nil {
		timeout = usage.DefaultTimeout
	}
	return usage.NewKubelets(config, usage.Options{Source: e.usageSource(), Timeout: timeout, KubeletInsecureTLS: e.flags["kubelet-insecure-tls"] == "true"})
}

// judgeKubelets takes nil for each read that succeeded.
func (e *examination) judgeKubelets(ctx context.Context, failures []*usage.Error) {
	byFault := map[usage.Fault][]*usage.Error{}
	for _, failure := range failures {
		if failure != nil {
			byFault[failure.Fault] = append(byFault[failure.Fault], failure)
		}
	}
	switch {
	case len(byFault) == 0:
		e.pass("kubelets", "all %d report their volumes to the daemon", len(failures))
		return
	case len(byFault[usage.Unreachable]) < len(failures) || e.usageSource() != usage.SourceKubelet:
	case e.kubeadmLeavesSelfSigned(ctx):
		e.fail("kubelets", "kubeadm's configuration leaves the kubelets with self-signed certificates, so no volume is protected", selfSignedFix)
		return
	default:
		e.skipped("kubelets", errors.New("none can be reached from this machine; the check of the policies shows what the daemon finds"))
		return
	}
	for _, kind := range slices.Sorted(maps.Keys(byFault)) {
		first := byFault[kind][0]
		fix := first.Fix
		if kind == usage.Untrusted && e.usageSource() == usage.SourceKubelet {
			fix = selfSignedFix
		}
		e.fail("kubelets", fmt.Sprintf("%s (%d of %d nodes), so the volumes there are not protected", first.Summary, len(byFault[kind]), len(failures)), fix)
	}
}

func (e *examination) kubeadmLeavesSelfSigned(ctx context.Context) bool {
	configMap, err := e.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubelet-config", metav1.GetOptions{})
	var kubelet struct {
		Bootstrap bool   `json:"serverTLSBootstrap"`
		CertFile  string `json:"tlsCertFile"`
	}
	return err == nil && e.flags["kubelet-insecure-tls"] != "true" &&
		yaml.Unmarshal([]byte(configMap.Data["kubelet"]), &kubelet) == nil && !kubelet.Bootstrap && kubelet.CertFile == ""
}
