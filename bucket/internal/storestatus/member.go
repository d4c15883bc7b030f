package storestatus

import (
	"cmp"
	"errors"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

func describeMembers(members []v1alpha1.Member, observed *topology.ObservedState) string {
	states := make([]string, len(members))
	for i, m := range members {
		states[i] = m.Name + " " + describeMember(m, observed.Of(m))
	}
	return strings.Join(states, "; ") + "."
}

// describeMember names the first thing that keeps a member from serving with a whole copy.
func describeMember(m v1alpha1.Member, state *topology.MemberState) string {
	switch {
	case topology.IsLeaving(m):
		return "is being released"
	case state.MetadataBroken:
		return "has broken metadata"
	case topology.IsLost(m) && state.HasClaim():
		return "was given up"
	case topology.IsLost(m), topology.HasRole(m) && !state.HasClaim():
		return "has lost its claim"
	case state.Claim == nil:
		return "has no claim yet"
	case state.IsClaimTerminating():
		return "has a claim that is being deleted, which ends when its pod is deleted"
	case state.Pod == nil:
		return "has no pod; if this lasts, see `kubectl describe statefulset " + m.Name + "`"
	case state.Site.HostAway && state.Node == nil:
		return "is on node " + state.Pod.Host + ", which is gone or not ready"
	case state.Pod.Problem != "":
		return "cannot run: " + state.Pod.Problem
	case state.Claim.Status.Phase != corev1.ClaimBound:
		return "waits for a volume; if this lasts, see `kubectl describe pvc " + m.Name + "`"
	case state.Pod.Terminating:
		return "is stopping"
	case state.NodeError != nil:
		return "does not answer: " + ErrorText(state.NodeError)
	case state.Node == nil:
		return "is starting; if this lasts, see `kubectl describe pod " + state.Pod.Name + "`"
	case topology.IsJoining(m):
		return "is ready to join"
	case topology.IsFilling(m):
		return cmp.Or(state.Resync.Detail, "waits for its role")
	case !state.Node.HasQuorum:
		return "has no quorum"
	case m.Phase == v1alpha1.MemberDraining:
		return "is handing over its data"
	}
	return "is not in the Service yet"
}

// ErrorText is an error's first line without its ephemeral ports, which would change the status on every reconcile.
func ErrorText(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\n")
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		text = strings.ReplaceAll(text, op.Source.String()+"->", "")
	}
	return text
}
