package alert

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/report"
	"verax/watcher/watchtower/store"
)

const (
	// couriers is how many bodies' events can be under way at once.
	couriers       = 16
	maxWebhookWait = time.Minute
	// A replica that has delivered nothing for standAsideAfter lets another try.
	standAsideAfter = 30 * time.Second
)

// A webhook is called by one replica at a time. Its fields belong to run's goroutine.
type webhook struct {
	Options
	*receiver
	storeHealth health

	replica      string
	turn         store.Turn
	nextTurnAt   time.Time
	failingSince time.Time
	// owed has the bodies that are queued, under way or waiting for a retry.
	owed  map[string]retry
	queue []errand
}

type retry struct {
	busy bool
	wait time.Duration
	at   time.Time
}

// An errand is to deliver a body's next event.
type errand struct {
	origin    string
	firstMs   int64
	delivered bool
}

func runWebhook(ctx context.Context, o Options, hook *receiver) {
	w := &webhook{Options: o, receiver: hook, storeHealth: health{log: o.Log, subject: "the store"}, replica: rand.Text(), owed: map[string]retry{}}
	defer w.client.CloseIdleConnections()
	var running sync.WaitGroup
	defer running.Wait()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	done, idle := make(chan errand, couriers), couriers
	for w.poll(ctx); ; {
		for ; idle > 0 && len(w.queue) > 0; idle, w.queue = idle-1, w.queue[1:] {
			e := w.queue[0]
			running.Go(func() {
				if e.delivered = w.deliver(ctx, e); !e.delivered {
					sleep(ctx, pollEvery) // so that a whole fleet's retries do not hammer the receiver
				}
				done <- e
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.poll(ctx)
		case e := <-done:
			idle++
			w.settle(e)
		}
	}
}

// poll queues the bodies that have an event to tell.
func (w *webhook) poll(ctx context.Context) {
	if !w.hasTurn(ctx) {
		for _, e := range w.queue {
			delete(w.owed, e.origin)
		}
		w.queue = nil
		return
	}
	bodies, err := w.Store.Bodies(ctx)
	if !w.storeHealth.note(ctx, err) {
		return
	}
	now := time.Now()
	for _, body := range bodies {
		if r := w.owed[body.Origin()]; !r.busy && !now.Before(r.at) && nextEvent(body, w.turn.FirstMs) != nil {
			w.owed[body.Origin()] = retry{busy: true, wait: r.wait}
			w.queue = append(w.queue, errand{origin: body.Origin(), firstMs: w.turn.FirstMs})
		}
	}
}

func (w *webhook) hasTurn(ctx context.Context) bool {
	switch now := time.Now(); {
	case now.Before(w.nextTurnAt):
	case !w.failingSince.IsZero() && now.Sub(w.failingSince) > standAsideAfter:
		w.turn.Mine, w.failingSince, w.nextTurnAt = false, time.Time{}, now.Add(store.TurnLength+2*time.Second)
	default:
		turn, err := w.Store.TakeTurn(ctx, w.replica)
		w.turn, w.nextTurnAt = turn, now.Add(time.Second)
		w.turn.Mine = w.storeHealth.note(ctx, err) && turn.Mine
	}
	return w.turn.Mine
}

func (w *webhook) settle(e errand) {
	if e.delivered {
		delete(w.owed, e.origin)
		w.failingSince = time.Time{}
		return
	}
	wait := backOff(w.owed[e.origin].wait, maxWebhookWait)
	w.owed[e.origin] = retry{wait: wait, at: time.Now().Add(wait)}
	if w.failingSince.IsZero() {
		w.failingSince = time.Now()
	}
}

// deliver marks an event only once it has been taken, so a crash repeats it and never loses it.
func (w *webhook) deliver(ctx context.Context, e errand) bool {
	body, err := w.Store.Body(ctx, e.origin)
	if err != nil || body == nil {
		return w.storeHealth.note(ctx, err)
	}
	event := nextEvent(body, e.firstMs)
	if event == nil {
		return true
	}
	return w.post(ctx, report.Sign(w.Key, w.Name, body, event, time.Now())) &&
		w.storeHealth.note(ctx, w.Store.Update(ctx, e.origin, func(b *fleet.Body) bool {
			if !b.Enrolled() || b.Notified >= event.Number {
				return false
			}
			b.Notified = event.Number
			return true
		}))
}

// nextEvent gives the oldest that the webhook is owed, or nil. Of those from before
// firstMs, it is owed only the beginnings of troubles that still hold.
func nextEvent(body *fleet.Body, firstMs int64) *fleet.Event {
	for i := range body.Timeline {
		event := &body.Timeline[i]
		if event.Number <= body.Notified || event.Change == fleet.Noted {
			continue
		}
		if event.AtMs >= firstMs {
			return event
		}
		if trouble := body.Trouble(event.Kind); event.Change == fleet.Began && trouble != nil && trouble.SinceMs == event.AtMs {
			return event
		}
	}
	return nil
}
