package ledger

import (
	"fmt"
	"time"
	"uuid"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/record"
)

// A batch closes at either limit, which bounds how long its first update waits.
const (
	maxBatchUpdates = 512
	maxBatchBytes   = 1 << 20
)

// The sequencer is the state of the one goroutine that writes.
type sequencer struct {
	*Ledger
	signers record.Signers
	tree    checkpoint.Tree
	chain   chain
	open    map[uuid.UUID]Receipt // allows without a row
	state   stateCache
	second  int64 // of the newest run in the time index
	counts  hourCounts
	commits int64
	pace    pace
	scratch []byte
}

// A chain is what the next entry has to name.
type chain struct {
	next     record.Place
	decision record.Hash
}

// resumeSequencer reads the end of the history, and none of the rest.
func resumeSequencer(store reader) (*sequencer, error) {
	view, err := newView(store)
	if err != nil {
		return nil, err
	}
	s := &sequencer{
		open:  map[uuid.UUID]Receipt{},
		state: stateCache{store: store, values: map[string][]byte{}}, second: -1, counts: hourCounts{hour: -1},
	}
	if s.tree, err = checkpoint.ResumeTree(view.size, view); err != nil {
		return nil, err
	}
	if s.commits, err = view.lastCommit(); err != nil {
		return nil, err
	}
	s.chain.next.Index = view.size
	for stored, err := range view.Backward(0, view.size) {
		if err != nil {
			return nil, err
		}
		if stored.Index == view.size-1 {
			s.chain.next.Prev = record.Sum(stored.Signed)
		}
		if stored.Context != nil {
			s.chain.decision = record.Sum(stored.Signed)
			break
		}
	}
	unfinished, err := view.Unfinished()
	for _, allow := range unfinished {
		s.open[allow.Ref] = allow
	}
	return s, err
}

func (s *sequencer) run() {
	defer close(s.stopped)
	_ = s.fuse.run(func() error {
		var batch []*update
		for s.Err() == nil {
			select {
			case first := <-s.queue:
				batch = s.commit(append(batch[:0], first))
			case <-s.closing:
				return nil
			}
		}
		return nil
	})
}

// commit runs the first update and whatever queues behind it, and answers them after one sync.
func (s *sequencer) commit(batch []*update) []*update {
	// Take the whole batch before running any of it. Whatever an update reads
	// from outside is then at least as new as every request in its commit.
	batch = s.gather(batch)
	for waiting := batch; len(waiting) > 0; {
		tx := &Tx{sequencer: s, now: s.Now(), chain: s.chain}
		ran := 0
		for ; ran < len(waiting) && tx.bytes < maxBatchBytes; ran++ {
			s.apply(tx, waiting[ran])
		}
		if err := s.write(tx); err != nil {
			s.fuse.blow(err)
			return nil
		}
		s.pace.callers = len(waiting) + len(s.queue)
		for _, u := range waiting[:ran] {
			close(u.done)
		}
		waiting = waiting[ran:]
	}
	clear(batch)
	return batch
}

func (s *sequencer) apply(tx *Tx, u *update) {
	s.updating.Lock()
	defer s.updating.Unlock()
	if !u.taken.Swap(true) {
		u.err = tx.try(u.fn)
	}
}

// write makes a transaction durable, and only then lets its head be seen.
func (s *sequencer) write(tx *Tx) error {
	// An update may have taken a failed read for an absent key.
	if err := s.fuse.cause(); err != nil {
		return err
	}
	tx.sealRows()
	if len(tx.entries) == 0 && len(tx.writes) == 0 {
		return nil
	}
	batch := s.db.NewBatch()
	s.fill(batch, tx)
	if err := s.count(batch, tx); err != nil {
		return err
	}
	// Apply would report a failed sync to the logger alone.
	if err := s.db.ApplyNoSyncWait(batch, pebble.Sync); err != nil {
		return err
	}
	began := time.Now()
	if err := batch.SyncWait(); err != nil {
		return fmt.Errorf("sync: %w", err)
	}
	s.pace.took, s.pace.ended = time.Since(began), time.Now()
	if err := batch.Close(); err != nil {
		return err
	}
	s.chain = tx.chain
	s.state.remember(tx.writes)
	if len(tx.entries) == 0 {
		return nil
	}
	s.durable.Store(new(s.tree.Head(s.origin)))
	if tx.controls > 0 {
		// An operator who is told "done" must find it done after any damage that still opens.
		_, err := s.Checkpoint()
		return err
	}
	select {
	case s.publisher.grown <- struct{}{}:
	default:
	}
	return nil
}

// fill lays a transaction out in tables. Writes to a batch without an index cannot fail.
func (s *sequencer) fill(batch *pebble.Batch, tx *Tx) {
	set := func(key, value []byte) { _ = batch.Set(key, value, nil) }
	if s.commits++; s.commits > 1 {
		_ = batch.SingleDelete(numberKey(tableCommit, s.commits-1), nil)
	}
	set(numberKey(tableCommit, s.commits), nil)
	if second := max(tx.now.Unix(), 0); len(tx.entries) > 0 && second != s.second {
		s.second = second
		set(numberKey(tableTimes, second, tx.entries[0].Index), nil)
	}
	for _, e := range tx.entries {
		s.scratch = encodeEntry(s.scratch[:0], e.Stored)
		set(numberKey(tableEntries, e.Index), s.scratch)
		s.tree.Add(tlog.RecordHash(e.Signed), func(level int, n int64, hash tlog.Hash) {
			if level >= storedLevel {
				set(numberKey(tableHashes, tlog.StoredHashIndex(level, n)), hash[:])
			}
		})
		if e.Context != nil {
			set(refKey(e.ref), encodePosition(record.Position{Decision: e.Index}))
		}
		if e.action != "" {
			set(controlKey(e.action, e.Index), nil)
		}
		for _, ref := range e.mentions {
			set(mentionKey(ref, e.Index), nil)
		}
		if e.verdict == record.Allow {
			set(numberKey(tableOpen, e.Index), nil)
		}
		for _, row := range e.closes {
			set(refKey(row.Allow.Ref), encodePosition(record.Position{Decision: row.Allow.Index, Effects: e.Index}))
			// Set once and deleted once, the pair vanishes at the next flush.
			_ = batch.SingleDelete(numberKey(tableOpen, row.Allow.Index), nil)
		}
	}
	if cap(s.scratch) > maxBatchBytes {
		s.scratch = nil
	}
	for key, value := range tx.writes {
		if value == nil {
			_ = batch.Delete(stateKey(key), nil)
		} else {
			set(stateKey(key), value)
		}
	}
}
