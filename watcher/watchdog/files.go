package watchdog

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/watcher"
	"verax/watcher/pause"
)

// The files of the key directory. Single checks remember apart from the daemon,
// so that each file has one writer.
const (
	role       = "watchdog"
	pinName    = "body.public.pem"
	daemonName = "state.json"
	onceName   = "once.json"
)

func (w *Watchdog) path(name string) string { return filepath.Join(w.KeyDir, name) }

func (w *Watchdog) loadKey() (err error) {
	if w.key, err = watcher.OwnKey(w.KeyDir, role); err == nil {
		return nil
	}
	var readErr error
	switch w.key, readErr = watcher.ReadKey(w.path(role+".private.pem"), checkpoint.ParsePrivateKey); {
	case readErr == nil:
		w.complain("the public key cannot be written", err)
	case errors.Is(readErr, fs.ErrNotExist):
		w.complain("no key can be kept, so orders are signed with one that lasts for this run only", err)
		w.key = checkpoint.GenerateKey()
	default:
		return fmt.Errorf("the watchdog's key: %w", err)
	}
	return nil
}

func (w *Watchdog) loadPin() (err error) {
	if w.pin = w.BodyKey; w.pin.IsZero() {
		w.pin, err = watcher.ReadKey(w.path(pinName), checkpoint.ParsePublicKey)
	}
	if w.pinKept = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; delete it to pin the body's key anew", err)
	}
	return nil
}

func (w *Watchdog) recall(name string) (m memory) {
	text, err := durable.Read(vfs.Default, w.path(name))
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.complain(w.path(name)+" cannot be read, so the watchdog starts without it", err)
		return memory{}
	}
	return m
}

// remember writes what has changed in the key directory.
func (w *Watchdog) remember(name string) error {
	text, err := json.Marshal(&w.judge.memory)
	if err != nil {
		return err
	}
	pin := w.pin
	err = w.saving.run(w.patience, func() (err error) {
		if !w.pinKept && !pin.IsZero() {
			err = durable.Replace(vfs.Default, w.path(pinName), pin.PEM())
			w.pinKept = err == nil
		}
		if !bytes.Equal(text, w.saved) {
			w.saved = nil
			if err := durable.Replace(vfs.Default, w.path(name), text); err != nil {
				return err
			}
			w.saved = text
		}
		return err
	})
	if !errors.Is(err, errStalled) { // a busy disk is no news
		w.complain("the state cannot be saved, so a restart may act twice on one silence", err)
	}
	return err
}

// look reads the public directory, and pins the first key that it sees there.
func (w *Watchdog) look() sighting {
	var shown checkpoint.VerifierKey
	var keyErr error
	var file []byte
	err := w.reading.run(max(w.patience, time.Second), func() (err error) {
		shown, keyErr = watcher.ReadVerifierKey(w.Dir.VerifierKey())
		file, err = durable.ReadUpTo(vfs.Default, w.Dir.Heartbeat(), checkpoint.MaxHeartbeatBytes)
		return err
	})
	if errors.Is(err, errStalled) { // the errand still owns the variables
		return sighting{err: err}
	}
	var seen sighting
	if json.Unmarshal(file, &seen.claimed) != nil {
		seen.claimed = checkpoint.Heartbeat{}
	}
	if keyErr == nil {
		if w.origin = shown.Name; w.pin.IsZero() {
			w.pin = shown.Key
		}
	}
	switch {
	case w.pin.IsZero():
		seen.err = fmt.Errorf("public/body.vkey cannot be read: %w", keyErr)
	case keyErr == nil && shown.Key != w.pin:
		seen.err = fmt.Errorf("public/body.vkey is not the pinned key; %s", w.repin())
	case err != nil:
		seen.err = fmt.Errorf("the heartbeat cannot be read: %w", err)
	default:
		if seen.beat, err = checkpoint.OpenHeartbeat(file, w.pin); err != nil {
			seen.err = fmt.Errorf("the heartbeat is damaged or wrongly signed: %w; %s", err, w.repin())
		} else {
			w.origin = seen.beat.Origin
		}
	}
	return seen
}

func (w *Watchdog) repin() string {
	const advice = "if the body's key was changed on purpose, re-pin: "
	if !w.BodyKey.IsZero() {
		return advice + "start the watchdog with the new key in --body-key"
	}
	return advice + "stop the watchdog, delete " + w.path(pinName) + ", and start it again"
}

// deliver writes the outstanding order if it is missing.
func (w *Watchdog) deliver() {
	if order := w.judge.Order; order != nil {
		ordering := func() error { return pause.Ensure(w.Dir.Pause(), order.ID, order.Signed) }
		w.complain("the pause order is not safely on disk yet", w.ordering.run(w.patience, ordering))
	}
}

// showPresence tells the body, once in each of its periods, that it is watched.
// A watchdog that does not hear the body is not watching it.
func (w *Watchdog) showPresence(now watcher.Instant) {
	if !w.judge.hearing || w.judge.Silence != nil || now.Steady < w.presenceDue {
		return
	}
	origin := w.origin
	w.presenceDue = now.Steady + watcher.Steady(max(w.period(), time.Second))
	w.complain("the pause directory cannot be written", w.showing.run(w.patience, func() error {
		return pause.WritePresence(w.Dir.Pause(), origin, w.key, now.Wall)
	}))
}
