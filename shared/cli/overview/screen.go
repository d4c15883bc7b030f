package overview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/status"
)

const (
	barWidth = 20
	maxRows  = 10
)

type screen struct {
	painter cli.Painter
	// terminal allows block characters, and cuts long sections short unless all is set.
	terminal, all bool
}

func (s screen) draw(r report) string {
	var text strings.Builder
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	var attention []string
	switch {
	case r.Leader != nil:
		fmt.Fprintf(out, "%s %s\n", s.painter.Paint(cli.Heading, "Leader"), cli.OneLine(r.Leader.String()))
	case !slices.Contains(r.Hidden, "leases"):
		attention = append(attention, "No replica leads, so nothing grows or heals, and what follows may be old. Run `platformd doctor`.")
	}
	if len(r.PartsWithoutLeader) > 0 {
		parts := cli.OneLine(strings.Join(r.PartsWithoutLeader, ", "))
		attention = append(attention, "The leader does not run "+parts+", and followers do no such work. Run `platformd doctor`.")
	}
	if r.Store != nil {
		attention = append(attention, s.drawStore(out, r.Store)...)
	}
	attention = append(attention, s.drawRows(out, "Buckets", "bucket", r.Buckets)...)
	attention = append(attention, s.drawRows(out, "Volumes", "policy", r.Volumes)...)
	attention = append(attention, s.drawRows(out, "Runs", "run", r.Runs)...)
	if len(attention) > 0 {
		fmt.Fprintf(out, "\n%s\n", s.painter.Paint(cli.Heading, "Needs attention"))
	}
	for _, line := range attention {
		fmt.Fprintf(out, "  %s\n", cli.OneLine(line))
	}
	if len(r.Hidden) > 0 {
		fmt.Fprintf(out, "\nYou may not read %s; try -n NAMESPACE.\n", strings.Join(r.Hidden, ", "))
	}
	_ = out.Flush() // It writes to memory.
	return strings.TrimLeft(text.String(), "\n")
}

func (s screen) drawStore(out io.Writer, store *store) (attention []string) {
	figures := fmt.Sprintf("%d of %d replicas ready, %s asked, %s provisioned", store.ReadyReplicas, store.Replicas, cli.Bytes(store.AskedBytes), cli.Bytes(store.ProvisionedBytes))
	if used := store.UsedBytes; used != nil {
		figures += ", " + cli.Bytes(*used) + " used " + s.bar(new(percent(*used, store.ProvisionedBytes)), cli.Good)
	}
	fmt.Fprintf(out, "\n%s %s\n", s.painter.Paint(cli.Heading, "Store"), figures)
	for _, c := range store.Conditions {
		if c.Type == status.Ready {
			continue
		}
		tone := cli.Good
		if c.Status != metav1.ConditionTrue {
			tone = cli.Bad
			if c.Reason != storev1.ReasonWaitingForStorage {
				attention = append(attention, "store: "+c.Message)
			}
		}
		fmt.Fprintf(out, "  %s\t%s\t%s\n", cli.OneLine(c.Type), s.painter.Paint(tone, string(c.Status)), cli.OneLine(c.Reason))
	}
	for _, b := range store.Retained {
		fmt.Fprintf(out, "  retained bucket %s: %s of %s\n", cli.OneLine(b.BucketName), cli.Bytes(b.UsedBytes), cli.Bytes(b.QuotaBytes))
	}
	return attention
}

// drawRows puts what needs attention first, and then the fullest.
func (s screen) drawRows(out io.Writer, title, kind string, rows []row) (attention []string) {
	if rows == nil {
		return nil
	}
	fmt.Fprintf(out, "\n%s (%d)\n", s.painter.Paint(cli.Heading, title), len(rows))
	rows = slices.SortedStableFunc(slices.Values(rows), func(a, b row) int {
		return cmp.Or(min(len(b.Attention), 1)-min(len(a.Attention), 1), ptr.Deref(b.Percent, 0)-ptr.Deref(a.Percent, 0))
	})
	for i, r := range rows {
		if i == maxRows && s.terminal && !s.all {
			fmt.Fprintf(out, "  and %d more; --all lists them\n", len(rows)-i)
			break
		}
		tone, name := cli.Good, r.Namespace+"/"+r.Name
		if r.Attention != "" {
			attention = append(attention, kind+" "+name+": "+r.Attention)
			tone = cli.Busy
			if !r.Ready && r.State != string(pipelinev1.RunProgressing) {
				tone = cli.Bad
			}
		}
		fmt.Fprintf(out, "  %s\t%s\t%s\t%s\n", name, s.painter.Paint(tone, r.State), s.bar(r.Percent, tone), cli.OneLine(r.Figures))
	}
	return attention
}

func (s screen) bar(percent *int, tone cli.Tone) string {
	full, empty, label := "#", "-", "   ?"
	if s.terminal {
		full, empty = "█", "░"
	}
	filled := 0
	if percent != nil {
		filled, label = min(max(*percent, 0), 100)*barWidth/100, fmt.Sprintf("%3d%%", *percent)
	}
	return s.painter.Paint(tone, strings.Repeat(full, filled)+strings.Repeat(empty, barWidth-filled)) + " " + label
}
