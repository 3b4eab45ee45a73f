// Package watchtower is the remote watcher of a fleet. It hears heartbeats, cosigns
// checkpoints and judges silence. It reports, and has no way to pause a body.
package watchtower

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"verax/checkpoint"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/store"
)

// Why a body's request is not heard.
var (
	errUnknown = errors.New("this origin is not enrolled")
	errStore   = errors.New("the watchtower's store does not answer")
)

// A Tower is one replica.
type Tower struct {
	store    store.Store
	cosigner *checkpoint.Cosigner
	rules    fleet.Rules
	log      *slog.Logger
	hearing  hearing
	// An overloaded store comes and goes with each request.
	stalls, failures sparseLog
	// broken takes the failure that ends Watch.
	broken chan error
	// early asks for a tick of the watch clock before it is due.
	early chan struct{}

	originsMu sync.Mutex
	origins   map[[sha256.Size]byte]string
}

// New gives a tower that judges nothing until Watch is called.
func New(bodies store.Store, cosigner *checkpoint.Cosigner, rules fleet.Rules, log *slog.Logger) *Tower {
	return &Tower{
		store: bodies, cosigner: cosigner, rules: rules, log: log,
		broken: make(chan error, 1), early: make(chan struct{}, 1), origins: map[[sha256.Size]byte]string{},
	}
}

func readClock(ctx context.Context, bodies store.Store) (watcher.Instant, error) {
	steady, err := bodies.Clock(ctx)
	return watcher.Instant{Wall: time.Now(), Steady: steady}, err
}

// watched takes no lock, so a stranger's request holds up no body.
func (t *Tower) watched(ctx context.Context, origin string) (*fleet.Body, error) {
	body, err := t.store.Body(ctx, origin)
	switch {
	case err != nil:
		return nil, errStore
	case body == nil || body.Retired:
		return nil, errUnknown
	}
	return body, nil
}

// update applies a request that the body has signed. It gives fn's error only once fn's change is durable.
// Anyone can replay a request, so one that would not change what was seen is answered without the lock.
func (t *Tower) update(ctx context.Context, seen *fleet.Body, fn func(*fleet.Body, watcher.Instant) (changed bool, err error)) error {
	now, err := t.now(ctx)
	if err != nil {
		return errStore
	}
	changed, verdict := fn(new(*seen), now)
	if !changed {
		return verdict
	}
	done := t.noteStall()
	err = t.store.Update(ctx, seen.Origin(), func(body *fleet.Body) bool {
		if changed, verdict = false, errUnknown; body.Enrolled() && !body.Retired {
			changed, verdict = fn(body, now)
		}
		return changed
	})
	done()
	if err != nil {
		if t.hearing.failed.Swap(new(time.Now())) == nil && t.failures.due() {
			t.log.Error("a body's request could not be stored", "error", err)
		}
		t.noteBroken(err)
		return errStore
	}
	if changed {
		t.hearing.failed.Store(nil)
	}
	return verdict
}

// noteStall stops the watch clock if a write takes over a moment, until done or another write goes through.
func (t *Tower) noteStall() (done func()) {
	stalled := make(chan *time.Time, 1)
	timer := time.AfterFunc(moment, func() {
		at := new(time.Now())
		if t.hearing.failed.CompareAndSwap(nil, at) && t.stalls.due() {
			t.log.Warn("the store has stalled on a body's request", "over", moment)
		}
		stalled <- at
	})
	return func() {
		if !timer.Stop() {
			t.hearing.failed.CompareAndSwap(<-stalled, nil)
		}
	}
}

// A sparseLog lets one line through in a minute.
type sparseLog struct{ last atomic.Pointer[time.Time] }

func (l *sparseLog) due() bool {
	last := l.last.Load()
	return (last == nil || time.Since(*last) >= time.Minute) && l.last.CompareAndSwap(last, new(time.Now()))
}

// noteBroken ends Watch if only a restart mends err.
func (t *Tower) noteBroken(err error) {
	if errors.Is(err, store.ErrBroken) {
		select {
		case t.broken <- err:
		default:
		}
	}
}

// byHash finds a body, retired or not, by the SHA-256 of its origin.
func (t *Tower) byHash(ctx context.Context, hash [sha256.Size]byte) (*fleet.Body, error) {
	bodies, err := t.store.Bodies(ctx)
	if err != nil {
		return nil, err
	}
	t.originsMu.Lock()
	if len(bodies) > len(t.origins) { // no body is ever removed
		for _, body := range bodies {
			t.origins[sha256.Sum256([]byte(body.Origin()))] = body.Origin()
		}
	}
	origin, known := t.origins[hash]
	t.originsMu.Unlock()
	if !known {
		return nil, nil
	}
	return t.store.Body(ctx, origin)
}
