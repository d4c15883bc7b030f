package cluster

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"
)

func TestASubscriptionKeepsTheNewestEventsAndWakesUntilTheyAreTaken(t *testing.T) {
	isAwake := false
	s := &subscription{wake: func() { isAwake = true }}
	for i := range maxQueued + 2 {
		s.send(watch.Event{Type: watch.EventType(strconv.Itoa(i))})
	}
	for i := 2; i < maxQueued+2; i++ {
		require.True(t, isAwake)
		isAwake = false
		event, _ := s.next()
		require.EqualValues(t, strconv.Itoa(i), event.Type)
	}
	require.False(t, isAwake)
	_, ok := s.next()
	require.False(t, ok)
}

func TestWatchesThatKeepFailingAreTriedEveryHalfMinute(t *testing.T) {
	backoff := rewatchBackoff()
	var pauses []time.Duration
	for range 12 {
		pauses = append(pauses, backoff.Step()/time.Millisecond)
	}
	require.Equal(t, []time.Duration{100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000, 30000}, pauses)
}
