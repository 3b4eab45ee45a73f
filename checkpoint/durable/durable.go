// Package durable writes small files so that a crash leaves the old content or
// the new, and never a mixture.
package durable

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Replace puts content at path and returns once that would survive a power loss.
// Only one writer may use a path at a time.
func Replace(fs vfs.FS, path string, content []byte) error {
	if err := swap(fs, path, content, vfs.File.Sync); err != nil {
		return err
	}
	return SyncDir(fs, fs.PathDir(path))
}

// Show is Replace with no wait for the disk. Readers see all of the content at
// once, but a power loss may leave the old, or none.
func Show(path string, content []byte) error {
	return swap(vfs.Default, path, content, func(vfs.File) error { return nil })
}

func swap(fs vfs.FS, path string, content []byte, sync func(vfs.File) error) error {
	draft := fs.PathJoin(fs.PathDir(path), DraftName(fs.PathBase(path)))
	file, err := fs.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	// A vfs.File may overwrite what it is given.
	_, err = file.Write(bytes.Clone(content))
	if err := errors.Join(err, sync(file), file.Close()); err != nil {
		_ = fs.Remove(draft) // it is replaced next time, if it stays
		return err
	}
	return fs.Rename(draft, path)
}

// WriteSecret puts content at path, for this account alone, and makes the directory if need be.
// place gives a finished draft its name: os.Rename replaces a file, and os.Link does not.
func WriteSecret(path string, content io.Reader, place func(draft, path string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".secret")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := place(draft.Name(), path); err != nil {
		return err
	}
	return SyncDir(vfs.Default, dir)
}

const draftSuffix = ".draft"

// DraftName is what a file is called until it is finished.
func DraftName(name string) string { return "." + name + draftSuffix }

// IsDraft reports whether name is that of a file that Replace has not finished.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, draftSuffix)
}

// SyncDir makes the names in a directory durable.
func SyncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Read gives the content of a regular file of at most 1 MiB. It refuses anything
// else, since opening a pipe left in its place would block for good.
func Read(fs vfs.FS, path string) ([]byte, error) { return ReadUpTo(fs, path, 1<<20) }

// ReadUpTo is Read with another limit.
func ReadUpTo(fs vfs.FS, path string, limit int64) ([]byte, error) {
	info, err := fs.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d bytes", path, limit)
	}
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
