package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"verax/checkpoint/must"
	"verax/watcher"
)

func TestPebble(t *testing.T) {
	runSuite(t, func(t *testing.T) site {
		dir := t.TempDir()
		s := must.Get(OpenPebble(dir, true))
		t.Cleanup(func() { s.Close() })
		return func() (Store, Store) {
			s.Close()
			s = must.Get(OpenPebble(dir, false))
			return s, s
		}
	})
}

func TestPebbleRefusesAMissingLockedOrNewerStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	_, err := OpenPebble(dir, false)
	if _, made := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || made == nil {
		t.Errorf("missing: %v, and then the directory: %v", err, made)
	}
	s := must.Get(OpenPebble(dir, true))
	if _, err := OpenPebble(dir, false); !errors.Is(err, ErrLocked) {
		t.Errorf("locked: %v", err)
	}
	if err := errors.Join(s.(*pebbleStore).disk.write(pair{formatKey, []byte("2")}), s.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenPebble(dir, true); err == nil || !strings.Contains(err.Error(), `format "2"`) {
		t.Errorf("newer: %v", err)
	}
}

func TestPebbleKeepsWhatItConfirmedWhenTheDiskFails(t *testing.T) {
	for failAt := range int64(12) {
		memory := vfs.NewCrashableMem()
		var armed atomic.Bool
		var writes atomic.Int64
		s := must.Get(openPebble(errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if armed.Load() && strings.HasSuffix(op.Path, ".log") && writes.Add(1) > failAt {
				return errorfs.ErrInjected
			}
			return nil
		})), "/store", true))
		update(t, s, "x", enroll("x"))
		armed.Store(true)
		var clock watcher.Steady
		confirmed := 0
		for range 10 {
			if now, err := s.Tick(t.Context()); err == nil {
				clock = now
			}
			if s.Update(t.Context(), "x", count) == nil {
				confirmed++
			}
		}
		after := must.Get(openPebble(memory.CrashClone(vfs.CrashCloneCfg{}), "/store", false))
		shown, kept := must.Get(s.Body(t.Context(), "x")).Unwatched, must.Get(after.Body(t.Context(), "x")).Unwatched
		if confirmed == 10 || shown != confirmed || kept < confirmed || must.Get(after.Clock(t.Context())) < clock {
			t.Errorf("failing write %d: %d confirmed, %d shown, %d kept, or the clock went back", failAt, confirmed, shown, kept)
		}
		s.Close()
		after.Close()
	}
}

func TestPebbleClockSkipsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := must.Get(openPebble(vfs.NewMem(), "/store", true))
		defer s.Close()
		for _, pause := range []time.Duration{0, 200 * time.Millisecond, time.Minute} {
			time.Sleep(pause)
			must.Get(s.Tick(t.Context()))
		}
		if got := time.Duration(must.Get(s.Clock(t.Context()))); got != 1200*time.Millisecond {
			t.Errorf("the clock shows %s", got)
		}
	})
}

func TestPostgresErrorsHoldNoPassword(t *testing.T) {
	nowhere := t.TempDir()
	for _, dsn := range []string{
		"postgres://u:hunter2@/db?host=" + nowhere,
		"postgres://u:hunter2%zz@/db?host=" + nowhere,
		"postgres://u:1/hunter2@/db?host=" + nowhere,
		"host=" + nowhere + " password = 'hunter2",
	} {
		if _, _, err := OpenPostgres(t.Context(), dsn, ""); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}

func BenchmarkPebble(b *testing.B) {
	s := must.Get(OpenPebble(b.TempDir(), true))
	defer s.Close()
	benchmarkBeats(b, s)
}
