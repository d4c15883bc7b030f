// Package replica is the main process of a store pod. It writes Garage's configuration, supervises Garage and serves
// the gateway in front of it. It needs no Kubernetes rights.
package replica

import (
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/gateway"
)

// The ports of a store pod.
const (
	GatewayPort = gateway.Port
	RPCPort     = 3901
	HealthPort  = 3902
)

// DefaultRPCTimeout is how long a replica's Garage waits for a peer. Garage's own default is five minutes, for which a
// silent peer would hold up the requests of the other two. A request may wait for it twice in a row.
const DefaultRPCTimeout = 4 * time.Second

// options are a stored format: a pinned helper image gets them from a newer daemon. Add to them, and remove nothing.
type options struct {
	address netip.Addr
	// These five are paths.
	garage  string
	data    string
	scratch string
	tls     string
	root    string

	factor        int
	floor         int64
	shutdownDelay time.Duration
	stallTimeout  time.Duration
	rpcTimeout    time.Duration
}

// Command returns `platformd replica`.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "replica",
		Short: "Run one replica of the store; the daemon starts this in each store pod",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.run(cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	flags := cmd.Flags()
	flags.TextVar(&o.address, "address", netip.Addr{}, "The pod's IP address")
	flags.StringVar(&o.garage, "garage", "/garage", "Path of the Garage binary")
	flags.StringVar(&o.data, "data", "", "Folder of the replica's volume")
	flags.StringVar(&o.scratch, "scratch", "", "Folder for Garage's configuration and sockets")
	flags.StringVar(&o.tls, "tls", "", "Folder with tls.crt and tls.key, which may change at any time")
	flags.StringVar(&o.root, "root", "", "File with the root secret")
	flags.IntVar(&o.factor, "replication-factor", 1, "Copies of each object")
	flags.Int64Var(&o.floor, "floor", 1<<30, "Free bytes that writes must leave on every volume")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 0, "How long to go on serving after SIGTERM")
	flags.DurationVar(&o.stallTimeout, "stall-timeout", 2*time.Minute, "How long a client may send or take nothing in mid-transfer")
	flags.DurationVar(&o.rpcTimeout, "rpc-timeout", DefaultRPCTimeout, "How long Garage waits for a peer, if there is more than one copy")
	for _, name := range []string{"address", "data", "scratch", "tls", "root"} {
		_ = cmd.MarkFlagRequired(name)
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "install PATH",
		Short: "Copy this binary to PATH; Garage's image has no shell to do it",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return install(args[0]) },
	})
	return cmd
}

func install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
