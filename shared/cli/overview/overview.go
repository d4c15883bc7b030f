// Package overview is `platformd status`.
package overview

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	expandv1 "github.com/platformd/platformd/autoexpand/v1alpha1"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
)

// report is the output of -o json. A section is absent if its part is not installed.
type report struct {
	Leader *daemon.Leader `json:"leader"`
	// PartsWithoutLeader do no work, because only followers run them.
	PartsWithoutLeader []string `json:"partsWithoutLeader,omitempty"`
	Store              *store   `json:"store,omitempty"`
	Buckets            []row    `json:"buckets,omitzero"`
	Volumes            []row    `json:"volumes,omitzero"`
	Runs               []row    `json:"runs,omitzero"`
	// Hidden says what the user may not read.
	Hidden []string `json:"hidden,omitempty"`
}

type store struct {
	Replicas         int32                    `json:"replicas"`
	ReadyReplicas    int32                    `json:"readyReplicas"`
	AskedBytes       int64                    `json:"askedBytes"`
	ProvisionedBytes int64                    `json:"provisionedBytes"`
	UsedBytes        *int64                   `json:"usedBytes,omitempty"`
	Retained         []storev1.RetainedBucket `json:"retained,omitempty"`
	Conditions       []metav1.Condition       `json:"conditions"`
}

// row is a bucket, a policy or a Run.
type row struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Ready     bool   `json:"ready"`
	State     string `json:"state"`
	// Percent is how full a bucket or volume is, or how much of a Run is ready. It is absent when unknown.
	Percent *int   `json:"percent,omitempty"`
	Figures string `json:"figures"`
	// Attention says what is wrong, if anything is.
	Attention string `json:"attention,omitempty"`
}

// Command returns `platformd status`.
func Command(conn *cli.Connection) *cobra.Command {
	var all bool
	cmd := &cobra.Command{Use: "status", Short: "Show the store, buckets, volumes and runs on one screen; all namespaces unless -n is given", Args: cobra.NoArgs}
	format := cli.FormatFlag(cmd)
	conn.AllowSystemNamespace(cmd)
	conn.AllowAllNamespaces(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "In a terminal, list every row and not only the first ten of each section")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var namespace string
		if cmd.Flags().Changed("namespace") {
			if namespace, err = conn.Namespace(); err != nil {
				return err
			}
		}
		r, err := gather(cmd.Context(), conn, namespace)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		return cli.Print(out, *format, r, func() error {
			_, err := io.WriteString(out, screen{painter: cli.PainterFor(out), terminal: cli.IsTerminal(out), all: all}.draw(r))
			return err
		})
	}
	return cmd
}

func gather(ctx context.Context, conn *cli.Connection, namespace string) (r report, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	config, err := conn.Config()
	if err != nil {
		return r, err
	}
	client, err := conn.Kube()
	if err != nil {
		return r, err
	}
	leadership, err := daemon.ReadLeadership(ctx, client, conn.SystemNamespace())
	if mayNotRead(err, "leases") {
		r.Hidden = append(r.Hidden, "leases")
	} else if err != nil {
		return r, err
	}
	r.Leader, r.PartsWithoutLeader = leadership.Leader, leadership.PartsWithoutLeader
	var errs [4]error
	var stores []store
	stores, errs[0] = list(ctx, &r, config, storev1.Modules, "", storeOf)
	r.Buckets, errs[1] = list(ctx, &r, config, bucketv1.SystemBuckets, namespace, bucketRow)
	r.Volumes, errs[2] = list(ctx, &r, config, expandv1.WavePvcAutoExpansions, namespace, volumeRow)
	r.Runs, errs[3] = list(ctx, &r, config, pipelinev1.Runs, namespace, runRow)
	if len(stores) > 0 {
		r.Store = &stores[0]
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return r, err
	}
	hasAnyCRD := stores != nil || r.Buckets != nil || r.Volumes != nil || r.Runs != nil
	if !hasAnyCRD && r.Hidden == nil {
		return r, errors.New("platformd is not installed in this cluster; install it with the Helm chart, or check --context")
	}
	return r, nil
}

// mayNotRead reports whether the user lacks the right on this resource. A refused --as is Forbidden too, but names the
// resource "users" or the like.
func mayNotRead(err error, resource string) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(refusal) {
		return false
	}
	details := refusal.Status().Details
	return details == nil || details.Kind == "" || details.Kind == resource
}

// list returns nil for a kind that is not installed, or that the user may not read.
func list[T kube.Object, R any](ctx context.Context, r *report, config *rest.Config, resource schema.GroupVersionResource, namespace string, convert func(T) R) ([]R, error) {
	client, err := kube.NewClient[T](config, resource)
	if err != nil {
		return nil, err
	}
	objects, err := client.List(ctx, namespace, metav1.ListOptions{})
	switch {
	case mayNotRead(err, resource.Resource):
		r.Hidden = append(r.Hidden, resource.Resource)
		return nil, nil
	case kube.IsUnknownResource(err):
		return nil, nil
	}
	converted := make([]R, len(objects))
	for i, object := range objects {
		converted[i] = convert(object)
	}
	return converted, kube.Explain(err, resource.GroupResource())
}
