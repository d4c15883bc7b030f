package daemon

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var renewed = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// replica is named after its parts. As in the daemon, all parts but sts need the Lease.
func replica(parts string, age time.Duration) candidate {
	return candidate{
		Leader:      Leader{Identity: parts, Parts: strings.Fields(parts)},
		LeaderParts: strings.Fields(strings.ReplaceAll(parts, "sts", "")),
		Seen:        renewed.Add(-age),
	}
}

func leaseOf(holder string, candidates ...candidate) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity:       &holder,
		LeaseDurationSeconds: new(int32(15)),
		RenewTime:            &metav1.MicroTime{Time: renewed},
	}}
	setCandidates(lease, candidates)
	return lease
}

func TestChooseSuccessor(t *testing.T) {
	leader := replica("bucket sts", 0)
	for name, test := range map[string]struct {
		candidates []candidate
		want       string
	}{
		"with no candidate the leader stays":            {nil, ""},
		"an equal replica gains nothing":                {[]candidate{replica("sts bucket", 0)}, ""},
		"a replica with one more part takes over":       {[]candidate{replica("bucket sts pipeline", 0)}, "bucket sts pipeline"},
		"it need not have a part that runs everywhere":  {[]candidate{replica("bucket pipeline", 0)}, "bucket pipeline"},
		"one that would stop a controller does not":     {[]candidate{replica("autoexpand pipeline", 0)}, ""},
		"of several, the one with the most parts does":  {[]candidate{replica("bucket pipeline autoexpand", 0), replica("bucket pipeline", 0)}, "bucket pipeline autoexpand"},
		"one that has stopped refreshing its entry not": {[]candidate{replica("bucket pipeline", 15*time.Second)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			successor, found := chooseSuccessor(leader, candidatesOf(leaseOf(leader.String(), test.candidates...)))
			require.Equal(t, test.want, successor.Identity)
			require.Equal(t, test.want != "", found)
		})
	}
}

func TestNeedsListing(t *testing.T) {
	const self = "sts pipeline"
	laterFormat := leaseOf("a (bucket)", replica(self, 0))
	laterFormat.Annotations[candidatesAnnotation] = strings.Replace(laterFormat.Annotations[candidatesAnnotation], `"version":1`, `"version":2`, 1)
	for name, test := range map[string]struct {
		lease *coordinationv1.Lease
		want  bool
	}{
		"a free Lease is simply taken":                      {leaseOf(""), false},
		"a leader that has all its controllers is enough":   {leaseOf("a (bucket,pipeline)"), false},
		"a leader that lacks one is told":                   {leaseOf("a (bucket)"), true},
		"a fresh entry is not written again":                {leaseOf("a (bucket)", replica(self, time.Second)), false},
		"an entry is refreshed well before it expires":      {leaseOf("a (bucket)", replica(self, 5*time.Second)), true},
		"another replica's entry does not stand in for it":  {leaseOf("a (bucket)", replica("pipeline", 0)), true},
		"a list of an unknown format is not taken as proof": {laterFormat, true},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, needsListing(replica(self, 0), test.lease)) })
	}
}
