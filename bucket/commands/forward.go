package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
)

// tokenRenewal is well within the hour that a token lasts.
const tokenRenewal = 10 * time.Minute

func forwardCommand(conn *cli.Connection) *cobra.Command {
	var account string
	var s3Port, stsPort uint16
	cmd := &cobra.Command{
		Use:   "forward NAME",
		Short: "Serve a bucket's S3 and STS endpoints on this machine, and print the settings for an AWS client",
		Args:  cli.OneName("SystemBucket"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(conn)
			if err != nil {
				return err
			}
			settings, err := c.connection(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			dir, err := os.MkdirTemp("", "platformd-forward-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			f := forwarder{cluster: c, cmd: cmd, bucket: args[0], account: account, dir: dir}
			return f.run(cmd.Context(), settings, s3Port, stsPort)
		},
	}
	cmd.Flags().StringVar(&account, "service-account", "default", "Account to act as: NAME or NAMESPACE/NAME")
	cmd.Flags().Uint16Var(&s3Port, "s3-port", 0, "Local port of S3 (default any free one)")
	cmd.Flags().Uint16Var(&stsPort, "sts-port", 0, "Local port of STS (default any free one)")
	return cmd
}

// forwarder serves a bucket's endpoints on loopback, and keeps a token and the CA in dir.
type forwarder struct {
	cluster
	cmd     *cobra.Command
	bucket  string
	account string
	dir     string
}

func (f forwarder) run(ctx context.Context, settings map[string]string, s3Port, stsPort uint16) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := f.renewFiles(ctx); err != nil {
		return err
	}
	s3URL, s3Err := f.serve(ctx, settings[v1alpha1.KeyEndpoint], s3Port)
	stsURL, stsErr := f.serve(ctx, settings[v1alpha1.KeySTSEndpoint], stsPort)
	if err := cmp.Or(s3Err, stsErr); err != nil {
		return err
	}
	out := f.cmd.OutOrStdout()
	for _, name := range []string{v1alpha1.KeyBucket, v1alpha1.KeyAWSRegion, v1alpha1.KeyAWSRoleARN} {
		export(out, name, settings[name])
	}
	export(out, v1alpha1.KeyAWSEndpointS3, s3URL)
	export(out, v1alpha1.KeyAWSEndpointSTS, stsURL)
	export(out, "AWS_CA_BUNDLE", f.caFile())
	export(out, "AWS_WEB_IDENTITY_TOKEN_FILE", f.tokenFile())
	fmt.Fprintln(out, "# Paste the above into another shell, then try: aws s3 ls s3://$S3_BUCKET. Ctrl-C stops forwarding.")
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tokenRenewal):
		}
		if err := f.renewFiles(ctx); err != nil {
			f.cmd.PrintErrln("could not renew the token and the CA:", err)
		}
	}
}

func (f forwarder) tokenFile() string { return filepath.Join(f.dir, "token") }

func (f forwarder) caFile() string { return filepath.Join(f.dir, "ca.crt") }

// renewFiles does what the kubelet does for a pod.
func (f forwarder) renewFiles(ctx context.Context) error {
	token, err := f.token(ctx, f.account)
	if err != nil {
		return err
	}
	if err := replaceFile(f.tokenFile(), token); err != nil {
		return err
	}
	settings, err := f.connection(ctx, f.bucket)
	if err != nil {
		return err
	}
	return replaceFile(f.caFile(), settings[v1alpha1.KeyCACert])
}

// replaceFile renames the content into place, so that a client never reads half of it.
func replaceFile(path, content string) error {
	temporary := path + ".new"
	if err := os.WriteFile(temporary, []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// serve passes TLS through untouched: the servers' certificates name 127.0.0.1 too.
func (f forwarder) serve(ctx context.Context, endpoint string, port uint16) (url string, _ error) {
	dial, err := f.dialerFor(endpoint)
	if err != nil {
		return "", err
	}
	probe, err := dial(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot reach %s: %w", endpoint, err)
	}
	_ = probe.Close()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return "", fmt.Errorf("choose another port with --s3-port or --sts-port: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go f.relay(ctx, client, dial)
		}
	}()
	return "https://" + listener.Addr().String(), nil
}

func (f forwarder) relay(ctx context.Context, client net.Conn, dial dialer) {
	defer client.Close()
	server, err := dial(ctx)
	if err != nil {
		f.cmd.PrintErrln("could not forward a connection:", err)
		return
	}
	// An error of either side means only that the connection is over.
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
