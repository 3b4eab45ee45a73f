package ledger

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"verax/ledger/record"
)

// tableVersions is in a salvage's store alone: state key → the sequence number of what is held for it.
const tableVersions = 'v'

// A write is one version of a key, as a table or a log holds it.
type write struct {
	key, value []byte
	sequence   uint64
	kind       pebble.InternalKeyKind
}

func (w write) sets() bool {
	return w.kind == pebble.InternalKeyKindSet || w.kind == pebble.InternalKeyKindSetWithDelete
}

// A salvage gathers state and control entries from a store's files without its
// manifest. They are merged in a store of its own, so memory does not grow with them.
type salvage struct {
	reader
	err error // of that store

	size       int64 // up to the newest entry seen
	last       record.Hash
	entries    int64
	unreadable []string
}

func salvageStore(from, scratch Site) (*salvage, error) {
	names, err := from.contents()
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	s := &salvage{fuse: newFuse()}
	options := storeOptions(scratch.FS, s.fuse)
	options.ErrorIfNotExists, options.DisableWAL = false, true
	if s.db, err = s.fuse.open(scratch.Dir, options); err != nil {
		return nil, err
	}
	if err := s.fuse.run(func() error { s.readAll(from, names); return s.err }); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *salvage) view() *View { return &View{s.reader, s.size} }

func (s *salvage) close() { _ = s.fuse.run(s.db.Close) } // it is thrown away

func (s *salvage) readAll(from Site, names []string) {
	note := func(name string, err error) {
		if err != nil {
			// A table that is read without its manifest has no number for Pebble to give.
			cause := strings.ReplaceAll(err.Error(), "pebble: file 000000: ", "")
			s.unreadable = append(s.unreadable, fmt.Sprintf("%s: %.200s", name, strings.ToValidUTF8(cause, "?")))
		}
	}
	for _, name := range names {
		if strings.HasSuffix(name, ".sst") {
			note(name, readTable(from.FS, from.inStore(name), func(w write) { s.take(w, false) }))
		}
	}
	flushed, tablesWhole := s.size, len(s.unreadable) == 0 && s.entries >= s.size
	for _, name := range names {
		if !strings.HasSuffix(name, ".log") {
			continue
		}
		// Pebble keeps spent logs for reuse, while its tables forget deletions and sequence
		// numbers. Such a log would bring old values back, so it only fills holes.
		spent := false
		_ = readLog(from.FS, from.inStore(name), func(w write) { // the next pass reports errors
			spent = spent || len(w.key) > 0 && w.key[0] == tableEntries && lastNumber(w.key) < flushed
		})
		if !spent || !tablesWhole {
			note(name, readLog(from.FS, from.inStore(name), func(w write) { s.take(w, spent) }))
		}
	}
}

func (s *salvage) take(w write, spent bool) {
	switch {
	case s.err != nil || len(w.key) == 0:
	case w.key[0] == tableState:
		s.err = s.takeState(w, spent)
	case w.key[0] == tableEntries && w.sets():
		s.err = s.takeEntry(w)
	}
}

func (s *salvage) takeState(w write, spent bool) error {
	versionKey := append([]byte{tableVersions}, w.key...)
	held, err := s.fetch(versionKey)
	if err != nil {
		return err
	}
	if held != nil {
		if sequence := binary.BigEndian.Uint64(held); sequence >= w.sequence || sequence == 0 && spent {
			return nil
		}
	}
	if w.sets() {
		err = s.db.Set(w.key, w.value, pebble.NoSync)
	} else {
		err = s.db.Delete(w.key, pebble.NoSync)
	}
	return cmp.Or(err, s.db.Set(versionKey, binary.BigEndian.AppendUint64(nil, w.sequence), pebble.NoSync))
}

func (s *salvage) takeEntry(w write) error {
	stored, undecoded := decodeEntry(lastNumber(w.key), w.value)
	if undecoded != nil {
		return nil
	}
	if s.entries++; stored.Index >= s.size {
		s.size, s.last = stored.Index+1, record.Sum(stored.Signed)
	}
	if stored.Context != nil { // a decision
		return nil
	}
	entry, _ := record.Parse(stored.Signed) // one that cannot be read is no control
	if entry.Control == nil {
		return nil
	}
	return cmp.Or(s.db.Set(w.key, w.value, pebble.NoSync),
		s.db.Set(controlKey(entry.Control.Action.Name(), stored.Index), nil, pebble.NoSync))
}
