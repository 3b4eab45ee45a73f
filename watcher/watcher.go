// Package watcher holds the two judgements that every watcher makes: is this body
// silent, and does this head go on from the last one. It also keeps a watcher's
// own key. No watcher needs a private key of the body's.
package watcher

import (
	"bytes"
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
		if err := durable.WriteSecret(path, bytes.NewReader(checkpoint.GenerateKey().PEM()), linkUnlessTaken); err != nil {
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

// linkUnlessTaken never replaces a key that another process has just made.
func linkUnlessTaken(draft, path string) error {
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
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
