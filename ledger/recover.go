package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/durable"
	"verax/ledger/record"
)

// ErrHealthy says that there is nothing to recover from.
var ErrHealthy = errors.New("holds a ledger that is whole and can be served")

// A Recovery replaces a ledger by one under a new origin, which names the old head.
type Recovery struct {
	Options
	Origin string
	// Force recovers from a ledger that is whole.
	Force bool
	// Beside lists files, relative to the directory, that are kept with the old ledger if they exist.
	Beside []string
	// Inherit fills the new ledger, before anything can serve it.
	Inherit func(Estate) error
	// Announce brings files outside the ledger in line with the new origin. A crash may repeat it.
	Announce func() error
}

// Recovered says what a Recovery found.
type Recovered struct {
	Previous record.Previous `json:"previous"`
	// KeptAt is a directory that holds the old ledger's bytes.
	KeptAt     string `json:"keptAt"`
	FromBackup bool   `json:"fromBackup"`
	// Salvaged says that the files were read one by one. Unreadable names those that were not read in full.
	Salvaged   bool     `json:"salvaged"`
	Unreadable []string `json:"unreadable"`
}

// Run recovers in place. From its first write to its last a marker keeps the store
// from being served, and nothing leaves the store before it is durable under
// previous/. After a crash, another Run starts again from there.
func (r Recovery) Run() (*Recovered, error) {
	if err := r.Exists(); err != nil {
		// With its checkpoint left, this is a ledger that has lost all its files.
		if _, statErr := r.FS.Stat(r.Checkpoint()); statErr != nil || !errors.Is(err, ErrNoLedger) {
			return nil, err
		}
		if err := errors.Join(r.FS.MkdirAll(r.Store(), 0o700), durable.SyncDir(r.FS, r.Dir)); err != nil {
			return nil, err
		}
	}
	lock, err := r.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	kept, err := r.begin()
	if err != nil {
		return nil, err
	}
	recovered, err := r.finish(kept)
	if err != nil {
		return nil, fmt.Errorf("%w; %s %w", err, r.Dir, errRecovering)
	}
	return recovered, nil
}

// begin marks the store unless it is marked, and gives the place for the old ledger.
func (r Recovery) begin() (Site, error) {
	marked, err := durable.Read(r.FS, r.inStore(recoveringMarker))
	if name := string(marked); err == nil && filepath.IsLocal(name) {
		return r.below("previous", name), nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Site{}, err
	}
	found, err := examine(r.Site, r.Keys.Public())
	if err != nil {
		return Site{}, err
	}
	if found.snapshot != nil {
		found.snapshot.Close()
		if err := r.Unmarked(); err == nil && !r.Force {
			return Site{}, fmt.Errorf("%s %w", r.Dir, ErrHealthy)
		}
	}
	stamp := time.Now().UTC().Format("20060102T150405Z")
	for n, name := 2, stamp; ; n, name = n+1, fmt.Sprint(stamp, "-", n) {
		kept := r.below("previous", name)
		if _, err := r.FS.Stat(kept.Dir); errors.Is(err, fs.ErrNotExist) {
			return kept, durable.Replace(r.FS, r.inStore(recoveringMarker), []byte(name))
		} else if err != nil {
			return Site{}, err
		}
	}
}

func (r Recovery) finish(kept Site) (*Recovered, error) {
	if err := r.keep(kept); err != nil {
		return nil, err
	}
	work := r.below(".recovering")
	if err := errors.Join(r.FS.RemoveAll(work.Dir), r.FS.MkdirAll(work.Dir, 0o700)); err != nil {
		return nil, err
	}
	recovered, err := r.build(kept, work)
	if err != nil {
		return nil, err
	}
	if err := r.install(work); err != nil {
		return nil, err
	}
	if err := r.Announce(); err != nil {
		return nil, err
	}
	if err := errors.Join(r.FS.RemoveAll(work.Dir), durable.SyncDir(r.FS, r.Dir)); err != nil {
		return nil, err
	}
	if err := r.FS.Remove(r.inStore(recoveringMarker)); err != nil {
		return nil, err
	}
	return recovered, durable.SyncDir(r.FS, r.Store())
}

