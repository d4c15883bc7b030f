package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/inject"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/daemon"
)

// maxManifest is far above what an API server would store.
const maxManifest = 32 << 20

func injectCommand(conn *cli.Connection) *cobra.Command {
	var options inject.Options
	var file string
	cmd := &cobra.Command{
		Use:   "inject [NAMESPACE/]BUCKET -f FILE",
		Short: "Print a manifest with the agent added to its pods",
		Long: "Print a manifest with the agent added to its pods.\n\n" +
			"The bucket is in NAMESPACE, or else in that of --namespace, or else in the workload's own. Each container gets\n" +
			"the fixed key, the endpoint and the bucket's name as variables. Comments and order stay, and injecting again\n" +
			"changes only what other flags ask for. The pod's account still needs `platformd bucket grant`.",
		Example: "  platformd bucket inject logs -f app.yaml | kubectl apply -f -",
		Args:    cli.OneName("SystemBucket"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Namespace, err = conn.Namespace(); err != nil {
				return err
			}
			if options.Bucket, err = parseBucket(args[0]); err != nil {
				return err
			}
			if options.Bucket.Namespace == "" && cmd.Flags().Changed("namespace") {
				options.Bucket.Namespace = options.Namespace
			}
			options.DropTLS = cmd.Flags().Changed("tls") && !options.TLS
			options.DropKeySecret = cmd.Flags().Changed("key-secret") && options.KeySecret == ""
			options.DefaultImage = sync.OnceValues(func() (string, error) { return daemonImage(cmd.Context(), conn) })
			manifest, err := readManifest(cmd, file)
			if err != nil {
				return err
			}
			result, err := inject.Inject(manifest, options)
			if err != nil {
				return err
			}
			for _, note := range result.Notes {
				cmd.PrintErrln("note:", cli.OneLine(note))
			}
			_, err = cmd.OutOrStdout().Write(result.Manifest)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&file, "filename", "f", "", "Manifest in YAML or JSON, or - for standard input")
	flags.StringVar(&options.Image, "image", "", "Image of platformd for the agent (default that of an agent that is there, or else the daemon's)")
	flags.StringSliceVar(&options.Containers, "container", nil, "Containers that get the variables. Pods with none of them are left alone (default all)")
	flags.StringVar(&options.Listen, "listen", "", "The agent's address. One beyond loopback needs --key-secret (default 127.0.0.1 and the first free port from 9000)")
	flags.BoolVar(&options.TLS, "tls", false, "Serve TLS, and give the containers the CA in AWS_CA_BUNDLE")
	flags.StringVar(&options.KeySecret, "key-secret", "", "Secret whose AWS_SECRET_ACCESS_KEY replaces the fixed secret key. A pod with hostNetwork needs it")
	flags.DurationVar(&options.KeyLifetime, "key-lifetime", 0, "How long each of the agent's temporary keys lasts (default 30m)")
	_ = cmd.MarkFlagRequired("filename")
	return cmd
}

// parseBucket reads NAME or NAMESPACE/NAME.
func parseBucket(text string) (cache.ObjectName, error) {
	bucket := cache.ObjectName{Name: text}
	checked := cache.NewObjectName(metav1.NamespaceDefault, text)
	if namespace, name, found := strings.Cut(text, "/"); found {
		bucket = cache.NewObjectName(namespace, name)
		checked = bucket
	}
	if !isValidName(checked) {
		return bucket, fmt.Errorf("%q cannot be a SystemBucket; give NAME or NAMESPACE/NAME", text)
	}
	return bucket, nil
}

func readManifest(cmd *cobra.Command, path string) ([]byte, error) {
	source := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("--filename: %w", err)
		}
		defer file.Close()
		source = file
	}
	manifest, err := io.ReadAll(io.LimitReader(source, maxManifest+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("--filename must name one file: %w", err)
	case len(manifest) > maxManifest:
		return nil, fmt.Errorf("the manifest is over %s; split it", cli.Bytes(maxManifest))
	}
	return manifest, nil
}

// daemonImage returns an image that the cluster is known to pull.
func daemonImage(ctx context.Context, conn *cli.Connection) (image string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("name platformd's image with --image, since the daemon's could not be read: %w", err)
		}
	}()
	client, err := conn.Kube()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	deployment, err := client.AppsV1().Deployments(conn.SystemNamespace()).Get(ctx, daemon.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	for _, container := range deployment.Spec.Template.Spec.Containers {
		if container.Name == daemon.Name {
			return container.Image, nil
		}
	}
	return "", errors.New("its Deployment has no container " + daemon.Name)
}
