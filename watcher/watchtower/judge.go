package watchtower

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/store"
)

const (
	tickEvery = 200 * time.Millisecond
	// moment is the longest break in listening that is not a stall.
	moment = time.Second
	// storePatience bounds one call of the store.
	storePatience = 5 * time.Second
	// parallelUpdates is wide, so that many updates share one sync.
	parallelUpdates = 256
)

// A reading is the watch clock as this replica last ticked it.
type reading struct {
	watcher.Instant
	// listeningSince is the end of this replica's latest start or stall.
	listeningSince watcher.Steady
	// lag is how long this reading took, in which the clock may have run on.
	lag time.Duration
}

// fresh asks both of the machine's clocks: the monotonic one can sleep with the machine.
func (r *reading) fresh(now time.Time) bool {
	return r != nil && now.Sub(r.Wall) < moment && now.Round(0).Sub(r.Wall) < moment
}

// A hearing is whether, and since when, this replica can take beats.
type hearing struct {
	last atomic.Pointer[reading]
	// failed is when the store last failed or held up a body's request, unless it has stored one since.
	failed atomic.Pointer[time.Time]
}

// Watch keeps the watch clock going and reports silence, until ctx ends or the store needs a restart.
func (t *Tower) Watch(ctx context.Context) error {
	// Apart, so that a long sweep is not taken for a stall.
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { t.repeat(ctx, "the watch clock", t.tick, t.early); return nil })
	loops.Go(func() error { t.repeat(ctx, "judging silence", t.sweep, nil); return nil })
	loops.Go(func() error {
		select {
		case err := <-t.broken:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return loops.Wait()
}

// Watching reports whether this replica keeps the watch clock going. It waits a moment for a late tick.
func (t *Tower) Watching() bool {
	for deadline := time.Now().Add(moment); !t.hearing.last.Load().fresh(time.Now()); time.Sleep(tickEvery / 4) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// repeat logs only when step starts or stops failing.
func (t *Tower) repeat(ctx context.Context, what string, step func(context.Context) error, early <-chan struct{}) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for failing := false; ctx.Err() == nil; {
		err := step(ctx)
		t.noteBroken(err)
		if err != nil && !failing && ctx.Err() == nil {
			t.log.Error(what+" has stopped", "error", err)
		} else if err == nil && failing {
			t.log.Info(what + " goes on")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-early:
		}
	}
}

func (t *Tower) tick(ctx context.Context) error {
	// A replica that cannot store beats is not listening. While a body lives, it tries again within the limit.
	if failed := t.hearing.failed.Load(); failed != nil && time.Since(*failed) < t.rules.MaxSilence {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	asked := time.Now()
	steady, err := t.store.Tick(ctx)
	if err != nil {
		return err
	}
	lag := time.Since(asked)
	next := reading{watcher.Instant{Wall: time.Now(), Steady: steady}, steady + watcher.Steady(min(lag, moment)), lag}
	if last := t.hearing.last.Load(); last.fresh(next.Wall) {
		next.listeningSince = last.listeningSince
	}
	t.hearing.last.Store(&next)
	return nil
}

// now spares the store a call for each beat. It errs late, since an early stamp would shorten the limit.
func (t *Tower) now(ctx context.Context) (watcher.Instant, error) {
	if last, wall := t.hearing.last.Load(), time.Now(); last.fresh(wall) && last.lag < moment {
		return watcher.Instant{Wall: wall, Steady: last.Steady + watcher.Steady(last.lag+wall.Sub(last.Wall))}, nil
	}
	stored, err := readClock(ctx, t.store)
	stored.Steady += watcher.Steady(store.ClockLag)
	return stored, err
}

// overdue gives bodies one whole limit to reconnect after a start or a stall. That grace adds no
// more than one limit to any silence, so restart after restart cannot hide one.
func (t *Tower) overdue(body *fleet.Body, at *reading) bool {
	now := at.Instant
	if grace := watcher.Steady(t.rules.MaxSilence); now.Steady-at.listeningSince <= grace {
		now.Steady -= grace
	}
	return body.Overdue(now, t.rules)
}

func (t *Tower) sweep(ctx context.Context) error {
	at := t.hearing.last.Load()
	if !at.fresh(time.Now()) {
		return nil
	}
	bodies, err := t.store.Bodies(ctx)
	if err != nil {
		return err
	}
	var overdue []*fleet.Body
	for _, body := range bodies {
		if t.overdue(body, at) {
			overdue = append(overdue, body)
		}
	}
	return each(ctx, overdue, func(body *fleet.Body) error {
		ctx, cancel := context.WithTimeout(ctx, storePatience)
		defer cancel()
		return t.store.Update(ctx, body.Origin(), func(body *fleet.Body) bool {
			return t.overdue(body, at) && body.NoteSilence(at.Instant, t.rules)
		})
	})
}

// each calls fn for many items at once. One failure does not hold up the rest; the first is returned.
func each[T any](ctx context.Context, items []T, fn func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelUpdates)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return fn(item)
		})
	}
	return group.Wait()
}
