package gateway

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

// progressStep is how often a long upload is accounted for and the volumes are checked again.
const progressStep = 4 << 20

// diskGuard keeps every volume above the floor. It gathers the free space that a quota.Disk decides on.
type diskGuard struct {
	measure func() (Volume, error)
	status  func(context.Context) (garage.Status, error)

	mu           sync.Mutex
	disk         quota.Disk
	survey       quota.Survey
	surveyFailed bool
	// surveyDone is closed when the survey under way ends, and nil if there is none. A singleflight.Group would allocate
	// for every write that passes during a renewal.
	surveyDone chan struct{}
}

func newDiskGuard(floor int64, measure func() (Volume, error), status func(context.Context) (garage.Status, error)) *diskGuard {
	return &diskGuard{measure: measure, status: status, disk: quota.Disk{Floor: floor}}
}

// floor needs no lock, since it never changes.
func (g *diskGuard) floor() int64 { return g.disk.Floor }

// awaitSurvey returns a usable survey of the other nodes. Surveys are made on demand, since an idle store should cost
// nothing.
func (g *diskGuard) awaitSurvey(ctx context.Context) (quota.Survey, error) {
	in := quota.SurveyInput{ArrivedAt: time.Now()}
	for {
		g.mu.Lock()
		in.Last = g.survey
		in.LastFailed = g.surveyFailed
		in.Now = time.Now()
		decision := quota.DecideSurvey(in)
		if decision.Renew && g.surveyDone == nil {
			g.surveyDone = make(chan struct{})
			go g.renewSurvey(context.WithoutCancel(ctx))
		}
		surveyDone := g.surveyDone
		g.mu.Unlock()

		switch {
		case decision.Usable:
			return in.Last, nil
		case decision.Refusal != nil:
			return quota.Survey{}, decision.Refusal
		case surveyDone == nil:
			if err := sleep(ctx, decision.RetryAfter); err != nil {
				return quota.Survey{}, err
			}
		default:
			select {
			case <-surveyDone:
			case <-ctx.Done():
				return quota.Survey{}, ctx.Err()
			}
		}
		in.HasWaited = true
	}
}

func (g *diskGuard) renewSurvey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, quota.MaxSurveyAge)
	defer cancel()
	askedAt := time.Now()
	status, err := g.status(ctx)

	g.mu.Lock()
	defer g.mu.Unlock()
	g.surveyFailed = err != nil
	if err == nil {
		g.survey = quota.SurveyOf(status, askedAt)
	}
	close(g.surveyDone)
	g.surveyDone = nil
}

// invalidate makes the next write see a change of the cluster's members.
func (g *diskGuard) invalidate() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.survey = quota.Survey{}
}

// reserve sets room aside for size bytes. The caller must release the reservation.
func (g *diskGuard) reserve(size int64, peers quota.Survey) (*diskReservation, error) {
	local, err := g.measure()
	if err != nil {
		return nil, err
	}
	measuredAt := time.Now()

	g.mu.Lock()
	defer g.mu.Unlock()
	room, err := g.disk.Reserve(size, local.free(), peers, measuredAt)
	if err != nil {
		return nil, err
	}
	return &diskReservation{guard: g, room: room}, nil
}

// confirm fails if a volume has filled up since a write was admitted.
func (g *diskGuard) confirm() error {
	local, err := g.measure()
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.disk.Confirm(local.free(), g.survey)
}

// diskReservation is the room set aside for one write.
type diskReservation struct {
	guard *diskGuard
	room  quota.Reservation
}

// noteProgress accounts for bytes that have been sent, and fails if the upload must stop.
func (r *diskReservation) noteProgress(sent int64) error {
	r.guard.mu.Lock()
	r.guard.disk.NoteProgress(&r.room, sent, time.Now())
	r.guard.mu.Unlock()

	// The other gateways do not know what this upload has reserved, and may have taken it.
	if _, err := r.guard.awaitSurvey(context.Background()); err != nil {
		return err
	}
	return r.guard.confirm()
}

func (r *diskReservation) release(unsent int64) {
	r.guard.mu.Lock()
	defer r.guard.mu.Unlock()
	r.guard.disk.Release(&r.room, unsent, time.Now())
}

// meteredUpload reports an upload's progress to its reservation as it is read.
type meteredUpload struct {
	content     io.Reader
	reservation *diskReservation
	read        int64
	reported    int64
}

func (m *meteredUpload) Read(p []byte) (int, error) {
	if unreported := m.read - m.reported; unreported >= progressStep {
		m.reported = m.read
		if err := m.reservation.noteProgress(unreported); err != nil {
			return 0, s3error.From(err)
		}
	}
	n, err := m.content.Read(p)
	m.read += int64(n)
	return n, err
}
