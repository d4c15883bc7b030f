package garage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A write does not change a bucket's counters itself. It leaves the change in a table's queue, which a worker empties
// in batches, and on a busy machine that can take any time.

// counterQueues lists the tables whose queues lead to the counters. Emptying those of one stage fills those of the next.
var counterQueues = [][]string{
	{"multipart_upload"},
	{"bucket_object_counter", "bucket_mpu_counter"},
}

// queueBatch is how many entries a queue's worker takes at once.
const queueBatch = 1024

// queueState is one sample of a table's queue.
type queueState struct {
	length int64
	// writes counts the table's finished writes. Those of a counter table are all batches from its queue. The table of
	// uploads has others too, so its stage may pass early, which leaves a counter too high and never too low.
	writes int64
}

// hasPassed reports whether all that the queue held at an earlier sample has been written.
func (now queueState) hasPassed(earlier queueState) bool {
	if now.length == 0 {
		return true
	}
	// Under steady load the queue is never empty. One batch may have begun before the earlier sample, but the next began after it.
	fitsInOneBatch := earlier.length <= queueBatch && now.length <= queueBatch
	return fitsInOneBatch && now.writes >= earlier.writes+2
}

// AwaitCounters returns once the counters that Bucket reports include every write that this node had finished at the call.
// It reads the metrics, for which Garage counts the rows of every table.
func (c *Client) AwaitCounters(ctx context.Context) error {
	now, err := c.queues(ctx)
	if err != nil {
		return err
	}
	for _, stage := range counterQueues {
		earlier := now
		backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: 500 * time.Millisecond, Steps: math.MaxInt}
		for _, table := range stage {
			for !now[table].hasPassed(earlier[table]) {
				select {
				case <-ctx.Done():
					return fmt.Errorf("garage has not emptied the queue of its table %s: %w", table, ctx.Err())
				case <-time.After(backoff.Step()):
				}
				now, err = c.queues(ctx)
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// queues returns the state of each table's queue, by the table's name.
func (c *Client) queues(ctx context.Context) (map[string]queueState, error) {
	series, err := c.metrics(ctx)
	if err != nil {
		return nil, err
	}
	lengths := byTable(series, "table_insert_queue_length")
	if len(lengths) == 0 {
		return nil, errors.New("garage metrics: the reply has no table_insert_queue_length")
	}
	writes := byTable(series, "table_put_request_counter")
	queues := map[string]queueState{}
	for table, length := range lengths {
		queues[table] = queueState{length: length, writes: writes[table]}
	}
	return queues, nil
}
