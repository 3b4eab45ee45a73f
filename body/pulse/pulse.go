// Package pulse is the body's side of being watched: heartbeats and checkpoints go
// out, and cosignatures come in. Nothing that a watcher sends here, or fails to,
// reaches the gate.
package pulse

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"verax/body/config"
	"verax/body/gate"
	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/ledger"
	"verax/ledger/record"
	"verax/watcher/pause"
)

// Options are what a pulse is made of.
type Options struct {
	Dir    config.Dir
	Ledger *ledger.Ledger
	Gate   *gate.Gate
	Key    checkpoint.PrivateKey // the checkpoint key
	Every  time.Duration
	Log    *slog.Logger
}

// A Pulse beats until it is stopped.
type Pulse struct {
	Options
	turn    *semaphore.Weighted // held for one beat, so that files appear in the order of their numbers
	newest  atomic.Pointer[beat]
	stop    context.CancelFunc
	running sync.WaitGroup
}

// A beat has been published.
type beat struct {
	*checkpoint.Heartbeat
	file []byte
	head ledger.Published
	// superseded is closed when there is a newer one.
	superseded chan struct{}
}

// Start publishes the first beat before it returns.
func Start(o Options) (*Pulse, error) {
	ctx, stop := context.WithCancel(context.Background())
	p := &Pulse{Options: o, turn: semaphore.NewWeighted(1), stop: stop}
	if err := p.Beat(ctx); err != nil {
		stop()
		return nil, err
	}
	p.running.Go(func() { p.keepBeating(ctx) })
	return p, nil
}

// Stop publishes a last beat, so that a restart has a watchdog's whole limit to come back in.
func (p *Pulse) Stop() error {
	p.stop()
	p.running.Wait()
	return p.Beat(context.Background())
}

func (p *Pulse) keepBeating(ctx context.Context) {
	tick := time.NewTicker(p.Every)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-p.Gate.HaltChanged():
		case <-ctx.Done():
			return
		}
		if err := p.Beat(ctx); err != nil && ctx.Err() == nil {
			p.Log.Error("no heartbeat could be published, so watchers will take this body for silent", "err", err)
		}
	}
}

// Beat publishes a heartbeat now. It passes through the sequencer and a sync, so
// a stuck gate or disk stops the pulse.
func (p *Pulse) Beat(ctx context.Context) error {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turn.Release(1)
	// An order that came during a freeze is recorded first, or this beat would pass for a recovery.
	if _, err := p.Gate.Halted(ctx); err != nil {
		return err
	}
	heartbeat := &checkpoint.Heartbeat{PeriodMs: p.Every.Milliseconds(), Policy: p.Gate.PolicyHash().String(), DiskLow: p.Gate.DiskLow()}
	watchdog := pause.ReadPresence(p.Dir.Pause(), p.Ledger.Origin(), p.Ledger.Now())
	last := p.lastPublished()
	if err := p.Ledger.Update(ctx, func(tx *ledger.Tx) error { return fill(tx, heartbeat, last, watchdog) }); err != nil {
		return err
	}
	head, err := p.Ledger.Checkpoint()
	if err != nil {
		return err
	}
	heartbeat.Head = head.Head
	file, err := heartbeat.Sign(p.Key)
	if err != nil {
		return err
	}
	if err := durable.Replace(p.Ledger.Site().FS, p.Dir.Heartbeat(), file); err != nil {
		return err
	}
	if old := p.newest.Swap(&beat{heartbeat, file, head, make(chan struct{})}); old != nil {
		close(old.superseded)
	}
	return nil
}

// lastPublished gives the last beat that left, or nil.
func (p *Pulse) lastPublished() *checkpoint.Heartbeat {
	if newest := p.newest.Load(); newest != nil {
		return newest.Heartbeat
	}
	file, _ := durable.Read(p.Ledger.Site().FS, p.Dir.Heartbeat())
	if last, err := checkpoint.OpenHeartbeat(file, p.Key.Public()); err == nil && last.Origin == p.Ledger.Origin() {
		return last
	}
	return nil
}

// fill counts a beat, and copies into it what the sequencer knows.
func fill(tx *ledger.Tx, heartbeat, last *checkpoint.Heartbeat, watchdog *pause.Presence) error {
	vitals, vitalsErr := gate.ReadVitals(tx)
	halt, haltErr := gate.ReadHalt(tx)
	orders, ordersErr := gate.RecentOrders(tx)
	if err := errors.Join(vitalsErr, haltErr, ordersErr); err != nil {
		return err
	}
	if watchdog != nil {
		vitals.WatchdogSeenAtMs = watchdog.AtMs
		if err := ledger.NoteWatcher(tx, record.Watchdog, watchdog.Key); err != nil {
			return err
		}
	}
	if last != nil {
		// Damage can take a beat's number from the store, and used again it would look like
		// a restored copy. And a beat that was counted but never published ends no gap.
		vitals.Sequence, vitals.BeatAtMs = max(vitals.Sequence, last.Sequence), last.AtMs
	}
	if err := vitals.Beat(tx, heartbeat.PeriodMs); err != nil {
		return err
	}
	heartbeat.Sequence, heartbeat.AtMs, heartbeat.Orders = vitals.Sequence, vitals.BeatAtMs, orders
	heartbeat.Maintenance, heartbeat.WatchdogSeenAtMs = vitals.Maintenance, vitals.WatchdogSeenAtMs
	if halt != nil {
		cause := halt.Causes[0]
		heartbeat.Halt = &checkpoint.Halt{AtMs: cause.AtMs, By: cause.By, Reason: cause.Reason}
	}
	return nil
}
