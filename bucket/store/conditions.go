package store

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/status"
)

func setConditions(module *v1alpha1.Module, conditions ...metav1.Condition) {
	all := &module.Status.Conditions
	module.Status.ObservedGeneration = module.Generation
	status.Set(all, module.Generation, conditions...)
	// A migration explains the replicas that it is filling, so it speaks first.
	status.Set(all, module.Generation, status.Summarize(*all, v1alpha1.ConditionStorageReady,
		v1alpha1.ConditionMigrationReady, v1alpha1.ConditionReplicationReady, v1alpha1.ConditionCapacityReady))
}

func needsOperator(reason string) bool {
	return slices.Contains([]string{
		v1alpha1.ReasonNoStorageClass, v1alpha1.ReasonPodCannotRun, v1alpha1.ReasonNoQuorum, v1alpha1.ReasonStoreLost,
		v1alpha1.ReasonCannotGrow, v1alpha1.ReasonReplicaMissing, v1alpha1.ReasonMigrationRefused,
	}, reason)
}

func setFigures(s *v1alpha1.ModuleStatus, w *world) {
	s.Replicas = s.Cluster.ReplicationFactor
	s.ReadyReplicas = int32(len(filter(s.Cluster.Members, func(m v1alpha1.Member) bool { return isSource(m) && w.isServing(m) })))
	var provisioned int64
	var used *int64
	for _, m := range filter(s.Cluster.Members, hasRole) {
		seen := w.of(m)
		if staysOn(m) && seen.claim != nil && (provisioned == 0 || growth.Capacity(seen.claim) < provisioned) {
			provisioned = growth.Capacity(seen.claim)
		}
		if bytes, known := usedBytes(seen); known && (used == nil || bytes > *used) {
			used = &bytes
		}
	}
	// Garage's database breathes a little even at rest, which must not cause writes.
	if used == nil || s.UsedBytes == nil || max(*used-*s.UsedBytes, *s.UsedBytes-*used) > provisioned/1000 {
		s.UsedBytes = used
	}
	s.ProvisionedBytes = provisioned
	s.Display = v1alpha1.Display{Asked: rounded(s.AskedBytes), Provisioned: rounded(provisioned)}
	if s.UsedBytes != nil {
		s.Display.Used = rounded(*s.UsedBytes)
	}
}

// rounded has at most four digits before its unit.
func rounded(bytes int64) *resource.Quantity {
	unit := int64(1)
	for bytes/unit >= 10_000 {
		unit *= 1024
	}
	return growth.Quantity((bytes + unit/2) / unit * unit)
}

func storageCondition(c v1alpha1.Cluster, w *world, actErr error) metav1.Condition {
	const kind = v1alpha1.ConditionStorageReady
	if loss := describeLoss(c, w); loss != "" {
		return status.False(kind, v1alpha1.ReasonStoreLost, loss)
	}
	if slices.ContainsFunc(c.Members, w.isServing) {
		return status.True(kind, v1alpha1.ReasonServing, "The store serves S3.")
	}
	holders := filter(c.Members, hasRole)
	if len(holders) == 0 && w.classFault != "" {
		return status.False(kind, v1alpha1.ReasonNoStorageClass, w.classFault)
	}
	members := filter(c.Members, runs)
	reason := v1alpha1.ReasonStarting
	switch {
	case slices.ContainsFunc(members, func(m v1alpha1.Member) bool {
		return podFault(w.of(m).pod) != "" || actErr != nil && w.of(m).set == nil
	}):
		reason = v1alpha1.ReasonPodCannotRun
	case len(holders) > 0 && (!w.allAnswer(c) || w.layout != nil && w.layout.version > 0 && !w.meshed(c)):
		reason = v1alpha1.ReasonNoQuorum
	}
	message := "The store does not serve: " + describeAll(members, w)
	if len(members) == 0 {
		message = "The store is being created."
	}
	if actErr != nil {
		message += " The daemon could not " + steady(actErr) + "."
	}
	return status.False(kind, reason, message)
}

