package garage

import (
	"context"
	"strings"
)

// TableSync is how a node's comparisons of its tables with its peers' stand.
type TableSync struct {
	// Rows is the size of the tables that list objects, buckets and keys.
	Rows int64
	// Backlog counts the rows that the digests, by which tables are compared, do not show yet.
	Backlog int64
	// Calls and Failures count the node's calls to its peers for comparisons, since it started.
	Calls    int64
	Failures int64
}

// TableSync reads it from the node's metrics.
func (c *Client) TableSync(ctx context.Context) (TableSync, error) {
	series, err := c.metrics(ctx)
	return tableSyncOf(series), err
}

func tableSyncOf(series map[string]int64) TableSync {
	var sync TableSync
	sizes := byTable(series, "table_size")
	sync.Rows = sizes["object"] + sizes["bucket_v2"] + sizes["bucket_alias"] + sizes["key"]
	for _, rows := range byTable(series, "table_merkle_updater_todo_queue_length") {
		sync.Backlog += rows
	}
	for name, count := range series {
		metric, labels, _ := strings.Cut(name, "{")
		if !strings.Contains(labels, `rpc_endpoint="garage_table/sync.rs/`) {
			continue
		}
		switch metric {
		case "rpc_request_counter":
			sync.Calls += count
		case "rpc_timeout_counter", "rpc_netapp_error_counter", "rpc_garage_error_counter":
			sync.Failures += count
		}
	}
	return sync
}
