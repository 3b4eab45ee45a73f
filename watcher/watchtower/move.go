package watchtower

import (
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/durable"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/store"
)

// moveTo copies the directory's bodies, so that no cosigned head and no alarm is forgotten.
func (d Dir) moveTo(ctx context.Context, shared store.Store, id string) error {
	if d.has(storeName) {
		own, err := store.OpenPebble(d.path(storeName), false)
		if err != nil {
			return err
		}
		defer own.Close() // only once the mark is down
		if err := merge(ctx, shared, own); err != nil {
			return err
		}
	}
	return durable.Replace(vfs.Default, d.path(sharedMark), []byte(id+"\n"))
}

// merge looks for a conflict first, so that one leaves the shared store as it was.
func merge(ctx context.Context, shared, own store.Store) error {
	bodies, listErr := own.Bodies(ctx)
	from, fromErr := own.Clock(ctx)
	to, toErr := shared.Clock(ctx)
	if err := errors.Join(listErr, fromErr, toErr); err != nil {
		return err
	}
	err := each(ctx, bodies, func(body *fleet.Body) error {
		there, err := shared.Body(ctx, body.Origin())
		if err != nil || there == nil {
			return err
		}
		return there.Conflict(body)
	})
	if err != nil {
		return err
	}
	now := watcher.Instant{Wall: time.Now(), Steady: to}
	return each(ctx, bodies, func(body *fleet.Body) error {
		moved := *body
		moved.ShiftClock(to - from)
		return operator{store: shared}.change(ctx, body.Origin(), func(there *fleet.Body) error { return there.Merge(&moved, now) })
	})
}
