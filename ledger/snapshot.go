package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"verax/checkpoint/durable"
)

// readPatience is how long Read goes on trying against a writer that keeps moving files.
const readPatience = 20 * time.Second

// A Snapshot is a ledger as it was at one moment, read from its files alone. The
// body may be stopped, busy or frozen; no byte is changed and no lock is taken.
type Snapshot struct {
	*View
	// Checkpoint is the signed head, or nil if its file is missing. It was read
	// first, so an honest ledger holds all that it covers.
	Checkpoint []byte

	heartbeat []byte
	files     *pinnedFS
}

// Read takes a Snapshot.
func Read(site Site) (*Snapshot, error) {
	if err := site.Exists(); err != nil {
		return nil, err
	}
	signed, err := durable.Read(site.FS, site.Checkpoint())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A body that has never beaten has none, and one that is damaged proves nothing.
	heartbeat, _ := durable.Read(site.FS, site.Heartbeat())
	for began, previous := time.Now(), ""; time.Since(began) < readPatience; {
		files, err := pin(site.FS, site.Store())
		if errors.Is(err, errMoved) {
			continue
		} else if err != nil {
			return nil, err
		}
		snapshot := &Snapshot{Checkpoint: signed, heartbeat: heartbeat, files: files}
		if err = snapshot.open(); err == nil {
			return snapshot, nil
		}
		// A writer can cause any error once. Only damage causes one twice on the same files.
		if files.stamp == previous && !errors.Is(err, errMoved) {
			return nil, damaged(fmt.Errorf("%s: %w", site.Store(), err))
		}
		previous = files.stamp
	}
	return nil, fmt.Errorf("the files in %s did not hold still for %s: try again", site.Store(), readPatience)
}

func (s *Snapshot) open() error {
	fuse := newFuse()
	options := storeOptions(s.files, fuse)
	// A reader mostly passes through once, so a cache does little for it.
	options.ReadOnly, options.CacheSize = true, 8<<20
	db, err := fuse.open(s.files.dir, options)
	if err != nil {
		s.files.close()
		return err
	}
	s.View = &View{db: db, fuse: fuse}
	view, err := newView(s.reader)
	if err = errors.Join(err, s.files.logsStayed()); err != nil {
		s.Close()
		return err
	}
	s.View = view
	return nil
}

// Close lets go of the files.
func (s *Snapshot) Close() {
	_ = s.fuse.run(s.db.Close) // nothing was written
	s.files.close()
}
