// Package witness follows a body's entries over a socket, checks each effect row
// against its allow, and cosigns the head with a key of its own. It never cosigns
// two histories of one origin: what it cannot accept, it refuses for good.
package witness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint"
	"verax/ledger/record"
	"verax/watcher"
)

const (
	retryEvery   = 250 * time.Millisecond
	longestRetry = 30 * time.Second
)

// Options say which body to follow, and where to remember it.
type Options struct {
	Socket  string // the body's witness.sock
	BodyKey string // the body's public/body.vkey
	KeyDir  string
	// NewOrigin sets the remembered ledger aside, if the body now has another origin.
	NewOrigin bool
	Report    func(Event)
}

// The kinds of Event.
const (
	Following = "following"
	CaughtUp  = "caught-up"
	BodyAway  = "body-away"
	NotKept   = "not-kept"
	SetAside  = "set-aside"
	Refused   = "refused"
)

// An Event is a change in how the witness stands.
type Event struct {
	Event  string `json:"event"`
	AtMs   int64  `json:"atMs"`
	Origin string `json:"origin,omitempty"`
	// Size counts the entries that the witness has cosigned.
	Size    int64    `json:"size"`
	Detail  string   `json:"detail,omitempty"`
	Refusal *Refusal `json:"refusal,omitzero"`
}

type witness struct {
	Options
	store    store
	cosigner *checkpoint.Cosigner
	held     *state // nil before first sight
	last     Event
}

// Run follows the body until ctx ends, which is no error. A *Refusal is its answer
// to a history that it cannot accept, now and at every later Run.
func Run(ctx context.Context, o Options) error {
	key, err := watcher.OwnKey(o.KeyDir, string(record.Witness))
	if err != nil {
		return err
	}
	w := &witness{Options: o, store: store(o.KeyDir)}
	lock, err := vfs.Default.Lock(w.store.path(lockFile))
	if err != nil {
		return fmt.Errorf("%s cannot be locked (%w): if another witness uses it, stop that one or name another --key-dir", o.KeyDir, err)
	}
	defer lock.Close()
	if err = w.prepare(key); err == nil {
		err = w.keepFollowing(ctx)
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		w.report(Event{Event: Refused, Refusal: refusal})
	}
	return err
}

func (w *witness) prepare(key checkpoint.PrivateKey) (err error) {
	if w.cosigner, err = checkpoint.NewCosigner("verax-witness/"+key.Public().ID().String(), key); err != nil {
		return err
	}
	if err := w.store.write(vkeyFile, []byte(w.cosigner.Key().String()+"\n")); err != nil {
		return err
	}
	if w.held, err = w.store.load(); err != nil {
		return err
	}
	if w.NewOrigin {
		return w.leaveOrigin()
	}
	refusal, err := readJSON[Refusal](w.store, refusalFile)
	if refusal != nil {
		return refusal
	}
	return err
}

func (w *witness) leaveOrigin() error {
	body, err := w.readBodyKey()
	switch {
	case err != nil:
		return err
	case w.held == nil:
		return fmt.Errorf("the witness in %s has followed no ledger yet: leave out --new-origin", w.KeyDir)
	case w.held.Body.Name == body.Name:
		return fmt.Errorf("the body still has the origin %s, so nothing was set aside: --new-origin is only for a new ledger", body.Name)
	}
	folder, err := w.store.setAside()
	if err == nil {
		w.report(Event{Event: SetAside, Detail: folder})
		w.held = nil
	}
	return err
}

func (w *witness) readBodyKey() (checkpoint.VerifierKey, error) {
	key, err := watcher.ReadVerifierKey(w.BodyKey)
	if err != nil {
		return key, fmt.Errorf("cannot read the body's key: %w", err)
	}
	return key, nil
}

func (w *witness) keepFollowing(ctx context.Context) error {
	wait := retryEvery
	for {
		err := w.follow(ctx)
		if _, lost := errors.AsType[away](err); !lost {
			return err
		} else if ctx.Err() != nil {
			return nil
		}
		// A body that breaks off every first round, as over an entry that it cannot read, is asked ever less often.
		if w.last.Event == Following {
			wait = min(2*wait, longestRetry)
		} else {
			wait = retryEvery
		}
		if w.last.Event != BodyAway || w.last.Detail != err.Error() {
			w.report(Event{Event: BodyAway, Detail: err.Error()})
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *witness) report(event Event) {
	event.AtMs = time.Now().UnixMilli()
	if w.held != nil {
		event.Origin, event.Size = w.held.Body.Name, w.held.Head.Size
	}
	w.last = event
	w.Report(event)
}
