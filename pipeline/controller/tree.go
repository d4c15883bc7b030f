package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/controller/plan"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
)

// view is a Run as the commands show it.
type view struct {
	Run       string            `json:"run"`
	Phase     v1alpha1.RunPhase `json:"phase"`
	Message   string            `json:"message,omitempty"`
	Resources []entry           `json:"resources"`
}

type entry struct {
	ID        string               `json:"id"`
	Object    v1alpha1.Target      `json:"object"`
	Phase     v1alpha1.RecordPhase `json:"phase"`
	Message   string               `json:"message,omitempty"`
	Parent    string               `json:"parent,omitempty"`
	DependsOn []string             `json:"dependsOn,omitempty"`
	Flows     []v1alpha1.Flow      `json:"flows,omitempty"`
	KeptUntil *metav1.Time         `json:"keptUntil,omitempty"`
}

func (s runRef) view(ctx context.Context) (view, error) {
	run, records, err := s.read(ctx)
	if err != nil {
		return view{}, err
	}
	v := view{Run: s.name, Phase: v1alpha1.RunKept, Message: "The Run is gone."}
	parents := map[string]string{}
	ready := sets.New[string]()
	for _, record := range records {
		for _, child := range record.Spec.Children {
			parents[child] = record.Spec.ID
		}
	}
	for _, record := range records {
		spec := record.Spec
		e := entry{
			ID:        spec.ID,
			Object:    spec.Target,
			Phase:     cmp.Or(record.Status.Phase, v1alpha1.RecordConverging),
			Message:   readyMessage(record.Status.Conditions),
			Parent:    cmp.Or(spec.Parent, parents[spec.ID]),
			DependsOn: spec.DependsOn,
			Flows:     spec.Flows,
			KeptUntil: spec.KeptUntil,
		}
		v.Resources = append(v.Resources, e)
		if e.Phase == v1alpha1.RecordReady {
			ready.Insert(e.ID)
		}
	}
	if run != nil {
		v.Phase = cmp.Or(run.Status.Phase, v1alpha1.RunProgressing)
		v.Message = readyMessage(run.Status.Conditions)
		v.addPending(run, ready)
	}
	slices.SortFunc(v.Resources, func(a, b entry) int { return cmp.Compare(a.ID, b.ID) })
	return v, nil
}

// addPending adds the resources that have no Record yet.
func (v *view) addPending(run *v1alpha1.Run, ready sets.Set[string]) {
	if v.Phase == v1alpha1.RunEnding || v.Phase == v1alpha1.RunExpired {
		return
	}
	declarations, _ := plan.Compile(run, nil) // The Run's message has the errors.
	for _, d := range declarations {
		spec := d.Spec
		if slices.ContainsFunc(v.Resources, func(e entry) bool { return e.ID == spec.ID }) {
			continue
		}
		e := entry{ID: spec.ID, Object: spec.Target, Phase: v1alpha1.RecordPending, Parent: spec.Parent, DependsOn: spec.DependsOn, Flows: spec.Flows}
		if awaited := slices.DeleteFunc(slices.Clone(spec.DependsOn), ready.Has); len(awaited) > 0 {
			e.Message = "it waits for " + strings.Join(awaited, ", ")
		}
		for _, blocker := range run.Status.Blockers {
			if blocker.ID == e.ID {
				e.Phase = blocker.Phase
				e.Message = cmp.Or(e.Message, blocker.Message)
			}
		}
		v.Resources = append(v.Resources, e)
	}
}

func readyMessage(conditions []metav1.Condition) string {
	return ptr.Deref(meta.FindStatusCondition(conditions, v1alpha1.ConditionReady), metav1.Condition{}).Message
}

func (v view) printTree(out io.Writer) error {
	rows := [][]string{{"RESOURCE", "OBJECT", "STATE", "DETAIL"}, {v.Run, "Run", string(v.Phase), v.Message}}
	children := map[string][]entry{}
	for _, e := range v.Resources {
		if !slices.ContainsFunc(v.Resources, func(other entry) bool { return other.ID == e.Parent }) {
			e.Parent = ""
		}
		children[e.Parent] = append(children[e.Parent], e)
	}
	var add func(parent, indent string)
	add = func(parent, indent string) {
		siblings := children[parent]
		delete(children, parent)
		for i, e := range siblings {
			branch, trunk := "├─ ", "│  "
			if i == len(siblings)-1 {
				branch, trunk = "└─ ", "   "
			}
			if e.KeptUntil != nil {
				e.Message = strings.TrimSuffix("kept until "+e.KeptUntil.UTC().Format(time.RFC3339)+"; "+e.Message, "; ")
			}
			rows = append(rows, []string{indent + branch + e.ID, e.Object.String(), string(e.Phase), e.Message})
			add(e.ID, indent+trunk)
		}
	}
	add("", "")
	return cli.Table(out, rows)
}

func treeCommand(conn *cli.Connection) *cobra.Command {
	var format *cli.Format
	var follow bool
	cmd := runCommand(conn, "tree", "Show a Run's resources, their states and what blocks them", func(cmd *cobra.Command, s runRef) error {
		out := cmd.OutOrStdout()
		var last view
		for {
			v, err := s.view(cmd.Context())
			switch {
			case last.Run != "" && errors.Is(err, errNoRun):
				fmt.Fprintf(cmd.ErrOrStderr(), "run/%s is gone\n", s.name)
				return nil
			case last.Run != "" && cmd.Context().Err() != nil:
				return nil
			case err != nil:
				return err
			case !reflect.DeepEqual(v, last):
				if follow && cli.IsTerminal(out) {
					fmt.Fprint(out, "\x1b[H\x1b[2J")
				}
				if err := cli.Print(out, *format, v, func() error { return v.printTree(out) }); err != nil || !follow {
					return err
				}
			}
			last = v
			select {
			case <-cmd.Context().Done():
			case <-time.After(time.Second):
			}
		}
	})
	format = cli.FormatFlag(cmd)
	cmd.Flags().BoolVarP(&follow, "watch", "w", false, "Show the tree again whenever it changes, until the Run is gone")
	return cmd
}
