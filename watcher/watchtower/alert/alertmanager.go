package alert

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

const (
	alertsPath = "/api/v2/alerts"
	// An alert is repeated while it holds, since Alertmanager forgets alerts when it
	// restarts, and lapses if no replica is left to repeat or resolve it.
	repeatEvery = 30 * time.Second
	lapseAfter  = 4 * time.Minute
	maxBatch    = 500
	// maxRetryWait is short, since a retry is one request however much is waiting.
	maxRetryWait = 5 * time.Second
)

// runAlertmanagers reads the store for all instances, each of which then goes at its own pace.
// While the store cannot be read, what was firing goes on firing.
func runAlertmanagers(ctx context.Context, o Options, instances []*receiver) {
	var current atomic.Pointer[firings]
	current.Store(&firings{})
	var running sync.WaitGroup
	defer running.Wait()
	for _, instance := range instances {
		a := &alertmanager{instance, o.Name, map[identity]told{}}
		running.Go(func() { a.follow(ctx, &current) })
	}
	seed, reading := maphash.MakeSeed(), health{log: o.Log, subject: "the store"}
	for ok := true; ok; ok = sleep(ctx, pollEvery) {
		if bodies, err := o.Store.Bodies(ctx); reading.note(ctx, err) {
			current.Store(new(firingsOf(bodies, seed)))
		}
	}
}

// An alertmanager is one instance, and what it may have been told.
type alertmanager struct {
	*receiver
	watchtower string
	told       map[identity]told
}

type told struct {
	firing
	// at is zero until the instance has confirmed it.
	at time.Time
}

func (a *alertmanager) follow(ctx context.Context, current *atomic.Pointer[firings]) {
	defer a.client.CloseIdleConnections()
	for wait := pollEvery; sleep(ctx, wait); {
		switch batch := a.due(*current.Load()); {
		case len(batch) == 0:
			wait = pollEvery
		case a.send(ctx, batch):
			wait = 0
		default:
			wait = backOff(wait, maxRetryWait)
		}
	}
}

type notice struct {
	firing
	resolved bool
}

// due gives the next batch. What began goes before what ended, so that a body never
// looks well between two troubles, and repeats go last.
func (a *alertmanager) due(current firings) (batch []notice) {
	add := func(f firing, resolved bool) {
		if len(batch) < maxBatch {
			batch = append(batch, notice{f, resolved})
		}
	}
	for id, f := range current {
		if t := a.told[id]; t.at.IsZero() || t.sinceMs != f.sinceMs {
			add(f, false)
		}
	}
	for id, t := range a.told {
		if _, holds := current[id]; !holds {
			add(t.firing, true)
		}
	}
	if len(batch) > 0 {
		return batch
	}
	for _, t := range a.told {
		if time.Since(t.at) >= repeatEvery {
			add(t.firing, false)
		}
	}
	return batch
}

func (a *alertmanager) send(ctx context.Context, batch []notice) bool {
	now, alerts := time.Now(), make([]postable, len(batch))
	for i, n := range batch {
		ends := now.Add(lapseAfter)
		if n.resolved {
			ends = now
		}
		alerts[i] = n.postable(a.watchtower, now, ends)
		// A request that fails may still have arrived.
		a.told[n.identity] = told{firing: n.firing}
	}
	document, err := json.Marshal(alerts, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return a.health.note(ctx, err)
	}
	if !a.post(ctx, document) {
		return false
	}
	for _, n := range batch {
		if n.resolved {
			delete(a.told, n.identity)
		} else {
			a.told[n.identity] = told{n.firing, now}
		}
	}
	return true
}
