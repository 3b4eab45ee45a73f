package store

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

// A site is an empty store. Each call of it ends the handles of the call before, and
// gives two that stand for two replicas.
type site func() (Store, Store)

var bodyKey = checkpoint.GenerateKey()

func enroll(origin string) func(*fleet.Body) bool {
	return func(b *fleet.Body) bool {
		return b.Enroll(checkpoint.VerifierKey{Name: origin, Key: bodyKey.Public()}, map[string]string{"team": "a\x00é"}, watcher.Instant{}) == nil
	}
}

func count(b *fleet.Body) bool { b.Unwatched++; return true }

func update(t testing.TB, s Store, origin string, fn func(*fleet.Body) bool) {
	t.Helper()
	if err := s.Update(t.Context(), origin, fn); err != nil {
		t.Error(err)
	}
}

func runSuite(t *testing.T, newSite func(*testing.T) site) {
	for name, test := range map[string]func(*testing.T, site){
		"bodies outlast a restart":          bodiesOutlastARestart,
		"what is not stored leaves no sign": unstoredLeavesNoSign,
		"no update is lost":                 noUpdateIsLost,
		"one history is cosigned":           oneHistoryIsCosigned,
		"the clock never goes back":         clockNeverGoesBack,
		"one replica has the turn":          oneReplicaHasTheTurn,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSite(t)) })
	}
}

func bodiesOutlastARestart(t *testing.T, open site) {
	a, b := open()
	var want fleet.Body
	check := func(s Store) {
		t.Helper()
		one, all := must.Get(s.Body(t.Context(), "x")), must.Get(s.Bodies(t.Context()))
		if len(all) != 2 || !reflect.DeepEqual(one, &want) || !reflect.DeepEqual(all[0], &want) {
			t.Fatalf("got %+v of %d, want %+v", one, len(all), want)
		}
	}
	update(t, a, "x/y", enroll("x/y"))
	for _, fn := range []func(*fleet.Body) bool{
		enroll("x"), count,
		func(b *fleet.Body) bool { b.Labels["team"] = "b"; return true },
		func(b *fleet.Body) bool { return b.NoteSilence(watcher.Instant{Steady: 1e15}, fleet.Rules{}) },
		count,
	} {
		update(t, a, "x", func(b *fleet.Body) bool { defer func() { want = *b }(); return fn(b) })
		check(b)
	}
	a, _ = open()
	check(a)
}

func unstoredLeavesNoSign(t *testing.T, open site) {
	a, b := open()
	update(t, a, "x", enroll("x"))
	held := must.Get(a.Bodies(t.Context()))[0]
	update(t, a, "x", func(b *fleet.Body) bool { b.Labels["team"], b.Timeline[0].Summary = "", ""; return false })
	update(t, a, "x", count)
	if held.Unwatched != 0 || held.Labels["team"] == "" || held.Timeline[0].Summary == "" {
		t.Errorf("a body changed in its reader's hands: %+v", held)
	}
	update(t, a, "none\x00\xff", func(*fleet.Body) bool { return false })
	if a.Update(t.Context(), "y", count) == nil || a.Update(t.Context(), "y", enroll("z")) == nil {
		t.Error("stored a body without a key of its name")
	}
	if must.Get(b.Body(t.Context(), "y")) != nil || len(must.Get(b.Bodies(t.Context()))) != 1 {
		t.Error("a body appeared")
	}
}

func noUpdateIsLost(t *testing.T, open site) {
	a, b := open()
	var all sync.WaitGroup
	for _, s := range []Store{a, b, a, b, a, b} {
		all.Go(func() {
			for i := range 50 {
				origin := fmt.Sprint("o", i%10)
				update(t, s, origin, func(b *fleet.Body) bool { return enroll(origin)(b) && count(b) })
				must.Get(s.Bodies(t.Context()))
			}
		})
	}
	all.Wait()
	total := 0
	for _, body := range append(must.Get(a.Bodies(t.Context())), must.Get(b.Bodies(t.Context()))...) {
		total += body.Unwatched
	}
	if total != 2*6*50 {
		t.Errorf("two replicas see %d updates of %d", total, 2*6*50)
	}
}

