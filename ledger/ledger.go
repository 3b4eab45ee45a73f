// Package ledger keeps a body's entries in Pebble: one append-only sequence
// under a Merkle tree, with the state that has to change together with it.
//
// One sequencer writes. It drains a queue of updates into one batch and syncs
// that once, so the cost of durability is shared by all who wait. Readers in
// other processes take a Snapshot, and never disturb it.
package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/ledger/record"
)

// Why a ledger does not open, or no longer takes updates.
var (
	ErrNoLedger = errors.New("holds no ledger")
	ErrExists   = errors.New("already holds a ledger")
	ErrLocked   = errors.New("is already served by another body")
	ErrDamaged  = errors.New("the ledger is damaged")
	ErrClosed   = errors.New("the ledger is closed")
)

// Options say which ledger to write, and with what.
type Options struct {
	Site
	Keys record.Keys
	// Now is the clock of the entries; nil means time.Now.
	Now func() time.Time
	// LogBytes is the size at which a log is turned over and flushed; zero means 4 MiB.
	LogBytes uint64

	previous *record.Previous // what the genesis of a recovered ledger names
}

// A Ledger is open for writing. There is one for a directory, across all processes.
type Ledger struct {
	options Options
	origin  string
	lock    *pebble.Lock
	db      *pebble.DB
	fuse    *fuse
	reserve reserve

	queue    chan *update
	updating sync.RWMutex // held while an update runs
	closing  chan struct{}
	stopped  chan struct{} // the sequencer has ended

	// durable is the head that is synced. Pebble shows rows before that.
	durable   atomic.Pointer[checkpoint.Head]
	publisher publisher
}

// Create makes a ledger that holds its genesis and a checkpoint.
func Create(options Options, origin string) error {
	site := options.Site
	for _, path := range []string{site.Store(), site.Checkpoint()} {
		if _, err := site.FS.Stat(path); err == nil {
			return fmt.Errorf("%s %w", site.Dir, ErrExists)
		}
	}
	err := errors.Join(site.FS.MkdirAll(site.Store(), 0o700), site.FS.MkdirAll(site.FS.PathDir(site.Checkpoint()), 0o755))
	if err != nil {
		return err
	}
	if err := durable.SyncDir(site.FS, site.Dir); err != nil {
		return err
	}
	l := newLedger(options, origin)
	store := storeOptions(site.FS, l.fuse)
	store.ErrorIfNotExists = false
	if err := l.start(store); err != nil {
		return err
	}
	genesis := &record.Genesis{Origin: origin, Format: record.Format, Keys: options.Keys.Public(), Previous: options.previous}
	return errors.Join(l.Record(record.Body(), genesis), l.Close())
}

// Open takes a ledger for writing, if it still holds all that its checkpoint signed.
func Open(options Options) (*Ledger, error) {
	site := options.Site
	if err := site.Exists(); err != nil {
		return nil, err
	}
	lock, err := site.lock()
	if err != nil {
		return nil, err
	}
	l, err := openLocked(options, lock)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return l, nil
}

// lock keeps every other writer out of the store.
func (s Site) lock() (*pebble.Lock, error) {
	lock, err := pebble.LockDirectory(s.Store(), s.FS)
	if _, cannotOpen := errors.AsType[*fs.PathError](err); err != nil && !cannotOpen {
		err = fmt.Errorf("%s %w", s.Dir, ErrLocked)
	}
	return lock, err
}

func openLocked(options Options, lock *pebble.Lock) (*Ledger, error) {
	if err := options.Unmarked(); err != nil {
		return nil, err
	}
	// Look before opening for writing: that would flush whatever part of a damaged
	// log could be read, and delete the rest.
	origin, err := inspect(options)
	if err != nil {
		return nil, err
	}
	l := newLedger(options, origin)
	l.lock = lock
	if err := l.keepReserve(); err != nil {
		return nil, err
	}
	store := storeOptions(l.options.FS, l.fuse)
	store.Lock = lock
	if err := l.start(store); err != nil {
		return nil, err
	}
	return l, nil
}

// inspect gives the origin of a ledger that these keys may continue.
func inspect(options Options) (origin string, err error) {
	snapshot, err := Read(options.Site)
	if err != nil {
		return "", err
	}
	defer snapshot.Close()
	genesis, err := snapshot.Genesis()
	if err != nil {
		return "", damaged(err)
	}
	if genesis.Keys != options.Keys.Public() {
		return "", fmt.Errorf("the keys in %s are not those that began this ledger: put the right ones back", options.Dir)
	}
	if err := snapshot.Whole(); err != nil {
		return "", err
	}
	if err := snapshot.checkTables(); err != nil {
		return "", damaged(err)
	}
	if _, err := resumeSequencer(snapshot.reader); err != nil {
		return "", damaged(err)
	}
	return genesis.Origin, nil
}

// Exists returns ErrNoLedger for a directory that has none.
func (s Site) Exists() error {
	names, err := s.FS.List(s.Store())
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(names) == 0) {
		return fmt.Errorf("%s %w", s.Dir, ErrNoLedger)
	}
	return err
}

func newLedger(options Options, origin string) *Ledger {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Ledger{
		options: options, origin: origin, fuse: newFuse(),
		queue: make(chan *update, maxBatchUpdates), closing: make(chan struct{}), stopped: make(chan struct{}),
		publisher: publisher{grown: make(chan struct{}, 1), stopped: make(chan struct{})},
	}
}

func (l *Ledger) start(store *pebble.Options) (err error) {
	store.FS = fusedFS{store.FS, l.fuse}
	store.MemTableSize = cmp.Or(l.options.LogBytes, store.MemTableSize)
	if l.db, err = l.fuse.open(l.options.Store(), store); err != nil {
		return fmt.Errorf("opening %s: %w", l.options.Store(), err)
	}
	s, err := resumeSequencer(l.reader())
	if err != nil {
		return errors.Join(damaged(err), l.fuse.run(l.db.Close))
	}
	s.Ledger, s.signers = l, record.NewSigners(l.options.Keys)
	l.durable.Store(new(s.tree.Head(l.origin)))
	go s.run()
	go l.publishAsItGrows()
	return nil
}

// Origin is the name of this history.
func (l *Ledger) Origin() string { return l.origin }

// Site is where the ledger lies. Writes through its FS may draw on the reserve.
func (l *Ledger) Site() Site { return l.options.Site }

// Now reads the clock of the entries.
func (l *Ledger) Now() time.Time { return l.options.Now() }

// View reads the entries that are durable now. It must not be used after Close.
func (l *Ledger) View() *View { return &View{l.reader(), l.durable.Load().Size} }

func (l *Ledger) reader() reader { return reader{db: l.db, fuse: l.fuse, strict: true} }

// Failed is closed after a failed write or read. The process should then end, because
// only a new Open can tell what reached the disk.
func (l *Ledger) Failed() <-chan struct{} { return l.fuse.blown }

// Err gives the cause, once Failed is closed.
func (l *Ledger) Err() error {
	if err := l.fuse.cause(); err != nil {
		return fmt.Errorf("the ledger cannot be written: %w", err)
	}
	return nil
}

// Close signs the last head and releases the directory. Call it once.
func (l *Ledger) Close() error {
	close(l.closing)
	err := l.fuse.run(func() error {
		<-l.stopped
		<-l.publisher.stopped
		if _, err := l.Checkpoint(); err != nil {
			return err
		}
		// Flushed, a stopped ledger opens with no log to replay.
		return errors.Join(l.db.Flush(), l.db.Close())
	})
	if err == nil && l.lock != nil {
		err = l.lock.Close()
	}
	return err
}
