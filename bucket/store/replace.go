package store

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// replacePatience is how long Replace waits for the daemon, which may itself have been on the node that died.
const replacePatience = time.Minute

// Replace has the daemon put a new member in the place of the named one, and says what it does on out. With force, a
// member that is down is given up although the others cannot make up for it. No volume is deleted.
func Replace(ctx context.Context, config *rest.Config, member string, force bool, out io.Writer) error {
	_, record, err := readRecord(ctx, config)
	if err != nil {
		return err
	}
	ready, err := readyMembers(ctx, config, record.Namespace)
	if err != nil {
		return err
	}
	request, outcome := v1alpha1.ReplaceByGivingUp, "is given up, and a new member is filled from the others"
	switch verdict := topology.DecideReplacement(record, member, ready); {
	case verdict == topology.ReplacementUnknownMember:
		return fmt.Errorf("the store has no member %q; its members are %s", member, strings.Join(topology.Names(record.Members), ", "))
	case verdict == topology.ReplacementUnderWay:
		_, _ = fmt.Fprintf(out, "%s is already being replaced\n", member)
		return nil
	case verdict == topology.ReplacementMoves:
		request, outcome = v1alpha1.ReplaceByMoving, "makes way for a new member, and stays until that has all its data"
	case verdict == topology.ReplacementGivesUp:
	case force:
		_, _ = fmt.Fprintf(out, "%s counts as lost for as long as it does not answer; `platformd status` says what to do next\n", member)
		return Annotate(ctx, config, v1alpha1.ReplacePrefix+member, &request)
	case verdict == topology.ReplacementLacksQuorum:
		return fmt.Errorf("%s is not the only member that is not ready, so nothing could fill a replacement; bring the others back, "+
			"or add --force for each member that is gone for good", member)
	default:
		return fmt.Errorf("%s is down and may have the only copy of some objects; bring it back, or add --force to accept their loss", member)
	}
	if err := Annotate(ctx, config, v1alpha1.ReplacePrefix+member, &request); err != nil {
		return err
	}
	if err := awaitReplacement(ctx, config, member); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "%s %s. Its volume is kept. Follow that with `kubectl get module/system-s3 --watch`\n", member, outcome)
	return nil
}

func readyMembers(ctx context.Context, config *rest.Config, namespace string) (names []string, _ error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: storeSelector})
	if err != nil {
		return nil, kube.Explain(err, corev1.Resource("pods"))
	}
	for _, pod := range pods.Items {
		if summarizePod(&pod).Ready {
			names = append(names, pod.Labels[labelMember])
		}
	}
	return names, nil
}

func awaitReplacement(ctx context.Context, config *rest.Config, member string) error {
	state := "The daemon has not answered; see `platformd doctor`."
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, replacePatience, true, func(ctx context.Context) (bool, error) {
		module, record, err := readRecord(ctx, config)
		if err != nil {
			return false, err
		}
		if placed := meta.FindStatusCondition(module.Status.Conditions, v1alpha1.ConditionPlacementReady); placed != nil && placed.Status == metav1.ConditionFalse {
			state = placed.Message
		}
		return topology.HasReplacementBegun(record, member), nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the replacement has not begun yet. %s The request stands; `kubectl annotate module/system-s3 %s%s-` takes it back",
			state, v1alpha1.ReplacePrefix, member)
	}
	return err
}

// replaceRequests reads what Replace has asked for, by the member's name.
func replaceRequests(module *v1alpha1.Module) map[string]topology.Request {
	requests := map[string]topology.Request{}
	for key, value := range module.Annotations {
		if member, is := strings.CutPrefix(key, v1alpha1.ReplacePrefix); is {
			// Any other value is taken for the one that cannot lose a copy.
			requests[member] = topology.MoveRequested
			if value == v1alpha1.ReplaceByGivingUp {
				requests[member] = topology.GiveUpRequested
			}
		}
	}
	return requests
}
