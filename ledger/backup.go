package ledger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/durable"
)

// A marker is a file among Pebble's own, so that no copy of the store leaves it behind.
// Readers ignore it, and Open refuses.
const (
	backupMarker     = "BACKUP"
	retiredMarker    = "RETIRED"
	recoveringMarker = "RECOVERING" // holds the name of the folder under previous/
)

// Why a ledger that may be whole is not served.
var (
	errCopy       = errors.New(`holds a copy of a ledger, and serving it would sign a second history under one origin: "verax recover" goes on from a backup under a new one`)
	errRecovering = errors.New(`is in the middle of a recovery: run "verax recover" again to finish it`)
)

func (s Site) inStore(name string) string { return s.FS.PathJoin(s.Store(), name) }

func (s Site) below(names ...string) Site {
	return Site{s.FS, s.FS.PathJoin(append([]string{s.Dir}, names...)...)}
}

// Unmarked returns an error if the store has a marker, or might have.
func (s Site) Unmarked() error {
	for _, marker := range []struct {
		name string
		why  error
	}{{recoveringMarker, errRecovering}, {backupMarker, errCopy}, {retiredMarker, errCopy}} {
		if _, err := s.FS.Stat(s.inStore(marker.name)); err == nil {
			return fmt.Errorf("%s %w", s.Dir, marker.why)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// isContent reports whether a file in a store is part of what it holds.
func isContent(name string) bool {
	return name != "LOCK" && name != "RESERVE" && name != recoveringMarker && !durable.IsDraft(name)
}

// Backup copies the store and the checkpoint of a running, frozen or stopped body,
// and reads the copy back. It gives the copy's origin and number of entries.
func Backup(from, to Site) (origin string, size int64, err error) {
	if err := from.Unmarked(); errors.Is(err, errRecovering) {
		return "", 0, err
	}
	// A busy writer can reuse a log while it is copied, or be caught within a write.
	const tries = 8
	for try, previous := 0, ""; try < tries; try++ {
		snapshot, readErr := Read(from)
		if readErr != nil {
			return "", 0, readErr
		}
		if err = snapshot.copyTo(to); err == nil {
			origin, size, err = readBack(to)
		}
		snapshot.Close()
		if !errors.Is(err, errMoved) && (!errors.Is(err, ErrDamaged) || snapshot.files.stamp == previous) {
			break
		}
		previous = snapshot.files.stamp
	}
	return origin, size, err
}

func readBack(site Site) (origin string, size int64, err error) {
	snapshot, err := Read(site)
	if err != nil {
		return "", 0, err
	}
	defer snapshot.Close()
	if err := snapshot.sound(); err != nil {
		return "", 0, err
	}
	genesis, err := snapshot.Genesis()
	if err != nil {
		return "", 0, err
	}
	return genesis.Origin, snapshot.size, nil
}

func (s *Snapshot) copyTo(to Site) error {
	public := to.FS.PathDir(to.Checkpoint())
	if err := errors.Join(to.FS.RemoveAll(to.Store()), to.FS.MkdirAll(to.Store(), 0o700), to.FS.MkdirAll(public, 0o700)); err != nil {
		return err
	}
	// First, so that not even a backup that was killed can be served.
	if err := durable.Replace(to.FS, to.inStore(backupMarker), []byte("This is a backup. \"verax recover\" goes on from it.\n")); err != nil {
		return err
	}
	// Logs go first, as only they can change. One that Pebble did not read is spent.
	for _, logs := range []bool{true, false} {
		for name, file := range s.files.files {
			if !isContent(name) || strings.HasSuffix(name, ".log") != logs || logs && !file.read.Load() {
				continue
			}
			if err := writeSynced(to.FS, to.inStore(name), io.NewSectionReader(file.File, 0, file.size)); err != nil {
				return err
			}
		}
		if logs {
			if err := s.files.logsStayed(); err != nil {
				return err
			}
		}
	}
	if s.Checkpoint != nil {
		if err := durable.Replace(to.FS, to.Checkpoint(), s.Checkpoint); err != nil {
			return err
		}
	}
	return errors.Join(durable.SyncDir(to.FS, to.Store()), durable.SyncDir(to.FS, to.Dir))
}

func writeSynced(files vfs.FS, path string, content io.Reader) error {
	file, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
