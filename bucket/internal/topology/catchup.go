package topology

import (
	"time"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// A node that was away learns of new buckets in the background, which takes a few seconds on an idle machine and has no
// bound on a busy one. Until then its "no such bucket" cannot be believed. So after the settle time its rows are counted,
// once for each time that it becomes ready.

// catalogTables are those of which every node holds all rows, and answers from its own copy.
var catalogTables = []string{"bucket_v2", "bucket_alias", "key"}

// TableRows is the number of rows in each of Garage's tables, by the table's name.
type TableRows map[string]int64

// CatchUpPlan sorts the serving members by whether they are known to have every bucket.
type CatchUpPlan struct {
	// Serving are the members whose rows the others are compared with.
	Serving []v1alpha1.Member
	// Proven have been ready without a break since their proof.
	Proven []v1alpha1.Member
	// ToCheck are due to have their rows counted.
	ToCheck []v1alpha1.Member
}

// PlanCatchUp takes the members that were proven earlier, each with the ReadySince that its pod had then.
func PlanCatchUp(record v1alpha1.Cluster, observed *ObservedState, proofs map[string]time.Time, settle time.Duration) CatchUpPlan {
	plan := CatchUpPlan{Serving: Filter(record.Members, observed.IsServing)}
	hasPeers := len(record.Members) > 1
	for _, m := range plan.Serving {
		readySince, wasProven := proofs[m.Name]
		switch {
		case wasProven && readySince.Equal(observed.Of(m).Pod.ReadySince):
			plan.Proven = append(plan.Proven, m)
		case hasPeers && observed.ReadyFor(m) >= settle:
			plan.ToCheck = append(plan.ToCheck, m)
		}
	}
	return plan
}

// HasWholeCatalog compares a node's row counts with the highest of any node. A deletion leaves its row behind, so a
// node that lacks a bucket or a key has fewer.
func HasWholeCatalog(rows, most TableRows) bool {
	for _, table := range catalogTables {
		if rows[table] < most[table] {
			return false
		}
	}
	return true
}

// MostRows returns the highest count of each table.
func MostRows(nodes []TableRows) TableRows {
	most := TableRows{}
	for _, rows := range nodes {
		for table, count := range rows {
			most[table] = max(most[table], count)
		}
	}
	return most
}
