// Package doctor is `platformd doctor`.
package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/kube"
)

type verdict string

const (
	passed verdict = "ok"
	// unknown is a check that this user, or this machine, cannot make.
	unknown verdict = "unknown"
	// warning is a danger that may be intended. It does not fail the command.
	warning verdict = "warning"
	fault   verdict = "fault"
)

type finding struct {
	Check   string  `json:"check"`
	Verdict verdict `json:"verdict"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
}

// examination is one run of the checks.
type examination struct {
	config    *rest.Config
	kube      kubernetes.Interface
	namespace string
	// shipped has the objects of the plain manifests, which say what an installation needs.
	shipped []unstructured.Unstructured
	// parts and flags are those of the installed daemon.
	parts []string
	flags map[string]string

	findings []finding
}

// Command returns `platformd doctor`. manifests are those that ship with this build.
func Command(conn *cli.Connection, manifests ...[]byte) *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check the installation and the cluster, and print the fix for each fault", Args: cobra.NoArgs}
	format := cli.FormatFlag(cmd)
	conn.AllowSystemNamespace(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		e := &examination{namespace: conn.SystemNamespace(), flags: map[string]string{}}
		if e.config, err = conn.Config(); err != nil {
			return err
		}
		e.config.Timeout = 30 * time.Second
		if e.kube, err = kubernetes.NewForConfig(e.config); err != nil {
			return err
		}
		if e.shipped, err = decode(manifests); err != nil {
			return err
		}
		if err := e.run(cmd.Context()); err != nil {
			return err
		}
		if err := cli.Print(cmd.OutOrStdout(), *format, e.findings, func() error { return e.print(cmd.OutOrStdout()) }); err != nil {
			return err
		}
		if slices.ContainsFunc(e.findings, func(f finding) bool { return f.Verdict == fault }) {
			return errors.New("some checks have failed; the fix is printed under each")
		}
		return nil
	}
	return cmd
}

func decode(manifests [][]byte) (objects []unstructured.Unstructured, _ error) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(bytes.Join(manifests, []byte("\n---\n")))); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		} else if object != nil {
			objects = append(objects, *object)
		}
	}
}

func (e *examination) run(ctx context.Context) error {
	if err := e.checkVersion(); err != nil {
		return kube.Explain(err, schema.GroupResource{Resource: "version"})
	}
	e.checkDaemon(ctx)
	e.checkDefinitions(ctx)
	e.checkRights(ctx)
	if e.runs("autoexpand") {
		e.checkKubelets(ctx)
		e.checkPolicies(ctx)
	}
	if e.runs("bucket") {
		e.checkStore(ctx)
		e.checkLifecycles(ctx)
	}
	if e.runs("sts") {
		e.checkWildcards(ctx)
	}
	return nil
}

func (e *examination) runs(part string) bool {
	return len(e.parts) == 0 || slices.Contains(e.parts, part)
}

func (e *examination) pass(check, format string, args ...any) {
	e.findings = append(e.findings, finding{Check: check, Verdict: passed, Message: fmt.Sprintf(format, args...)})
}

func (e *examination) fail(check, message, fix string) {
	e.findings = append(e.findings, finding{check, fault, message, fix})
}

func (e *examination) warn(check, message, fix string) {
	e.findings = append(e.findings, finding{check, warning, message, fix})
}

func (e *examination) skip(check, why string) {
	e.findings = append(e.findings, finding{Check: check, Verdict: unknown, Message: "not checked: " + why})
}

// skipped notes a check that could not be made, and reports whether there was an error. A missing CRD has its own check.
func (e *examination) skipped(check string, err error) bool {
	if err != nil && !kube.IsUnknownResource(err) {
		e.skip(check, err.Error())
	}
	return err != nil
}

func (e *examination) print(out io.Writer) error {
	var text strings.Builder
	painter := cli.PainterFor(out)
	tones := map[verdict]cli.Tone{passed: cli.Good, unknown: cli.Busy, warning: cli.Busy, fault: cli.Bad}
	for _, f := range e.findings {
		fmt.Fprintf(&text, "%s %-9s %s\n", painter.Paint(tones[f.Verdict], fmt.Sprintf("%-7s", f.Verdict)), f.Check, cli.OneLine(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(&text, "%17s fix: %s\n", "", cli.OneLine(f.Fix))
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// some lists the first few names.
func some(names []string) string {
	const shown = 4
	if slices.Sort(names); len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
