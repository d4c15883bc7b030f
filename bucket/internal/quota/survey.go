package quota

import (
	"math"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	// peerLag is the 10 s at which Garage's nodes tell each other their free space, with some slack.
	peerLag = 12 * time.Second
	// surveyRenewalAge is when a survey is renewed in the background.
	surveyRenewalAge = 5 * time.Second
	// MaxSurveyAge is when a survey becomes unusable.
	MaxSurveyAge = 15 * time.Second
	// surveyRetryAge is when an incomplete survey is made again.
	surveyRetryAge = 500 * time.Millisecond
)

// Survey is what Garage knows about the free space of the other nodes. The zero value is unusable.
type Survey struct {
	at time.Time
	// gateways is the number of nodes that may be admitting writes.
	gateways int64
	// leastFree is the free space of the fullest node that stores data.
	leastFree int64
	// complete is false while such a node has not reported yet.
	complete bool
}

// SurveyOf sums up Garage's view of the cluster.
func SurveyOf(status garage.Status, askedAt time.Time) Survey {
	s := Survey{at: askedAt, leastFree: math.MaxInt64, complete: true}
	for _, node := range status.Nodes {
		// A node that is down takes no writes, and the others must go on without it.
		if !node.Up {
			continue
		}
		s.gateways++
		if !storesData(node) {
			continue
		}
		if node.Data == nil {
			s.complete = false
		} else {
			s.leastFree = min(s.leastFree, node.Data.Available)
		}
	}
	if !s.HasPeers() {
		// The only node is this one, whose volume is measured for every write.
		return Survey{at: askedAt, gateways: 1, leastFree: math.MaxInt64, complete: true}
	}
	return s
}

func storesData(node garage.Node) bool {
	return node.Draining || (node.Role != nil && node.Role.Capacity > 0)
}

// HasPeers reports whether other gateways admit writes too.
func (s Survey) HasPeers() bool { return s.gateways > 1 }

// SurveyInput is what a write knows while it needs a survey.
type SurveyInput struct {
	// Last is the last survey that succeeded, and LastFailed is set if an attempt has failed since.
	Last       Survey
	LastFailed bool
	// ArrivedAt is when the write first asked, and HasWaited is set once it has waited for a survey.
	ArrivedAt time.Time
	HasWaited bool
	Now       time.Time
}

// SurveyDecision says how the write goes on. If it is neither Usable nor refused, it waits and asks again.
type SurveyDecision struct {
	// Renew asks for a new survey, unless one is under way.
	Renew bool
	// Usable lets the write go on with the last survey.
	Usable bool
	// Refusal fails the write.
	Refusal error
	// RetryAfter is how long to wait if no survey is under way.
	RetryAfter time.Duration
}

// DecideSurvey lets no write go on without a recent figure for every volume.
func DecideSurvey(in SurveyInput) SurveyDecision {
	age := in.Now.Sub(in.Last.at)
	if in.Last.complete && age < MaxSurveyAge {
		return SurveyDecision{Usable: true, Renew: age > surveyRenewalAge}
	}
	// A node that has just connected reports within peerLag.
	timedOut := in.Now.Sub(in.ArrivedAt) > peerLag
	if in.HasWaited && (in.LastFailed || timedOut) {
		return SurveyDecision{Refusal: s3error.Unavailable("The free space of the store's volumes is not known, so writes are held back. Try again.")}
	}
	if age >= surveyRetryAge {
		return SurveyDecision{Renew: true}
	}
	return SurveyDecision{RetryAfter: surveyRetryAge - age}
}
