package ledger

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestGather(t *testing.T) {
	const ms, slow = time.Millisecond, 8 * time.Millisecond
	for name, c := range map[string]struct {
		took, since time.Duration // of the last sync, and since its end
		callers     int
		queued      int
		arrivals    []time.Duration
		size        int
		waited      time.Duration
	}{
		"a lone caller never waits":           {took: slow, callers: 1, arrivals: []time.Duration{ms}, size: 1},
		"nobody waits after a fast sync":      {took: slowSync - 1, callers: 9, queued: 2, arrivals: []time.Duration{1}, size: 3},
		"nobody waits after a pause":          {took: slow, since: slow, callers: 9, arrivals: []time.Duration{1}, size: 1},
		"callers who return are gathered":     {took: slow, callers: 4, queued: 1, arrivals: []time.Duration{ms, 2 * ms, 3 * ms}, size: 4, waited: 2 * ms},
		"one who stays away is given up":      {took: slow, callers: 3, arrivals: []time.Duration{ms}, size: 2, waited: ms + slow/4},
		"a trickle ends with the sync's time": {took: slow, since: 5*ms + ms/2, callers: 9, arrivals: []time.Duration{ms, 2 * ms, 3 * ms}, size: 3, waited: 2*ms + ms/2},
		"a stall is not repeated":             {took: 20 * time.Second, callers: 9, size: 1, waited: maxGathering / 4},
		"a full batch leaves at once":         {took: slow, callers: 2 * maxBatchUpdates, queued: maxBatchUpdates, size: maxBatchUpdates},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				s := &sequencer{
					Ledger: &Ledger{queue: make(chan *update, maxBatchUpdates)},
					pace:   pace{ended: began.Add(-c.since), took: c.took, callers: c.callers},
				}
				for range c.queued {
					s.queue <- new(update)
				}
				for _, after := range c.arrivals {
					defer time.AfterFunc(after, func() { s.queue <- new(update) }).Stop()
				}
				if batch := s.gather([]*update{{}}); len(batch) != c.size || time.Since(began) != c.waited {
					t.Errorf("took %d updates in %v, want %d in %v", len(batch), time.Since(began), c.size, c.waited)
				}
			})
		})
	}
}
