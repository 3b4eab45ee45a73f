// Package store keeps a watchtower's bodies: in Pebble for one process, or in
// PostgreSQL for several replicas.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

const (
	// format is the version of what both stores keep.
	format = "1"
	// maxTick is the furthest that one tick moves the watch clock.
	maxTick = time.Second
	// ClockLag is the most by which Clock trails: the step of a tick that is being synced, and that of the next.
	ClockLag = 2 * maxTick
	// TurnLength is how long a turn outlasts the last TakeTurn of the replica that has it.
	TurnLength = 5 * time.Second
)

// ErrLocked means that another process has the Pebble store open.
var ErrLocked = errors.New("is in use by another process")

// ErrBroken means that the Pebble store takes no write until it is opened again.
var ErrBroken = errors.New("the store cannot be written; see to its disk, then restart")

// ErrOtherStore means that a database does not hold the store that was asked for.
var ErrOtherStore = errors.New("this database does not hold the watchtower's store, and with it the key could cosign a second history: " +
	"name the right database, or restore it")

// A Turn says who calls the webhook.
type Turn struct {
	Mine bool
	// FirstMs is when any replica first asked, and so when there first was a webhook.
	FirstMs int64
}

// A Store is safe for concurrent use, and by every replica that shares it.
type Store interface {
	// Update shows fn the body under origin, or a zero one, with no other update of it
	// under way anywhere. If fn reports a change, that is durable when Update returns.
	// fn may be called again if the store has to retry.
	Update(ctx context.Context, origin string, fn func(*fleet.Body) (changed bool)) error
	// Body gives one that is durable, or nil. The caller must not change it.
	Body(ctx context.Context, origin string) (*fleet.Body, error)
	// Bodies gives all of them by origin, as they were at most a moment ago. It is cheap
	// enough to call several times a second for 10,000. The caller must not change them.
	Bodies(ctx context.Context) ([]*fleet.Body, error)
	// Tick tells the watch clock that a replica is listening, and reads it. Each
	// replica ticks several times a second. The clock goes on by the time since the last
	// tick of any replica, but by no more than a second, and it never goes back. So it
	// stands still while nobody could have heard a beat.
	Tick(ctx context.Context) (watcher.Steady, error)
	// Clock reads the watch clock without moving it.
	Clock(ctx context.Context) (watcher.Steady, error)
	// TakeTurn gives a replica the turn, or more of it, unless another has it.
	TakeTurn(ctx context.Context, replica string) (Turn, error)
	Close() error
}

func checkFormat(found string) error {
	if found != format {
		return fmt.Errorf("it has format %q and this verax-watchtower reads format %s: run the version that wrote it", found, format)
	}
	return nil
}
