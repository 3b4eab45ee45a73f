package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/semaphore"

	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

// A body's keys are its origin between bodyPrefix and a suffix. No origin holds a
// space, so its cold part comes just before its hot one.
const (
	clockKey     = "clock"
	firstTurnKey = "first-turn"
	bodyPrefix   = "origin "
	coldSuffix   = " cold"
	hotSuffix    = " hot"
)

type pebbleStore struct {
	disk    *disk
	cache   cache
	seed    maphash.Seed
	stripes [1024]*semaphore.Weighted

	clock    atomic.Int64
	ticking  *semaphore.Weighted
	lastTick time.Time

	turnMu      sync.Mutex
	firstTurnMs int64
	turnHolder  string
	turnEnds    time.Time
}

// OpenPebble opens the store in dir. If there is none, it makes one or, without
// create, gives an fs.ErrNotExist. It gives ErrLocked if another process has it.
func OpenPebble(dir string, create bool) (Store, error) { return openPebble(vfs.Default, dir, create) }

func openPebble(files vfs.FS, dir string, create bool) (Store, error) {
	d, err := openDisk(files, dir, create)
	if err != nil {
		return nil, err
	}
	s := &pebbleStore{disk: d, seed: maphash.MakeSeed(), ticking: semaphore.NewWeighted(1)}
	for i := range s.stripes {
		s.stripes[i] = semaphore.NewWeighted(1)
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), d.close())
	}
	return s, nil
}

func (s *pebbleStore) load() error {
	var found string
	var clock int64
	var cold []byte
	err := s.disk.scan(func(key string, value []byte) (err error) {
		switch {
		case key == formatKey:
			found = string(value)
		case key == clockKey:
			clock, err = strconv.ParseInt(string(value), 10, 64)
		case key == firstTurnKey:
			s.firstTurnMs, err = strconv.ParseInt(string(value), 10, 64)
		case strings.HasSuffix(key, coldSuffix):
			cold = bytes.Clone(value)
		case found != format:
			return checkFormat(found)
		default:
			var body *fleet.Body
			if body, err = decode(strings.TrimSuffix(strings.TrimPrefix(key, bodyPrefix), hotSuffix), value, cold, nil); err == nil {
				s.cache.put(entry{body: body})
			}
			cold = nil
		}
		return err
	})
	if err != nil {
		return err
	}
	s.clock.Store(clock)
	return checkFormat(found)
}

func (s *pebbleStore) Update(ctx context.Context, origin string, fn func(*fleet.Body) bool) error {
	stripe := s.stripes[maphash.String(s.seed, origin)%uint64(len(s.stripes))]
	if err := stripe.Acquire(ctx, 1); err != nil {
		return err
	}
	defer stripe.Release(1)
	// After a failed write the disk may be ahead of the cache, and fn must not judge by that.
	if err := s.disk.err(); err != nil {
		return err
	}
	e, err := apply(origin, s.cache.get(origin).body, fn)
	if e == nil {
		return err
	}
	if err := s.disk.write(pair{bodyPrefix + origin + coldSuffix, e.cold}, pair{bodyPrefix + origin + hotSuffix, e.hot}); err != nil {
		return err
	}
	s.cache.put(entry{body: e.body})
	return nil
}

func (s *pebbleStore) Body(_ context.Context, origin string) (*fleet.Body, error) {
	return s.cache.get(origin).body, nil
}

func (s *pebbleStore) Bodies(context.Context) ([]*fleet.Body, error) { return s.cache.bodies(), nil }

// Tick shows a reading only once it is synced, so no body can hold one that a crash
// takes back, and a stuck disk, on which no beat could be stored, stops the clock.
func (s *pebbleStore) Tick(ctx context.Context) (watcher.Steady, error) {
	if err := s.ticking.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.ticking.Release(1)
	now, reading := time.Now(), s.clock.Load()
	if !s.lastTick.IsZero() {
		reading += int64(min(now.Sub(s.lastTick), maxTick))
	}
	if err := s.disk.write(pair{clockKey, strconv.AppendInt(nil, reading, 10)}); err != nil {
		return 0, err
	}
	s.lastTick = now
	s.clock.Store(reading)
	return watcher.Steady(reading), nil
}

func (s *pebbleStore) Clock(context.Context) (watcher.Steady, error) {
	return watcher.Steady(s.clock.Load()), nil
}

func (s *pebbleStore) TakeTurn(_ context.Context, replica string) (Turn, error) {
	s.turnMu.Lock()
	defer s.turnMu.Unlock()
	now := time.Now()
	if s.firstTurnMs == 0 {
		if err := s.disk.write(pair{firstTurnKey, strconv.AppendInt(nil, now.UnixMilli(), 10)}); err != nil {
			return Turn{}, err
		}
		s.firstTurnMs = now.UnixMilli()
	}
	if s.turnHolder == replica || now.After(s.turnEnds) {
		s.turnHolder, s.turnEnds = replica, now.Add(TurnLength)
	}
	return Turn{s.turnHolder == replica, s.firstTurnMs}, nil
}

func (s *pebbleStore) Close() error { return s.disk.close() }
