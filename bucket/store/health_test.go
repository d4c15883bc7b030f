package store

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
)

func TestTheCauseOfARestart(t *testing.T) {
	for name, test := range map[string]struct {
		ended corev1.ContainerStateTerminated
		want  string
	}{
		"a replica that gave up is quoted":        {corev1.ContainerStateTerminated{ExitCode: 1, Message: "a log line\nerror: it is frozen\n"}, "it is frozen"},
		"the log of a killed one says nothing":    {corev1.ContainerStateTerminated{ExitCode: 137, Message: "a log line"}, "it was killed, as after a failed liveness probe"},
		"a lack of memory is not a failed probe":  {corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}, "it ran out of memory; raise store.pod.resources"},
		"any other end is named by its exit code": {corev1.ContainerStateTerminated{ExitCode: 2}, "it exited with code 2"},
	} {
		require.Equal(t, test.want, restartCause(&test.ended), name)
	}
}

func TestWhenANodeKnowsEveryBucket(t *testing.T) {
	most := map[string]int64{"bucket_v2": 2, "bucket_alias": 4, "key": 6, "object": 100}
	for name, test := range map[string]struct {
		rows map[string]int64
		want bool
	}{
		"objects do not matter, since a quorum is asked for them": {map[string]int64{"bucket_v2": 2, "bucket_alias": 4, "key": 6}, true},
		"a bucket that was made in between does no harm":          {map[string]int64{"bucket_v2": 3, "bucket_alias": 5, "key": 6}, true},
		"a bucket is missing":                                     {map[string]int64{"bucket_v2": 1, "bucket_alias": 4, "key": 6}, false},
		"a bucket has arrived without its name":                   {map[string]int64{"bucket_v2": 2, "bucket_alias": 3, "key": 6}, false},
		"a key is missing":                                        {map[string]int64{"bucket_v2": 2, "bucket_alias": 4, "key": 5}, false},
	} {
		require.Equal(t, test.want, hasWholeCatalog(test.rows, most), name)
	}
}

func TestWhenAMemberHasTriedEveryBlock(t *testing.T) {
	const goal = 30
	for name, test := range map[string]struct {
		counts garage.ResyncCounts
		want   bool
	}{
		"the worker looks idle while its first fetch is slow": {garage.ResyncCounts{Attempts: 10}, false},
		"one block is left":                      {garage.ResyncCounts{Attempts: 29}, false},
		"all were tried":                         {garage.ResyncCounts{Attempts: 30}, true},
		"the last was skipped, as it had failed": {garage.ResyncCounts{Attempts: 29, Failing: 1}, true},
	} {
		require.Equal(t, test.want, hasTriedEveryBlock(test.counts, goal), name)
	}
}
