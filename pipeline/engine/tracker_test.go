package engine

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhenTheTrackerTrustsItsWatch(t *testing.T) {
	const read = 9 // The version that a read finds. The tracker has seen 5.
	event := func(eventType watch.EventType, version int) watch.Event {
		return watch.Event{Type: eventType, Object: (&modelObject{version: version, hasRunLabel: true}).toObject()}
	}
	for name, test := range map[string]struct {
		events                  []watch.Event
		watchBroken, unlabelled bool
		want                    int
	}{
		"without news it makes no request":             {want: 5},
		"it takes one change at a time":                {events: []watch.Event{event(watch.Modified, 6), event(watch.Modified, 7)}, want: 6},
		"it never goes back to an older version":       {events: []watch.Event{event(watch.Modified, 4), event(watch.Deleted, 3)}, want: 5},
		"a deletion may be only a lost label":          {events: []watch.Event{event(watch.Deleted, 6)}, want: read},
		"after a gap no later event is trusted":        {events: []watch.Event{{Type: watch.Error}, event(watch.Modified, 6)}, want: read},
		"without a watch it reads":                     {watchBroken: true, want: read},
		"so it does for an object that no watch shows": {unlabelled: true, want: read},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(0, map[string]int{})
			m.faultRate = 0
			m.object = &modelObject{version: read}
			tracker := objectTracker{client: modelObjects{&process{model: m, subscribed: true, watchBroken: test.watchBroken, delivered: test.events}}}
			tracker.setLive((&modelObject{version: 5, hasRunLabel: !test.unlabelled}).toObject())
			require.NoError(t, tracker.refresh(t.Context(), v1alpha1.RecordSpec{}, cluster.DeclaredVersion))
			require.Equal(t, strconv.Itoa(test.want), tracker.live.GetResourceVersion())
		})
	}
}
