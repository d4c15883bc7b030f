package storestatus

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

func migrationCondition(in topology.Input) metav1.Condition {
	const kind = v1alpha1.ConditionMigrationReady
	switch topology.CurrentMigration(in) {
	case topology.RefusedFewerReplicas:
		return status.False(kind, v1alpha1.ReasonMigrationRefused, "Three replicas cannot become one: no single replica is sure to hold "+
			"every acknowledged write. The store keeps all three; set --store-replicas back to 3.")
	case topology.RefusedNoClass:
		return status.False(kind, v1alpha1.ReasonMigrationRefused, "No new volume can be made, so the store stays as it is. "+in.Desired.ClassProblem)
	case topology.AddingReplicas:
		return status.False(kind, v1alpha1.ReasonAddingReplicas, "One replica becomes three: "+describeMigration(in))
	case topology.ChangingClass:
		return status.False(kind, v1alpha1.ReasonChangingClass, fmt.Sprintf("The store moves to StorageClass %s: %s", in.Desired.Class, describeMigration(in)))
	case topology.RollingOut:
		outdated := topology.Filter(topology.Filter(in.Record.Members, topology.HasRole), in.Observed.IsOutdated)
		return status.False(kind, v1alpha1.ReasonRollingOut, "These restart with a new configuration, each once all replicas are healthy: "+
			strings.Join(topology.Names(outdated), ", ")+".")
	}
	return status.True(kind, v1alpha1.ReasonSettled, "No change is under way.")
}

func describeMigration(in topology.Input) string {
	changing := topology.Filter(in.Record.Members, func(m v1alpha1.Member) bool { return !topology.IsActive(m) })
	if len(changing) == 0 {
		return "it begins when every replica is healthy and up to date."
	}
	return describeMembers(changing, in.Observed)
}
