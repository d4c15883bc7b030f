// Package dev is `platformd dev`: the sandbox with the daemon in it, and the tour.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/programs"
)

const daemonTimeout = 2 * time.Minute

type options struct {
	dir      string
	demo     bool
	noDaemon bool
	nodes    int
	runArgs  []string
}

// Command returns `platformd dev`. It takes the flags of run and passes them on.
func Command(run *cobra.Command) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "dev [parts] [flags of run]",
		Short: "Run a local sandbox cluster and the daemon in it",
		Long: "Run a local cluster (real etcd, kube-apiserver, kube-controller-manager and Garage, with a\n" +
			"stand-in node) and the daemon in it. It needs Linux, but neither Docker nor root. Missing\n" +
			"programs are installed once, with micromamba, mamba or conda.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseConnectionFlags(cmd); err != nil {
				return err
			}
			o.runArgs = append(args, changedFlags(cmd.Flags(), run.LocalFlags())...)
			if o.noDaemon && (o.demo || len(o.runArgs) > 0) {
				return errors.New("--no-daemon leaves the daemon to you; drop it, or drop --demo and the arguments of run")
			}
			if o.nodes < 1 || o.nodes > node.MaxNodes {
				return fmt.Errorf("--nodes is %d; give a number from 1 to %d", o.nodes, node.MaxNodes)
			}
			if o.demo && len(args) > 0 {
				return errors.New("the tour needs all parts; name none with --demo")
			}
			return o.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&o.dir, "dir", "", "Folder for the cluster's data and logs (default one in the user's cache; with --demo, a temporary one)")
	cmd.Flags().BoolVar(&o.demo, "demo", false, "Run a narrated tour of all parts, check every step, and exit")
	cmd.Flags().BoolVar(&o.noDaemon, "no-daemon", false, "Start only the cluster; run the daemon yourself with \". DIR/env && platformd run\"")
	cmd.Flags().IntVar(&o.nodes, "nodes", 1, "How many stand-in nodes to run; with several, kube-scheduler places the pods")
	run.Flags().VisitAll(func(flag *pflag.Flag) {
		passed := *flag
		passed.Hidden = true
		cmd.Flags().AddFlag(&passed)
	})
	return cmd
}

// refuseConnectionFlags fails if a flag of the root command is set. All of those choose a cluster, a user or a namespace.
func refuseConnectionFlags(cmd *cobra.Command) (err error) {
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("the sandbox is a cluster of its own; drop --%s, or use `platformd run` for another cluster", flag.Name)
		}
	})
	return err
}

// changedFlags writes out again those of given that were set and belong to run.
func changedFlags(given, run *pflag.FlagSet) (args []string) {
	given.Visit(func(flag *pflag.Flag) {
		if run.Lookup(flag.Name) == nil {
			return
		}
		values := []string{flag.Value.String()}
		if slice, ok := flag.Value.(pflag.SliceValue); ok {
			values = slice.GetSlice()
		} else if flag.Value.Type() == "stringToString" {
			values[0] = values[0][1 : len(values[0])-1] // It prints as [a=b,c=d].
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}

func (o options) run(ctx context.Context, out, progress io.Writer) (err error) {
	klog.SetLogger(logr.Discard())
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	temporary := o.dir == "" && o.demo
	if o.dir, err = o.folder(); err != nil {
		return err
	}

	began := time.Now()
	s, err := sandbox.Start(ctx, sandbox.Options{Dir: o.dir, Platformd: binary, Progress: progress, Nodes: o.nodes})
	if err == nil {
		err = o.serve(ctx, s, out, began)
		s.Stop()
	}
	if temporary {
		_ = os.Remove(o.dir)
		if err == nil || ctx.Err() != nil { // After a failure, the logs stay.
			_ = os.RemoveAll(o.dir)
		}
	}
	switch {
	case ctx.Err() == nil:
		return err
	case o.demo:
		return errors.New("the tour was interrupted")
	}
	return nil
}

func (o options) folder() (string, error) {
	switch {
	case o.dir != "":
		return o.dir, nil
	case o.demo:
		return os.MkdirTemp("", "platformd-demo-")
	}
	cache, err := programs.Cache()
	return filepath.Join(cache, "sandbox"), err
}

func (o options) serve(ctx context.Context, s *sandbox.Sandbox, out io.Writer, began time.Time) error {
	if err := s.WriteEnv(); err != nil {
		return err
	}
	// Only the first start may end the sandbox. It is the one that shows a bad flag.
	if !o.noDaemon {
		if err := o.startDaemon(ctx, s); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintf(out, "ready in %.0f s, in %s\n", time.Since(began).Seconds(), s.Dir)
	if o.demo {
		return tour(ctx, s, out)
	}
	o.suggest(s, out)
	s.Supervise(ctx, out)
	return nil
}

func (o options) startDaemon(ctx context.Context, s *sandbox.Sandbox) error {
	d, err := s.StartDaemon(o.runArgs...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	return d.AwaitReady(ctx)
}

func (o options) suggest(s *sandbox.Sandbox, out io.Writer) {
	in := func(name string) string { return sandbox.Quote(filepath.Join(s.Dir, name)) }
	if o.noDaemon {
		_, _ = fmt.Fprintf(out, "\nRun the daemon:\n\n  . %s && platformd run\n", in("env"))
	}
	_, _ = fmt.Fprintf(out, `
In another terminal, try:

  . %s
  kubectl label namespace default heritage=deckhouse
  echo '{"apiVersion": "storage.deckhouse.io/v1alpha1", "kind": "SystemBucket", "metadata": {"name": "logs"}}' | kubectl apply -f -
  platformd status

Logs are in %s. Ctrl-C stops the sandbox; its data stays.
`, in("shell"), in("logs"))
}
