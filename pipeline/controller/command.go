package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/platformd/platformd/pipeline/controller/plan"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/kube"
)

// Command returns `platformd pipeline`.
func Command(conn *cli.Connection) *cobra.Command {
	cmd := &cobra.Command{Use: "pipeline", Short: "Check, inspect and release Runs"}
	cmd.AddCommand(validateCommand(), treeCommand(conn), eventsCommand(conn), graphCommand(conn), releaseCommand(conn))
	return cmd
}

func validateCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "validate -f FILE", Short: "Check the Runs in a file, without a cluster", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			source := cmd.InOrStdin()
			if name != "-" {
				file, err := os.Open(name)
				if err != nil {
					return err
				}
				defer file.Close()
				source = file
			}
			content, err := io.ReadAll(io.LimitReader(source, plan.MaxFileBytes+1))
			if err != nil {
				return err
			}
			runs, err := plan.Validate(content)
			if err != nil {
				return fmt.Errorf("%s: %s", name, strings.NewReplacer(":\n", ":", "\n", "; ").Replace(err.Error()))
			}
			for _, run := range runs {
				fmt.Fprintf(cmd.OutOrStdout(), "run/%s is valid; resources: %d\n", cmp.Or(run.Name, run.GenerateName), len(run.Spec.Resources))
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&name, "filename", "f", "", "File to check, or - for standard input")
	_ = cmd.MarkFlagRequired("filename")
	return cmd
}

// runRef is the Run that a command was asked about.
type runRef struct {
	api             *engine.Home
	namespace, name string
}

func runCommand(conn *cli.Connection, use, short string, run func(*cobra.Command, runRef) error) *cobra.Command {
	return &cobra.Command{
		Use: use + " RUN", Short: short, Args: cli.OneName("Run"),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := conn.Config()
			if err != nil {
				return err
			}
			s := runRef{name: strings.TrimPrefix(args[0], "run/")}
			if s.namespace, err = conn.Namespace(); err != nil {
				return err
			}
			if s.api, err = engine.NewHome(config); err != nil {
				return err
			}
			return run(cmd, s)
		},
	}
}

var errNoRun = errors.New("there is no Run")

// read returns a nil Run if only what it kept is left.
func (s runRef) read(ctx context.Context) (*v1alpha1.Run, []*v1alpha1.Record, error) {
	records, err := s.api.RecordsOf(ctx, s.namespace, s.name)
	if err != nil {
		return nil, nil, err
	}
	run, err := s.api.Runs.In(s.namespace).Get(ctx, s.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && len(records) > 0:
		return nil, records, nil
	case apierrors.IsNotFound(err):
		return nil, nil, fmt.Errorf("%w %s in the namespace %s; see `kubectl get runs -A`", errNoRun, s.name, s.namespace)
	}
	return run, records, kube.Explain(err, v1alpha1.Runs.GroupResource())
}

func eventsCommand(conn *cli.Connection) *cobra.Command {
	var format *cli.Format
	cmd := runCommand(conn, "events", "List what has happened to a Run's resources, oldest first", func(cmd *cobra.Command, s runRef) error {
		events, err := s.api.EventsOf(cmd.Context(), s.namespace, s.name)
		if err != nil {
			return err
		}
		_, records, err := s.read(cmd.Context())
		if err != nil && (len(events) == 0 || !errors.Is(err, errNoRun)) {
			return err
		}
		ids := map[string]string{}
		for _, record := range records {
			ids[record.Name] = record.Spec.ID
		}
		return cli.Print(cmd.OutOrStdout(), *format, events, func() error {
			rows := [][]string{{"AGE", "TYPE", "RESOURCE", "EVENT", "MESSAGE"}}
			for _, e := range events {
				about := cmp.Or(ids[e.InvolvedObject.Name], e.InvolvedObject.Name)
				rows = append(rows, []string{duration.HumanDuration(time.Since(e.LastTimestamp.Time)), e.Type, about, e.Reason, e.Message})
			}
			return cli.Table(cmd.OutOrStdout(), rows)
		})
	})
	format = cli.FormatFlag(cmd)
	return cmd
}

func releaseCommand(conn *cli.Connection) *cobra.Command {
	return runCommand(conn, "release", "Have the daemon remove what a Run has kept", func(cmd *cobra.Command, s runRef) error {
		_, records, err := s.read(cmd.Context())
		if err != nil {
			return err
		}
		kept := slices.DeleteFunc(records, func(r *v1alpha1.Record) bool { return r.Spec.KeptUntil == nil })
		if len(kept) == 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "run/%s keeps nothing\n", s.name)
		}
		// The daemon orders only the removals that it knows of, so it must hear of dependents first.
		for _, record := range engine.InRemovalOrder(kept) {
			err := s.api.Records.In(s.namespace).Delete(cmd.Context(), record.Name, *metav1.NewPreconditionDeleteOptions(string(record.UID)))
			if err != nil && !apierrors.IsNotFound(err) {
				return kube.Explain(err, v1alpha1.Records.GroupResource())
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is being removed\n", cli.OneLine(record.Spec.Target.String()))
		}
		return nil
	})
}
