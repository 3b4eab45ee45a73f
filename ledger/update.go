package ledger

import (
	"context"
	"sync/atomic"
	"time"

	"verax/ledger/record"
)

type update struct {
	fn func(*Tx) error
	// taken is set by whoever comes first: the sequencer to run fn, or the caller to give up.
	taken atomic.Bool
	err   error
	done  chan struct{}
}

// Update runs fn alone and in order, and returns once its batch is synced.
// An error discards fn's writes. fn must not block.
//
// ctx counts only until fn starts, so a nil error is the one way for writes to last,
// short of a failure of the ledger itself.
func (l *Ledger) Update(ctx context.Context, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	u := &update{fn: fn, done: make(chan struct{})}
	queue, cancelled := l.queue, ctx.Done()
	for {
		select {
		case queue <- u:
			queue = nil
		case <-u.done:
			return u.err
		case <-cancelled:
			if cancelled = nil; !u.taken.Swap(true) {
				return ctx.Err()
			}
		case <-l.stopped:
			if u.taken.Swap(true) && l.Err() == nil {
				return u.err
			}
			if err := l.Err(); err != nil {
				l.awaitUpdate()
				return err
			}
			return ErrClosed
		}
	}
}

// awaitUpdate lets an fn that was running when the ledger failed come to its end, since
// its caller reads what it writes. One that is stuck in Pebble writes nothing more.
func (l *Ledger) awaitUpdate() {
	for range 1000 {
		if l.updating.TryRLock() {
			l.updating.RUnlock()
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// Record appends one control entry.
func (l *Ledger) Record(by record.Actor, action record.Action) error {
	return l.Update(context.Background(), func(tx *Tx) error {
		_, err := tx.Append(Control{by, action})
		return err
	})
}
