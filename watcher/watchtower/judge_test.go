package watchtower

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"verax/checkpoint/must"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/store"
)

// A flakyStore holds one body, fails on demand, and can live on synctest's clock.
type flakyStore struct {
	store.Store
	mu       sync.Mutex
	body     fleet.Body
	clock    watcher.Steady
	tickedAt time.Time
	full     bool
	// slow is how long an update waits for its lock, and broken is what a tick fails with.
	slow   time.Duration
	broken error
	// syncTakes is how long after reading the time a tick takes effect.
	syncTakes atomic.Int64
}

func (s *flakyStore) Update(_ context.Context, _ string, fn func(*fleet.Body) bool) error {
	time.Sleep(s.slow)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full {
		return errors.New("the disk is full")
	}
	fn(&s.body)
	return nil
}

func (s *flakyStore) Body(context.Context, string) (*fleet.Body, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.body.Enrolled() {
		return nil, nil
	}
	return new(s.body), nil
}

func (s *flakyStore) Bodies(ctx context.Context) ([]*fleet.Body, error) {
	body, err := s.Body(ctx, origin)
	return []*fleet.Body{body}, err
}

func (s *flakyStore) Tick(context.Context) (watcher.Steady, error) {
	now := time.Now()
	time.Sleep(time.Duration(s.syncTakes.Load()))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return 0, s.broken
	}
	s.clock += watcher.Steady(min(now.Sub(s.tickedAt), time.Second))
	s.tickedAt = now
	return s.clock, nil
}

func (s *flakyStore) Clock(context.Context) (watcher.Steady, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clock, nil
}

func (s *flakyStore) setFull(full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.full = full
}

// start puts a new replica in the scene.
func (s *scene) start() (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	s.tower = New(s.tower.store, s.tower.cosigner, s.tower.rules, s.tower.log)
	go func() { _ = s.tower.Watch(ctx) }()
	synctest.Wait()
	return func() { cancel(); synctest.Wait() }
}

func (s *scene) after(d time.Duration, want fleet.State) {
	s.Helper()
	time.Sleep(d)
	s.state(want)
}

// judged runs a test from a beat that a long-running tower has just heard. The limit is 30 s.
func judged(t *testing.T, test func(s *scene, bodies *flakyStore, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		bodies := new(flakyStore)
		s := newScene(t, bodies)
		stop := s.start()
		time.Sleep(time.Minute)
		s.post("/heartbeat", s.beat(s.key, 0), http.StatusOK)
		test(s, bodies, stop)
	})
}

func TestSilenceIsReportedAtItsLimit(t *testing.T) {
	judged(t, func(s *scene, _ *flakyStore, _ func()) {
		s.after(30*time.Second, fleet.Live)
		s.after(time.Second/2, fleet.State(fleet.Silent))
	})
}

func TestASlowSyncOfTheClockDoesNotShortenTheLimit(t *testing.T) {
	for _, sync := range []time.Duration{300, 700, 900, 1500, 4500} {
		for beatAt := 5 * time.Second; beatAt < 10*time.Second; beatAt += 370 * time.Millisecond {
			judged(t, func(s *scene, bodies *flakyStore, _ func()) {
				s.Logf("syncs take %d ms until a beat at %s", sync, beatAt)
				bodies.syncTakes.Store(int64(sync * time.Millisecond))
				time.Sleep(beatAt)
				s.post("/heartbeat", s.beat(s.key, 0), http.StatusOK)
				bodies.syncTakes.Store(0)
				s.after(30*time.Second, fleet.Live)
				s.after(sync*time.Millisecond+store.ClockLag+time.Second/2, fleet.State(fleet.Silent))
			})
		}
	}
}

// lateAnswers is a replica's slow link to a store that it shares.
type lateAnswers struct{ store.Store }

func (l lateAnswers) Tick(ctx context.Context) (watcher.Steady, error) {
	defer time.Sleep(4 * time.Second)
	return l.Store.Tick(ctx)
}

func TestAReplicaOnASlowLinkDoesNotShortenTheLimit(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, _ func()) {
		s.tower = New(lateAnswers{bodies}, s.tower.cosigner, s.tower.rules, s.tower.log)
		must.Succeed(s, s.tower.tick(s.Context()))
		s.post("/heartbeat", s.beat(s.key, 0), http.StatusOK)
		s.after(30*time.Second, fleet.Live)
		s.after(store.ClockLag+time.Second/2, fleet.State(fleet.Silent))
	})
}

func TestAStalledReplicaDoesNotShortenTheLimit(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, _ func()) {
		time.Sleep(tickEvery / 2)
		bodies.syncTakes.Store(int64(900 * time.Millisecond))
		time.Sleep(4550 * time.Millisecond)                                 // until a sync is nearly over, when the clock trails most
		s.tower = New(bodies, s.tower.cosigner, s.tower.rules, s.tower.log) // it hears, while the first one judges
		s.post("/heartbeat", s.beat(s.key, 0), http.StatusOK)
		bodies.syncTakes.Store(0)
		s.after(30*time.Second, fleet.Live)
		s.after(store.ClockLag+time.Second/2, fleet.State(fleet.Silent))
	})
}

func TestASlowSyncOfTheClockDoesNotShortenTheTimeToReconnect(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, stop func()) {
		time.Sleep(25 * time.Second)
		stop()
		bodies.syncTakes.Store(int64(3 * time.Second))
		s.start()
		bodies.syncTakes.Store(0)
		s.after(33*time.Second, fleet.Live)
		s.after(time.Second/2, fleet.State(fleet.Silent))
	})
}

