package ledger

import (
	"runtime"
	"time"
)

const (
	// slowSync is the least for which waiting pays. Timers are no finer than half of it.
	slowSync = 2 * time.Millisecond
	// maxGathering keeps a disk that has stalled once from delaying the next halt or heartbeat too.
	maxGathering = 50 * time.Millisecond
)

// A pace is what the last commit tells the next.
type pace struct {
	ended time.Time
	took  time.Duration
	// callers counts those that it answered, and those that queued meanwhile.
	callers int
}

// gather takes the updates that share the first one's commit.
//
// Most callers come straight back: with the row of an allow, or with their next call. One that
// just misses a commit waits for two syncs. So after a slow sync they are given a moment, for
// as long as they keep coming, and never for longer than that sync took.
func (s *sequencer) gather(batch []*update) []*update {
	// Callers that are ready to run go first. Each that joins shares the sync and the rows' signature.
	runtime.Gosched()
	for last := s.pace; len(batch) < maxBatchUpdates; {
		if len(s.queue) > 0 {
			batch = append(batch, <-s.queue)
			continue
		}
		allowed := min(last.took, maxGathering)
		patience := min(allowed/4, allowed-time.Since(last.ended))
		if last.took < slowSync || len(batch) >= last.callers || patience <= 0 {
			break
		}
		select {
		case u := <-s.queue:
			batch = append(batch, u)
		case <-time.After(patience):
			return batch
		}
	}
	return batch
}