func capacityCondition(growths []claimGrowth) metav1.Condition {
	const kind = v1alpha1.ConditionCapacityReady
	var stuck, growing []string
	for _, g := range growths {
		switch {
		case g.refused != nil:
			stuck = append(stuck, fmt.Sprintf("Claim %s: %v.", g.claim.Name, g.refused))
		case g.Reason == growth.CeilingReached:
			stuck = append(stuck, fmt.Sprintf("Claim %s is over %d%% full and has reached --store-max-size; raise that, or delete objects.", g.claim.Name, usedPercentToGrow))
		case g.Action == growth.Refuse && g.Reason != growth.ForeignFilesystem || g.Reason == growth.RequestLowered:
			stuck = append(stuck, fmt.Sprintf("Claim %s: %s.", g.claim.Name, g.Message))
		case g.Action == growth.Grow:
			growing = append(growing, fmt.Sprintf("Claim %s is about to grow to %s.", g.claim.Name, size(g.To)))
		case growth.InFlight(g.claim):
			growing = append(growing, fmt.Sprintf("Claim %s: %s.", g.claim.Name, g.Message))
		}
	}
	switch {
	case len(stuck) > 0:
		return status.False(kind, v1alpha1.ReasonCannotGrow, strings.Join(append(stuck, growing...), " "))
	case len(growing) > 0:
		return status.False(kind, v1alpha1.ReasonGrowing, strings.Join(growing, " "))
	case !slices.ContainsFunc(growths, func(g claimGrowth) bool { return g.Reason != growth.Unbound }):
		return status.False(kind, v1alpha1.ReasonWaitingForStorage, "No volume is bound.")
	}
	return status.True(kind, v1alpha1.ReasonSufficient, "The volumes hold what the buckets ask for.")
}

func replicationCondition(c v1alpha1.Cluster, w *world, storage metav1.Condition) metav1.Condition {
	const kind = v1alpha1.ConditionReplicationReady
	if storage.Status != metav1.ConditionTrue {
		return status.False(kind, v1alpha1.ReasonWaitingForStorage, "The store does not serve.")
	}
	missing := filter(c.Members, func(m v1alpha1.Member) bool {
		fillsGap := isJoining(m) && m.Slot < c.ReplicationFactor && !slotHas(c, m.Slot, isSource)
		return fillsGap || isSource(m) && (!w.isServing(m) || w.of(m).claim == nil || w.of(m).claim.DeletionTimestamp != nil)
	})
	if len(missing) > 0 {
		return status.False(kind, v1alpha1.ReasonReplicaMissing, "S3 is served with a replica missing: "+describeAll(missing, w))
	}
	for slot := range c.ReplicationFactor {
		if !slotHas(c, slot, staysOn) {
			return status.False(kind, v1alpha1.ReasonReplicaMissing, "A lost replica cannot be replaced. "+w.classFault)
		}
	}
	if filling := filter(c.Members, isFilling); len(filling) > 0 {
		return status.False(kind, v1alpha1.ReasonFilling, "Data is being copied: "+describeAll(filling, w))
	}
	if !w.meshed(c) {
		return status.False(kind, v1alpha1.ReasonReplicaMissing,
			fmt.Sprintf("The replicas do not all see each other yet. If this lasts, check that port %d is open between them.", rpcPort))
	}
	return status.True(kind, v1alpha1.ReasonReplicated, "Every replica holds a whole copy."+describeRestarts(c, w))
}

