package storestatus

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

func migrationCondition(in topology.Input) metav1.Condition {
	const kind = v1alpha1.ConditionMigrationReady
	switch topology.CurrentMigration(in) {
	case topology.RefusedFewerReplicas:
		return status.False(kind, v1alpha1.ReasonMigrationRefused, "Three replicas cannot become one: the store's pods run a "+
			"platformd that is too old to pause writes. The store keeps all three; update --store-helper-image.")
	case topology.RemovingReplicas:
		return status.False(kind, v1alpha1.ReasonRemovingReplicas, "Three replicas become one: "+describeShrink(in))
	case topology.ShrinkGivenUp:
		return status.False(kind, v1alpha1.ReasonGaveUp, fmt.Sprintf("Three replicas did not become one: %s. The store keeps all three and takes writes. "+
			"Change --store-shrink-timeout (%s) to try again, or set --store-replicas back to 3.", in.Record.Shrink.GaveUp, in.Desired.ShrinkTimeout))
	case topology.Enlarging:
		return status.False(kind, v1alpha1.ReasonEnlarging, "A volume does not grow while it is in use, so the data moves to a larger one: "+describeMigration(in))
	case topology.RefusedNoClass:
		return status.False(kind, v1alpha1.ReasonMigrationRefused, "No new volume can be made, so the store stays as it is. "+in.Desired.ClassProblem)
	case topology.AddingReplicas:
		return status.False(kind, v1alpha1.ReasonAddingReplicas, "One replica becomes three: "+describeMigration(in))
	case topology.ChangingClass:
		return status.False(kind, v1alpha1.ReasonChangingClass, fmt.Sprintf("The store moves to StorageClass %s: %s", in.Desired.Class, describeMigration(in)))
	case topology.RollingOut:
		outdated := topology.Filter(topology.Filter(in.Record.Members, topology.HasRole), in.Observed.AwaitsRestart)
		return status.False(kind, v1alpha1.ReasonRollingOut, "These restart with a new configuration or a larger volume, each once all replicas are healthy: "+
			strings.Join(topology.Names(outdated), ", ")+".")
	}
	return status.True(kind, v1alpha1.ReasonSettled, "No change is under way.")
}

func describeShrink(in topology.Input) string {
	if !topology.IsShrinking(in.Record) {
		return describeMigration(in)
	}
	keeper := topology.Keeper(in.Record)
	shrink := in.Record.Shrink
	return fmt.Sprintf("writes are refused until %s at the latest, while %s %s.", shrink.StartedAt.Add(shrink.Timeout.Duration).UTC().Format(time.RFC3339),
		keeper.Name, cmp.Or(in.Observed.Of(keeper).Resync.Detail, "waits for all replicas to be connected"))
}

func describeMigration(in topology.Input) string {
	changing := topology.Filter(in.Record.Members, func(m v1alpha1.Member) bool { return !topology.IsActive(m) })
	keeper := topology.Keeper(in.Record)
	if site := in.Observed.Of(keeper).Site; len(changing) == 0 && site.IsTied() && in.Desired.Replicas != in.Record.ReplicationFactor {
		return fmt.Sprintf("it waits, since %s has to restart and %s.", keeper.Name, site.Obstacle)
	}
	if len(changing) == 0 {
		return "it begins when every replica is healthy and up to date."
	}
	return describeMembers(changing, in.Observed)
}
