package watchtower

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/watcher"
	"verax/watcher/watchtower/store"
)

// A Dir holds a watchtower's key, its control socket and, unless that is in PostgreSQL, its store.
type Dir string

const (
	role       = "watchtower"
	vkeyName   = role + ".vkey"
	storeName  = "store"
	socketName = "control.sock"
	// sharedMark holds the id of the store in PostgreSQL. The one in the directory is
	// stale from then on, and whoever used it could cosign a second history.
	sharedMark = "store-is-postgres"
)

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// KeyFile holds the verifier key that bodies are given.
func (d Dir) KeyFile() string { return d.path(vkeyName) }

// Init makes the key and an empty store. An empty name is made from the key.
func (d Dir) Init(name string) (checkpoint.VerifierKey, error) {
	if d.has(vkeyName) {
		return checkpoint.VerifierKey{}, fmt.Errorf("%s already holds a watchtower", d)
	}
	key, err := watcher.OwnKey(string(d), role)
	if err != nil {
		return checkpoint.VerifierKey{}, err
	}
	if name == "" {
		name = "verax-watchtower/" + key.Public().ID().String()
	}
	cosigner, err := checkpoint.NewCosigner(name, key)
	if err != nil {
		return checkpoint.VerifierKey{}, err
	}
	bodies, err := store.OpenPebble(d.path(storeName), !d.has(storeName))
	if err != nil {
		return checkpoint.VerifierKey{}, err
	}
	if err := bodies.Close(); err != nil {
		return checkpoint.VerifierKey{}, err
	}
	// Last, since it marks the directory as whole.
	return cosigner.Key(), durable.Replace(vfs.Default, d.KeyFile(), []byte(cosigner.Key().String()+"\n"))
}

// VerifierKey fails if Init has not made the directory.
func (d Dir) VerifierKey() (checkpoint.VerifierKey, error) {
	key, err := watcher.ReadVerifierKey(d.KeyFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`%s holds no watchtower: make one with "verax-watchtower init"`, d)
	}
	return key, err
}

// Key gives the private key and the name under which it signs.
func (d Dir) Key() (key checkpoint.PrivateKey, name string, err error) {
	public, err := d.VerifierKey()
	if err != nil {
		return key, "", err
	}
	path := d.path(role + ".private.pem")
	if key, err = watcher.ReadKey(path, checkpoint.ParsePrivateKey); err != nil {
		return key, "", err
	}
	if key.Public() != public.Key {
		return key, "", fmt.Errorf("%s is not the key that %s names", path, d.KeyFile())
	}
	return key, public.Name, nil
}

// OpenStore opens PostgreSQL if there is a dsn, else the directory's own store.
func (d Dir) OpenStore(ctx context.Context, dsn string) (store.Store, error) {
	if dsn == "" {
		if d.has(sharedMark) {
			return nil, fmt.Errorf("the store of %s is in PostgreSQL: give --postgres, or set VERAX_WATCHTOWER_POSTGRES", d)
		}
		return store.OpenPebble(d.path(storeName), false)
	}
	mark, err := durable.Read(vfs.Default, d.path(sharedMark))
	marked, wanted := !errors.Is(err, fs.ErrNotExist), string(bytes.TrimSpace(mark))
	if marked && err != nil {
		return nil, err
	} else if marked && wanted == "" {
		return nil, fmt.Errorf(`%s is empty: copy it from another replica, or put in it what "SELECT id FROM verax_watch" gives`, d.path(sharedMark))
	}
	shared, id, err := store.OpenPostgres(ctx, dsn, wanted)
	if err != nil || marked || !d.has(vkeyName) {
		return shared, err
	}
	if err := d.moveTo(ctx, shared, id); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot move the store of %s to PostgreSQL: %w", d, err), shared.Close())
	}
	return shared, nil
}
