package bucket

import (
	"sync"
	"time"

	"github.com/platformd/platformd/shared/loop"
)

// missingBuckets remembers when each bucket that had existed was first not found in Garage. A new leader starts the
// wait again.
type missingBuckets struct {
	mu        sync.Mutex
	firstSeen map[loop.Key]time.Time
}

// since returns the zero time for a bucket that is not missing.
func (m *missingBuckets) since(key loop.Key) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.firstSeen[key]
}

func (m *missingBuckets) set(key loop.Key, since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.firstSeen == nil {
		m.firstSeen = map[loop.Key]time.Time{}
	}
	m.firstSeen[key] = since
}

func (m *missingBuckets) forget(key loop.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.firstSeen, key)
}
