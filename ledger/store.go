package ledger

import (
	"fmt"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A fuse blows on the first error after which a store cannot be trusted.
type fuse struct {
	once  sync.Once
	blown chan struct{}
	err   error
}

func newFuse() *fuse { return &fuse{blown: make(chan struct{})} }

func (f *fuse) blow(err error) {
	f.once.Do(func() {
		f.err = err
		close(f.blown)
	})
}

// run calls into Pebble from a goroutine that can be given up, because on damage
// Pebble panics or calls Fatalf where other libraries return an error.
func (f *fuse) run(call func() error) error {
	done := make(chan error, 1)
	go func() {
		defer f.catch()
		done <- call()
	}()
	select {
	case err := <-done:
		return err
	case <-f.blown:
		return f.err
	}
}

func (f *fuse) cause() error {
	select {
	case <-f.blown:
		return f.err
	default:
		return nil
	}
}

func (f *fuse) catch() {
	if cause := recover(); cause != nil {
		f.blow(fmt.Errorf("%v", cause))
	}
}

// background takes the errors of flushes and compactions. Those lose nothing by
// lack of space, and Pebble tries them again at once, so it is slowed down.
func (f *fuse) background(err error) {
	if vfs.IsNoSpaceError(err) {
		time.Sleep(time.Second / 4)
		return
	}
	_ = f.must(nameCorruption(err)) // or Pebble would try again, in a tight loop
}

// must returns only nil. An error blows the fuse, and Pebble's goroutine goes no further.
func (f *fuse) must(err error) error {
	if err != nil {
		f.blow(err)
		select {}
	}
	return nil
}

// Infof, Errorf and Fatalf make a fuse Pebble's logger.
func (*fuse) Infof(string, ...any)  {}
func (*fuse) Errorf(string, ...any) {}

// Fatalf never returns: if it did, Pebble would report the failed write as done.
func (f *fuse) Fatalf(format string, args ...any) {
	_ = f.must(fmt.Errorf(format, args...))
}

// storeOptions are the same for writers and readers.
func storeOptions(fs vfs.FS, f *fuse) *pebble.Options {
	options := &pebble.Options{
		FS:     fs,
		Logger: f,
		// Named, not FormatNewest, so that a new Pebble never changes stored ledgers unasked.
		FormatMajorVersion: pebble.FormatValueSeparation,
		// A mistyped or unmounted path must not become a new ledger.
		ErrorIfNotExists: true,
		// Every reader replays what is not yet flushed, so this stays small.
		MemTableSize:                4 << 20,
		MemTableStopWritesThreshold: 2,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       32,
		// Flushed entries overlap nothing, so only their number makes Pebble compact them.
		L0CompactionFileThreshold: 16,
		CacheSize:                 24 << 20,
		EventListener: &pebble.EventListener{
			BackgroundError: f.background,
			// The read that met the damage returns it; the default here is Fatalf.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
	}
	// Entries are mostly hex digits, which only an entropy coder shrinks.
	zstd := *sstable.ZstdCompression
	zstd.Name = "Zstd1"
	zstd.DataBlocks.Level, zstd.ValueBlocks.Level, zstd.OtherBlocks.Level = 1, 1, 1
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings {
		settings := pebble.UniformDBCompressionSettings(&zstd)
		// Flushed files are soon merged into the next level, so the slow coder waits until then.
		settings.Levels[0] = sstable.MinLZCompression
		return settings
	})
	options.Levels[0].BlockSize = 32 << 10
	options.Experimental.SpanPolicyFunc = tableSpans
	return options
}

func (f *fuse) open(dir string, options *pebble.Options) (*pebble.DB, error) {
	opened := make(chan *pebble.DB, 1)
	err := f.run(func() error {
		db, err := pebble.Open(dir, options)
		opened <- db
		return err
	})
	if err != nil {
		return nil, err
	}
	return <-opened, nil
}
