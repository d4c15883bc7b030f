package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/pki"
)

const (
	defaultOverlap = 30 * 24 * time.Hour
	// rotationPickUp is how long the command waits for the daemon to take up its request.
	rotationPickUp = 2 * time.Minute
	// kubeletDelay is ample for a changed ConfigMap to reach the files of pods.
	kubeletDelay = 5 * time.Minute
	rotationPoll = 500 * time.Millisecond
)

func rotateCACommand(conn *cli.Connection) *cobra.Command {
	var overlap time.Duration
	var toTheEnd, statusOnly bool
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Replace the CA of S3 and STS, with an overlap in which clients learn the next one",
		Long: "Replace the CA of S3 and STS, with an overlap in which clients learn the next one.\n\n" +
			"The next CA goes into every connection ConfigMap at once, and signs when the overlap is over. Until then,\n" +
			"--overlap changes the overlap of the rotation that is under way; after that it asks for another rotation.\n" +
			"The daemon also rotates the CA unasked, three years before its end.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if overlap < 0 {
				return fmt.Errorf("--overlap is %s; give 0s or more", overlap)
			}
			c, err := connect(conn)
			if err != nil {
				return err
			}
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			rotation, err := c.rotation(ctx)
			if err != nil {
				return err
			}
			given := cmd.Flags().Changed("overlap")
			isIdle := rotation.Phase == pki.PhaseNone && rotation.Request == nil
			if !statusOnly && (given || isIdle) {
				if longest := rotation.LongestOverlap(time.Now()); given && overlap > longest {
					return fmt.Errorf("--overlap is %s, but the CA ends at %s; give at most %s", overlap, rotation.End.Format(time.RFC3339), longest.Truncate(time.Hour))
				}
				if err := c.requestRotation(ctx, out, rotation, overlap); err != nil {
					return err
				}
			} else if !toTheEnd {
				fmt.Fprintln(out, rotation.Describe())
				return nil
			}
			return c.followRotation(ctx, out, toTheEnd)
		},
	}
	cmd.Flags().DurationVar(&overlap, "overlap", defaultOverlap, "Time between the publication of the next CA and its first signature. After a leak, give 0s")
	cmd.Flags().BoolVar(&toTheEnd, "wait", false, "Wait until the old CA has left the ConfigMaps")
	cmd.Flags().BoolVar(&statusOnly, "status", false, "Only say how far a rotation is, or when the CA ends")
	cmd.MarkFlagsMutuallyExclusive("status", "overlap")
	return cmd
}

func (c cluster) rotation(ctx context.Context) (*pki.Rotation, error) {
	secret, err := c.kube.CoreV1().Secrets(c.systemNamespace).Get(ctx, pki.CASecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the namespace %s has no Secret %s; start the daemon, or name its namespace with --system-namespace", c.systemNamespace, pki.CASecretName)
	}
	if err != nil {
		return nil, kube.Explain(err, corev1.Resource("secrets"))
	}
	return pki.OpenRotation(secret)
}

func (c cluster) requestRotation(ctx context.Context, out io.Writer, rotation *pki.Rotation, overlap time.Duration) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, pki.RotateAnnotation, overlap)
	if _, err := c.kube.CoreV1().Secrets(c.systemNamespace).Patch(ctx, pki.CASecretName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return kube.Explain(err, corev1.Resource("secrets"))
	}
	for _, warning := range rotationWarnings(rotation.Phase, rotation.KeepsOldClients(), overlap) {
		fmt.Fprintln(out, warning)
	}
	return nil
}

// rotationWarnings says what a request does that its author may not expect.
func rotationWarnings(phase pki.Phase, keepsOldClients bool, overlap time.Duration) (warnings []string) {
	if phase == pki.PhaseRetiring {
		warnings = append(warnings, fmt.Sprintf("the overlap of the rotation under way is over, so this asks for another rotation after it, with an overlap of %s", overlap))
	}
	if keepsOldClients {
		return warnings
	}
	warnings = append(warnings, "the present CA may not sign its successor: before the overlap ends, restart the clients that read the CA only at start")
	if overlap < kubeletDelay {
		warnings = append(warnings, "with so short an overlap, even clients that read the CA for each connection fail until the kubelet has updated their file, which takes a minute or two")
	}
	return warnings
}

// followRotation prints each change, until the overlap has begun or, with toTheEnd, until the rotation is over.
func (c cluster) followRotation(ctx context.Context, out io.Writer, toTheEnd bool) error {
	asked, printed := time.Now(), ""
	err := wait.PollUntilContextCancel(ctx, rotationPoll, true, func(ctx context.Context) (bool, error) {
		rotation, err := c.rotation(ctx)
		if err != nil {
			return false, err
		}
		// A request that comes while the last CA is being retired waits its turn.
		if rotation.Request != nil && rotation.Phase != pki.PhaseRetiring {
			if time.Since(asked) > rotationPickUp {
				return false, errors.New("the request is stored, but no daemon has taken it up; check with `platformd doctor` that one of this version leads")
			}
			return false, nil
		}
		if rotation.Request != nil {
			asked = time.Now()
		}
		if line := rotation.Describe(); line != printed {
			fmt.Fprintln(out, line)
			printed = line
		}
		if toTheEnd {
			return rotation.Phase == pki.PhaseNone, nil
		}
		return rotation.Request == nil && rotation.Phase != pki.PhasePublishing, nil
	})
	if ctx.Err() != nil {
		return errors.New("stopped waiting; the rotation goes on, as `platformd bucket rotate-ca --status` shows")
	}
	return err
}