// keep links the old files into a folder that gets its name only once it is complete.
func (r Recovery) keep(kept Site) error {
	synced := func() error {
		return errors.Join(durable.SyncDir(r.FS, r.FS.PathDir(kept.Dir)), durable.SyncDir(r.FS, r.Dir))
	}
	if _, err := r.FS.Stat(kept.Dir); err == nil {
		return synced()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := Site{r.FS, kept.Dir + ".partial"}
	public := r.FS.PathDir(draft.Checkpoint())
	if err := errors.Join(r.FS.RemoveAll(draft.Dir), r.FS.MkdirAll(draft.Store(), 0o700), r.FS.MkdirAll(public, 0o700)); err != nil {
		return err
	}
	if err := linkStore(r.Site, draft); err != nil {
		return err
	}
	for _, name := range append([]string{r.FS.PathJoin("public", "checkpoint")}, r.Beside...) {
		err := vfs.LinkOrCopy(r.FS, r.FS.PathJoin(r.Dir, name), r.FS.PathJoin(draft.Dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := durable.Replace(r.FS, draft.inStore(retiredMarker), []byte("Another ledger continues this one. \"verax verify\" reads it.\n"))
	if err := errors.Join(err, durable.SyncDir(r.FS, public), durable.SyncDir(r.FS, draft.Dir)); err != nil {
		return err
	}
	if err := r.FS.Rename(draft.Dir, kept.Dir); err != nil {
		return err
	}
	return synced()
}

// build makes the new ledger in work.
func (r Recovery) build(kept, work Site) (*Recovered, error) {
	found, err := examine(kept, r.Keys.Public())
	if err != nil {
		return nil, err
	}
	_, notBackup := r.FS.Stat(kept.inStore(backupMarker))
	recovered := &Recovered{KeptAt: kept.Dir, FromBackup: notBackup == nil, Salvaged: found.snapshot == nil}
	var old *View
	if recovered.Salvaged {
		s, err := salvageStore(kept, work.below("salvage"))
		if err != nil {
			return nil, err
		}
		defer s.close()
		old, recovered.Unreadable = s.view(), s.unreadable
		found.Read, found.Last = s.size, s.last
		if genesis, err := old.Genesis(); err == nil && found.Origin == "" {
			found.Origin = genesis.Origin
		}
	} else {
		defer found.snapshot.Close()
		old = found.snapshot.View
	}
	recovered.Previous = found.Previous

	options := Options{Site: work, Keys: r.Keys, Now: r.Now, previous: &recovered.Previous}
	if err := Create(options, r.Origin); err != nil {
		return nil, err
	}
	heir, err := Open(options)
	if err != nil {
		return nil, err
	}
	return recovered, errors.Join(r.Inherit(Estate{old, heir}), heir.Close())
}

// install changes the files and leaves the folder, since that holds the lock.
func (r Recovery) install(work Site) error {
	names, err := r.contents()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := r.FS.Remove(r.inStore(name)); err != nil {
			return err
		}
	}
	if err := linkStore(work, r.Site); err != nil {
		return err
	}
	signed, err := durable.Read(r.FS, work.Checkpoint())
	if err := errors.Join(err, r.FS.MkdirAll(r.FS.PathDir(r.Checkpoint()), 0o755)); err != nil {
		return err
	}
	return durable.Replace(r.FS, r.Checkpoint(), signed)
}

// contents names the files that make up the store.
func (s Site) contents() (files []string, err error) {
	names, err := s.FS.List(s.Store())
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !isContent(name) {
			continue
		}
		info, err := s.FS.Stat(s.inStore(name))
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, name)
		}
	}
	return files, nil
}

func linkStore(from, to Site) error {
	names, err := from.contents()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := vfs.LinkOrCopy(from.FS, from.inStore(name), to.inStore(name)); err != nil {
			return err
		}
	}
	return durable.SyncDir(to.FS, to.Store())
}