func migrationCondition(c v1alpha1.Cluster, w *world, replicas int32) metav1.Condition {
	const kind = v1alpha1.ConditionMigrationReady
	holders := filter(c.Members, hasRole)
	moving := filter(c.Members, func(m v1alpha1.Member) bool { return !isActive(m) })
	progress := "it begins when every replica is healthy and up to date."
	if len(moving) > 0 {
		progress = describeAll(moving, w)
	}
	otherClass := func(m v1alpha1.Member) bool { return m.StorageClass != w.class && m.Phase != v1alpha1.MemberLost }
	outdated := filter(holders, func(m v1alpha1.Member) bool { return w.of(m).outdated })
	switch {
	case len(holders) == 0:
	case replicas < c.ReplicationFactor:
		return status.False(kind, v1alpha1.ReasonMigrationRefused, "Three replicas cannot become one: no single replica is sure to hold "+
			"every acknowledged write. The store keeps all three; set --store-replicas back to 3.")
	case w.classFault != "":
		return status.False(kind, v1alpha1.ReasonMigrationRefused, "No new volume can be made, so the store stays as it is. "+w.classFault)
	case replicas > c.ReplicationFactor || len(filter(holders, isFilling)) > 1:
		return status.False(kind, v1alpha1.ReasonAddingReplicas, "One replica becomes three: "+progress)
	case slices.ContainsFunc(c.Members, otherClass):
		return status.False(kind, v1alpha1.ReasonChangingClass, fmt.Sprintf("The store moves to StorageClass %s: %s", w.class, progress))
	case len(outdated) > 0:
		return status.False(kind, v1alpha1.ReasonRollingOut, "These restart with a new configuration, each once all replicas are healthy: "+
			strings.Join(namesOf(outdated), ", ")+".")
	}
	return status.True(kind, v1alpha1.ReasonSettled, "No change is under way.")
}

func describeAll(members []v1alpha1.Member, w *world) string {
	states := make([]string, len(members))
	for i, m := range members {
		states[i] = m.Name + " " + describe(m, w.of(m))
	}
	return strings.Join(states, "; ") + "."
}

// describe names the first thing that keeps a member from serving with a whole copy.
func describe(m v1alpha1.Member, seen *parts) string {
	switch {
	case isLeaving(m):
		return "is being released"
	case m.Phase == v1alpha1.MemberLost || hasRole(m) && !hasClaim(seen):
		return "has lost its claim"
	case seen.claim == nil:
		return "has no claim yet"
	case seen.claim.DeletionTimestamp != nil:
		return "has a claim that is being deleted, which ends when its pod is deleted"
	case seen.pod == nil:
		return "has no pod; if this lasts, see `kubectl describe statefulset " + m.Name + "`"
	case podFault(seen.pod) != "":
		return "cannot run: " + podFault(seen.pod)
	case seen.claim.Status.Phase != corev1.ClaimBound:
		return "waits for a volume; if this lasts, see `kubectl describe pvc " + m.Name + "`"
	case seen.pod.DeletionTimestamp != nil:
		return "is stopping"
	case seen.silence != nil:
		return "does not answer: " + steady(seen.silence)
	case seen.node == nil:
		return "is starting; if this lasts, see `kubectl describe pod " + seen.pod.Name + "`"
	case isJoining(m):
		return "is ready to join"
	case isFilling(m):
		return cmp.Or(seen.fill.detail, "waits for its role")
	case !seen.node.hasQuorum:
		return "has no quorum"
	case m.Phase == v1alpha1.MemberDraining:
		return "is handing over its data"
	}
	return "is not in the Service yet"
}

// podFault says why a pod cannot run, or nothing if it runs or may yet by itself.
func podFault(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	for _, c := range pod.Status.Conditions {
		// Until its claim is bound a pod is unschedulable in the ordinary course of things.
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable && !strings.Contains(c.Message, "unbound immediate") {
			return strings.TrimSuffix(c.Message, ".")
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := container.State.Waiting; {
		case waiting == nil || waiting.Reason == "" || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		case waiting.Reason == "CrashLoopBackOff":
			return fmt.Sprintf("container %s keeps exiting; see `kubectl logs %s -c %[1]s`", container.Name, pod.Name)
		default:
			return fmt.Sprintf("container %s: %s: %s", container.Name, waiting.Reason, waiting.Message)
		}
	}
	return ""
}

// steady words an error without its ephemeral ports, which would change the status on every pass.
func steady(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\n")
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		text = strings.ReplaceAll(text, op.Source.String()+"->", "")
	}
	return text
}
