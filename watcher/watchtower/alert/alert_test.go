package alert

import (
	"context"
	"encoding/json/v2"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/report"
	"verax/watcher/watchtower/store"
)

var (
	key   = checkpoint.GenerateKey()
	rules = fleet.NewRules(30*time.Second, time.Hour)
)

// A scene is a store with one body, whose life the test directs.
type scene struct {
	*testing.T
	store store.Store
	now   watcher.Instant
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, store: must.Get(store.OpenPebble(t.TempDir(), true))}
	t.Cleanup(func() { s.store.Close() })
	s.change(func(b *fleet.Body) {
		_ = b.Enroll(checkpoint.VerifierKey{Name: "o", Key: key.Public()}, map[string]string{"on_call": "a", "team": "b"}, s.now)
	})
	return s
}

func (s *scene) change(fn func(*fleet.Body)) {
	s.now = watcher.Instant{Wall: time.Now(), Steady: s.now.Steady + watcher.Steady(time.Hour)}
	if err := s.store.Update(s.Context(), "o", func(b *fleet.Body) bool { fn(b); return true }); err != nil {
		s.Fatal(err)
	}
}

func (s *scene) fallSilent() { s.change(func(b *fleet.Body) { b.NoteSilence(s.now, rules) }) }

func (s *scene) beat(halt *checkpoint.Halt) {
	s.change(func(b *fleet.Body) {
		at := s.now.Wall.UnixMilli()
		must.Get(b.Hear(&checkpoint.Heartbeat{Sequence: int64(s.now.Steady), AtMs: at, WatchdogSeenAtMs: at, Halt: halt}, nil, s.now, rules))
	})
}

func (s *scene) run(o Options) {
	o.Store, o.Key, o.Name, o.Log = s.store, key, "tower", slog.New(slog.DiscardHandler)
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(s.Context(), o); err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(running.Wait)
}

// listen refuses the first requests, and passes on the rest.
func listen(t *testing.T, refusals int32) (string, <-chan []byte) {
	var requests atomic.Int32
	taken := make(chan []byte, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= refusals {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if document, err := io.ReadAll(r.Body); err == nil {
			taken <- document
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, taken
}

func hang(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(server.Close)
	return server.URL
}

var paused = &checkpoint.Halt{By: "watchdog", Reason: "no heartbeat"}

func TestWebhookTellsEachNewEventOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.fallSilent()
	s.beat(nil)
	s.fallSilent()
	s.change(func(b *fleet.Body) {
		for i := range b.Timeline {
			b.Timeline[i].AtMs = int64(i)
		}
		b.Troubles[0].SinceMs = int64(len(b.Timeline) - 1)
	})
	address, taken := listen(t, 2)
	for range 2 {
		s.run(Options{Webhook: address, Alertmanagers: []string{hang(t)}})
	}
	expect := func(text string) {
		t.Helper()
		if got := must.Get(report.Open(<-taken, key.Public())); !strings.HasPrefix(got.Text, "Verax `o`: "+text) {
			t.Fatalf("got %s, want %s", got.Text, text)
		}
	}
	expect("silent")
	s.beat(paused)
	s.beat(nil)
	expect("halted: `halted by watchdog: no heartbeat`. It refuses every call until an operator runs `verax resume`")
	expect("no longer silent: `beating again; still halted`")
	expect("recovered: `resumed`")
}

func TestEachAlertmanagerIsToldByItself(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	address, taken := listen(t, 1)
	s.run(Options{Alertmanagers: []string{hang(t), address}, Webhook: hang(t)})
	next := func() (alerts []postable) {
		if err := json.Unmarshal(<-taken, &alerts); err != nil {
			t.Fatal(err)
		}
		return alerts
	}
	s.fallSilent()
	want := map[string]string{"alertname": "VeraxSilent", "origin": "o", "kind": "silent", "severity": "critical", "on_call": "a", "team": "b"}
	if got := next(); len(got) != 1 || !reflect.DeepEqual(got[0].Labels, want) || !got[0].EndsAt.After(time.Now()) {
		t.Fatalf("%+v", got)
	}
	s.beat(paused)
	if got := next(); len(got) != 2 || got[0].Annotations.Command != "verax resume" || !reflect.DeepEqual(got[1].Labels, want) || got[1].EndsAt.After(time.Now()) {
		t.Fatalf("%+v", got)
	}
}

func TestAlertsAreRepeatedInBatches(t *testing.T) {
	a, current := alertmanager{told: map[identity]told{}}, firings{}
	for age, want := range map[time.Duration]int{0: 0, repeatEvery: maxBatch} {
		for i := range uint64(2 * maxBatch) {
			f := firing{labels: i}
			current[f.identity], a.told[f.identity] = f, told{f, time.Now().Add(-age)}
		}
		if got := len(a.due(current)); got != want {
			t.Errorf("after %s: %d are due, want %d", age, got, want)
		}
	}
}

func TestURLsAreNeitherLeftNorLogged(t *testing.T) {
	elsewhere, taken := listen(t, 0)
	server := httptest.NewServer(http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	var log strings.Builder
	address := strings.Replace(server.URL, "//", "//u:secret@", 1) + "/secret?secret"
	for range 2 { // a redirect, then nobody there
		if must.Get(newReceiver("the webhook", address, "", slog.New(slog.NewTextHandler(&log, nil)))).post(t.Context(), nil) {
			t.Error("taken for delivered")
		}
		server.Close()
	}
	if len(taken) > 0 || strings.Count(log.String(), "held up") != 2 || strings.Contains(log.String(), "secret") {
		t.Errorf("%d redirects followed; log: %s", len(taken), &log)
	}
	if err := Run(context.Background(), Options{Webhook: "localhost:1/secret"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a bad URL: %v", err)
	}
}