func oneHistoryIsCosigned(t *testing.T, open site) {
	a, b := open()
	cosigner := must.Get(checkpoint.NewCosigner("tower", checkpoint.GenerateKey()))
	for round := range 40 {
		origin := fmt.Sprint("o", round)
		if round%2 == 0 { // else they race for a body that is not there yet
			update(t, a, origin, enroll(origin))
		}
		var cosigned atomic.Int32
		var both sync.WaitGroup
		for i, s := range []Store{a, b} {
			head := checkpoint.Head{Origin: origin, Size: 1, Root: tlog.Hash{byte(i)}}
			offer := fleet.Offer{Head: head, Signed: must.Get(head.Sign(bodyKey))}
			both.Go(func() {
				var line []byte
				update(t, s, origin, func(b *fleet.Body) (changed bool) {
					enroll(origin)(b)
					line, changed, _ = b.Cosign(offer, cosigner, watcher.Instant{})
					return changed
				})
				if line != nil {
					cosigned.Add(1)
				}
			})
		}
		both.Wait()
		if state := must.Get(a.Body(t.Context(), origin)).State(); cosigned.Load() != 1 || state != fleet.State(fleet.Rollback) {
			t.Fatalf("%d histories were cosigned, and the body is %s", cosigned.Load(), state)
		}
	}
}

func clockNeverGoesBack(t *testing.T, open site) {
	a, b := open()
	var last watcher.Steady
	for _, s := range []Store{a, b, a, b, a, b} {
		now := must.Get(s.Tick(t.Context()))
		if now < last {
			t.Fatalf("%d after %d", now, last)
		}
		last = now
	}
	if a, _ = open(); must.Get(a.Clock(t.Context())) != last {
		t.Errorf("the clock moved from %d while nobody ticked", last)
	}
}

func oneReplicaHasTheTurn(t *testing.T, open site) {
	a, b := open()
	first := must.Get(a.TakeTurn(t.Context(), "a"))
	if !first.Mine || first.FirstMs == 0 || must.Get(b.TakeTurn(t.Context(), "b")).Mine || must.Get(a.TakeTurn(t.Context(), "a")) != first {
		t.Error("the turn is not the first asker's alone")
	}
	if a, _ = open(); must.Get(a.TakeTurn(t.Context(), "c")).FirstMs != first.FirstMs {
		t.Error("the first turn was forgotten")
	}
}

// benchmarkBeats writes beats of a real size for 10,000 bodies with full timelines, then reads the fleet.
func benchmarkBeats(b *testing.B, s Store) {
	const bodies, writers = 10_000, 16
	var next atomic.Int64
	spread := func(n int, fn func(origin string, b *fleet.Body)) {
		var all sync.WaitGroup
		next.Store(0)
		for range writers {
			all.Go(func() {
				for i := next.Add(1); i <= int64(n); i = next.Add(1) {
					origin := fmt.Sprint("verax/", i%bodies)
					update(b, s, origin, func(body *fleet.Body) bool { fn(origin, body); return count(body) })
				}
			})
		}
		all.Wait()
	}
	spread(bodies, func(origin string, body *fleet.Body) {
		enroll(origin)(body)
		for range 32 {
			body.Mute(0, "operator", watcher.Instant{})
		}
		body.Pulse.Last = &checkpoint.Heartbeat{Origin: origin, Policy: tlog.Hash{}.String()}
		body.Furthest = &fleet.Beat{File: string(must.Get(body.Pulse.Last.Sign(bodyKey)))}
		body.Checkpoint = string(must.Get(body.Pulse.Last.Head.Sign(bodyKey)))
	})
	must.Get(s.Bodies(b.Context()))
	b.Run("beat", func(b *testing.B) { spread(b.N, func(string, *fleet.Body) {}) })
	must.Get(s.Bodies(b.Context()))
	b.Run("bodies", func(b *testing.B) {
		for b.Loop() {
			must.Get(s.Bodies(b.Context()))
		}
	})
}
