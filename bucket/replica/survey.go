package replica

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/integrity"
)

const (
	// minSurveyRest is the least time between two surveys.
	minSurveyRest = time.Second
	surveyTimeout = 5 * time.Minute
	// maxListedErrors keeps Garage's list of failed blocks within what its client reads.
	maxListedErrors = 100_000
	// maxInspections bounds the blocks that one survey looks up, at two admin calls each.
	maxInspections = 16
	// maxRetries bounds one call, in which Garage writes to its database twice for each block.
	maxRetries = 500
	sampleSize = 64
)

// surveyor counts the blocks that a replica lacks. While none has failed, that costs one reading of Garage's metrics.
type surveyor struct {
	client   *garage.Client
	metrics  *garageMetrics
	files    blockFiles
	state    *stateFile
	hasPeers bool
	log      *slog.Logger
	// wanted asks for a survey.
	wanted signal
	// counts are those of the last survey, or nil.
	counts atomic.Pointer[garage.BlockCounts]

	mu sync.Mutex
	// corruptions is what Garage's own counter last said. It starts at zero with each run.
	corruptions int64
	// needed says of the failed blocks that were looked up whether a finished object has them.
	needed map[inspection]bool
}

// inspection is a block as it was looked up. The answer can change only with its references, or when an upload ends. So
// one that no object needed is looked up again after Garage's next try.
type inspection struct {
	hash              string
	references, tries int64
}

// run surveys when that is wanted, until ctx ends.
func (s *surveyor) run(ctx context.Context) {
	s.mu.Lock()
	s.corruptions = 0
	s.mu.Unlock()
	for {
		began := time.Now()
		if err := s.survey(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("Could not count the damaged blocks", "error", err)
		}
		pause(ctx, restAfter(began, minSurveyRest))
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
		}
	}
}

func (s *surveyor) survey(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	figures, err := s.metrics.read(ctx)
	if err != nil {
		return err
	}
	if total := figures.value("block_corruption_counter"); total > s.corruptions {
		s.state.update(func(state *integrityState) { state.CorruptionsFound += total - s.corruptions })
		s.corruptions = total
	}

	counts := garage.BlockCounts{Failing: figures.value("block_resync_errored_blocks"), Queued: figures.value("block_resync_queue_length")}
	switch {
	case counts.Failing > maxListedErrors:
		counts.Missing = counts.Failing
	case counts.Failing > 0:
		if err := s.countFailed(ctx, &counts); err != nil {
			return err
		}
	}
	s.counts.Store(&counts)
	return nil
}

// countFailed also has Garage try blocks again.
func (s *surveyor) countFailed(ctx context.Context, counts *garage.BlockCounts) error {
	failed, err := s.client.BlockErrors(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(failed, func(a, b garage.BlockError) int { return strings.Compare(a.Hash, b.Hash) })
	var lacking []garage.BlockError
	var retries []string
	for _, block := range failed {
		lacks := s.lacks(block)
		if lacks {
			lacking = append(lacking, block)
		}
		if integrity.ShouldRetry(block, lacks, s.hasPeers) {
			retries = append(retries, block.Hash)
		}
	}
	damaged, abandoned, err := s.keepNeeded(ctx, lacking)
	if err != nil {
		return err
	}
	counts.Failing = int64(len(failed) - abandoned)
	counts.Sample = damaged[:min(len(damaged), sampleSize)]
	for _, hash := range damaged {
		if s.files.wasCorrupt(hash) {
			counts.Corrupt++
		} else {
			counts.Missing++
		}
	}
	if len(retries) > 0 {
		// Garage refuses if one of them has been repaired meanwhile. The next survey asks for the rest.
		_ = s.client.RetrySomeBlocks(ctx, retries[:min(len(retries), maxRetries)])
	}
	return nil
}

// lacks looks at the disk, since Garage keeps the error of a block that was uploaded again until its next try.
func (s *surveyor) lacks(block garage.BlockError) bool {
	return block.References > 0 && !s.files.has(block.Hash)
}

// keepNeeded drops the blocks of uploads that never finished, and counts them. The blocks that it has no time to look up
// count as needed if any other is.
func (s *surveyor) keepNeeded(ctx context.Context, lacking []garage.BlockError) (hashes []string, abandoned int, _ error) {
	known := map[inspection]bool{}
	inspections, anyNeeded := 0, false
	for _, block := range lacking {
		whileNeeded := inspection{hash: block.Hash, references: block.References}
		whileUnneeded := inspection{hash: block.Hash, references: block.References, tries: block.Tries}
		_, isUnneeded := s.needed[whileUnneeded]
		isNeeded := s.needed[whileNeeded]
		if !isNeeded && !isUnneeded && inspections < maxInspections {
			inspections++
			user, err := s.client.BlockUser(ctx, block.Hash)
			if err != nil {
				return nil, 0, err
			}
			isNeeded, isUnneeded = user != "", user == ""
		}
		if isUnneeded {
			known[whileUnneeded] = false
			abandoned++
			continue
		}
		if isNeeded {
			known[whileNeeded] = true
			anyNeeded = true
		}
		hashes = append(hashes, block.Hash)
	}
	s.needed = known
	if !anyNeeded {
		return nil, abandoned, nil
	}
	return hashes, abandoned, nil
}

// lackingBlocks lists them afresh, with those of uploads that never finished.
func (s *surveyor) lackingBlocks(ctx context.Context) ([]string, error) {
	if counts := s.counts.Load(); counts != nil && counts.Failing > maxListedErrors {
		return nil, fmt.Errorf("%d blocks are missing, and at most %d can be listed; restore the buckets from a backup", counts.Failing, maxListedErrors)
	}
	failed, err := s.client.BlockErrors(ctx)
	var hashes []string
	for _, block := range failed {
		if s.lacks(block) {
			hashes = append(hashes, block.Hash)
		}
	}
	return hashes, err
}
