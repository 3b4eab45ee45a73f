// Package pause holds orders to halt a body. An order is a file in the body's
// pause directory, so it can be given to one that is stopped or frozen.
//
// Whatever lies there halts, readable or not. Nothing there can resume.
package pause

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"uuid"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint"
	"verax/checkpoint/durable"
)

// contentType is that of a watchdog's order. An operator's is bare JSON.
const contentType = "application/verax-pause+json"

// An Order asks for one halt. Writing it again asks for the same one.
type Order struct {
	ID     uuid.UUID `json:"id"`
	AtMs   int64     `json:"atMs"`
	Reason string    `json:"reason"`
	// Origin and Key are set in a watchdog's order, which that key signs.
	Origin string               `json:"origin,omitzero"`
	Key    checkpoint.PublicKey `json:"key,omitzero"`
}

// NewOrder makes an order that is unlike any other.
func NewOrder(now time.Time, reason string) Order {
	return Order{ID: uuid.New(), AtMs: now.UnixMilli(), Reason: reason}
}

// Plain gives an operator's order. The file's owner says who gave it.
func (o Order) Plain() ([]byte, error) { return json.Marshal(o) }

// Sign gives a watchdog's order for one body.
func (o Order) Sign(origin string, key checkpoint.PrivateKey) ([]byte, error) {
	o.Origin, o.Key = origin, key.Public()
	payload, err := o.Plain()
	if err != nil {
		return nil, err
	}
	return checkpoint.NewSealer(key, contentType).Seal(payload), nil
}

// Parse reads either form. If the order has a Key, that key has signed it.
func Parse(raw []byte) (o Order, err error) {
	payload := raw
	envelope, notSigned := checkpoint.ParseEnvelope(raw)
	if notSigned == nil {
		payload = envelope.Payload
	}
	if err := json.Unmarshal(payload, &o, json.RejectUnknownMembers(true)); err != nil || o.ID == uuid.Nil() {
		return Order{}, errors.New("it is not an order")
	}
	if notSigned == nil {
		if !spells(payload, o) {
			return Order{}, errors.New("it is not in the one permitted encoding")
		}
		err = checkpoint.NewOpener(o.Key, contentType).Verify(envelope)
	} else if !o.Key.IsZero() {
		err = errors.New("it names a key and is not signed")
	}
	if err != nil {
		return Order{}, err
	}
	return o, nil
}

// Write puts an order in a pause directory. It shows before it is synced, since a
// slow disk may be the very reason for it. On a disk too full for the order it
// leaves an empty file, which halts too.
func Write(dir string, id uuid.UUID, order []byte) error {
	// Other accounts write here, so no name is opened that could lead out of the directory.
	root, err := openRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Base(orderPath(dir, id))
	draft := durable.DraftName(name)
	_ = root.Remove(draft)
	if err = create(root, draft, order); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
		if empty := create(root, name, nil); empty != nil && !errors.Is(empty, fs.ErrExist) {
			return err
		}
	}
	if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() { // else the body has taken it, or it has no content
		if file, err := root.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			return errors.Join(file.Sync(), file.Close(), durable.SyncDir(vfs.Default, dir))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.SyncDir(vfs.Default, dir)
}

// openRoot keeps root from a link that the body's account has put in the directory's place.
func openRoot(dir string) (*os.Root, error) {
	if os.Geteuid() != 0 {
		return os.OpenRoot(dir)
	}
	state, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	defer state.Close()
	root, err := state.OpenRoot(filepath.Base(dir))
	if err != nil {
		return nil, fmt.Errorf("%s must be a directory, and no link: %w", dir, err)
	}
	return root, nil
}

func create(root *os.Root, name string, content []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// Ensure is Write, unless the order is there already.
func Ensure(dir string, id uuid.UUID, order []byte) error {
	if _, err := os.Lstat(orderPath(dir, id)); err == nil {
		return nil
	}
	return Write(dir, id, order)
}

func orderPath(dir string, id uuid.UUID) string { return filepath.Join(dir, id.String()+".order") }

// spells reports whether payload is the one encoding of a signed value.
func spells[T Order | Presence](payload []byte, value T) bool {
	encoded, err := json.Marshal(value)
	return err == nil && bytes.Equal(encoded, payload)
}