func TestBodiesHaveOneLimitToReconnect(t *testing.T) {
	judged(t, func(s *scene, _ *flakyStore, stop func()) {
		time.Sleep(25 * time.Second)
		stop()
		time.Sleep(time.Hour)
		s.start()
		s.after(29*time.Second, fleet.Live)
		s.after(2*time.Second, fleet.State(fleet.Silent))
	})
}

func TestRestartLoopDoesNotHideSilence(t *testing.T) {
	judged(t, func(s *scene, _ *flakyStore, stop func()) {
		for range 21 {
			stop()
			time.Sleep(5 * time.Second)
			stop = s.start()
			time.Sleep(2*time.Second + tickEvery/2) // between ticks, so that the stop races none
		}
		s.state(fleet.State(fleet.Silent))
	})
}

func TestSecondReplicaDoesNotDelaySilence(t *testing.T) {
	judged(t, func(s *scene, _ *flakyStore, _ func()) {
		time.Sleep(25 * time.Second)
		s.start()
		s.after(6*time.Second, fleet.State(fleet.Silent))
	})
}

func TestBeatsThatCannotBeStoredAreNoSilence(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, _ func()) {
		bodies.setFull(true)
		for range 30 {
			time.Sleep(10 * time.Second)
			s.post("/heartbeat", s.beat(s.key, 0), http.StatusServiceUnavailable)
		}
		bodies.setFull(false)
		s.after(30*time.Second, fleet.Live)
		s.after(32*time.Second, fleet.State(fleet.Silent))
	})
}

func TestWatchEndsOnlyOnAFailureThatNeedsARestart(t *testing.T) {
	for failure, want := range map[error]error{store.ErrBroken: store.ErrBroken, errors.New("away"): nil} {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, &flakyStore{broken: failure})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := s.tower.Watch(ctx); !errors.Is(err, want) || s.tower.Watching() {
				t.Errorf("%v: Watch gave %v", failure, err)
			}
		})
	}
}

func TestReplaysTakeNoLockAndHideNoSilence(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, _ func()) {
		beat, one := s.beat(s.key, 0), signed(s.key, origin, 1, firstLeaf)
		s.post("/heartbeat", beat, 200)
		s.post("/add-checkpoint", "old 0\n\n"+one, 200)
		bodies.slow = 2 * time.Second
		start := time.Now()
		s.post("/heartbeat", beat, 409)
		s.post("/add-checkpoint", "old 0\n\n"+one, 409)
		s.post("/add-checkpoint", "old 1\n\n"+one, 200)
		if time.Since(start) > 0 {
			s.Error("a replay waited for the lock")
		}
		s.after(33*time.Second, fleet.State(fleet.Silent))
	})
}

func TestAStalledWriteIsLoggedAndStopsTheClockWhileItLasts(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, _ func()) {
		var log strings.Builder
		s.tower.log, bodies.slow = slog.New(slog.NewTextHandler(&log, nil)), 4*time.Second
		go s.send(http.MethodPost, "/heartbeat", s.beat(s.key, 0))
		time.Sleep(2500 * time.Millisecond)
		during := s.tower.Watching()
		time.Sleep(time.Second)
		if after := s.tower.Watching(); during || !after || !strings.Contains(log.String(), "stalled") {
			s.Errorf("watching during: %t, after: %t; log: %s", during, after, &log)
		}
	})
}

func TestAStoreThatComesAndGoesIsLoggedOnceAMinute(t *testing.T) {
	judged(t, func(s *scene, bodies *flakyStore, _ func()) {
		var log strings.Builder
		s.tower.log = slog.New(slog.NewTextHandler(&log, nil))
		for range 20 { // of 5 s
			bodies.slow = 2 * time.Second
			time.Sleep(3 * time.Second)
			s.post("/heartbeat", s.beat(s.key, 0), http.StatusOK)
			bodies.slow = 0
			bodies.setFull(true)
			beat := s.beat(s.key, 0)
			s.post("/heartbeat", beat, http.StatusServiceUnavailable)
			bodies.setFull(false)
			s.post("/heartbeat", beat, http.StatusOK)
		}
		if text := log.String(); strings.Count(text, "stalled") != 2 || strings.Count(text, "could not be stored") != 2 {
			s.Errorf("in 100 s it logged:\n%s", text)
		}
	})
}

func TestAWrongClockIsNamedOnBothSides(t *testing.T) {
	for off, want := range map[time.Duration]string{-time.Hour: "clock is 1h0m0s behind", time.Hour: "clock is 1h0m0s ahead"} {
		for _, wait := range []time.Duration{0, time.Minute} { // before and after it is found silent
			judged(t, func(s *scene, _ *flakyStore, _ func()) {
				time.Sleep(wait)
				answer := s.post("/heartbeat", s.beat(s.key, off), http.StatusConflict).Body.String()
				s.after(31*time.Second, fleet.State(fleet.Silent))
				summary := s.do(Request{Action: Show, Origin: origin}).Body.Troubles[0].Summary
				if !strings.Contains(answer, want) || !strings.Contains(summary, want) {
					s.Errorf("answered %q, and reported %q", answer, summary)
				}
			})
		}
	}
}
