// Package watcher holds the two judgements that every watcher makes: is this body
// silent, and does this head go on from the last one. It also keeps a watcher's
// own key. No watcher needs a private key of the body's.
package watcher

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint"
	"verax/checkpoint/durable"
)

// ReadKey reads a key's file with one of checkpoint's parsers. Its errors name the file.
func ReadKey[K any](path string, parse func(text []byte) (K, error)) (key K, err error) {
	text, err := durable.Read(vfs.Default, path)
	if err != nil {
		return key, err
	}
	if key, err = parse(text); err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// ReadVerifierKey is ReadKey for a .vkey file.
func ReadVerifierKey(path string) (checkpoint.VerifierKey, error) {
	return ReadKey(path, func(text []byte) (checkpoint.VerifierKey, error) { return checkpoint.ParseVerifierKey(string(text)) })
}

// OwnKey gives the key in dir/ROLE.private.pem. The first time, it makes the directory
// and the key. The public half is left beside it in ROLE.public.pem.
func OwnKey(dir, role string) (checkpoint.PrivateKey, error) {
	path := filepath.Join(dir, role+".private.pem")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := makeKey(dir, path); err != nil {
			return checkpoint.PrivateKey{}, err
		}
	}
	key, err := ReadKey(path, checkpoint.ParsePrivateKey)
	if err != nil {
		return key, err
	}
	public := filepath.Join(dir, role+".public.pem")
	if _, err = os.Stat(public); err != nil {
		err = durable.Replace(vfs.Default, public, key.Public().PEM())
	}
	return key, err
}

// makeKey never leaves half a key, and never replaces one that another process has just made.
func makeKey(dir, path string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".key")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(checkpoint.GenerateKey().PEM())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.SyncDir(vfs.Default, dir)
}

// DefaultKeyDir gives a local watcher a directory for one body, outside that body's
// own: whoever puts back an old state directory must not put back its watchers too.
func DefaultKeyDir(role, stateDir string) (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w: name a directory with --key-dir", err)
	}
	sum := sha256.Sum256([]byte(stateDir))
	return filepath.Join(config, "verax", fmt.Sprintf("%s-%x", role, sum[:6])), nil
}
