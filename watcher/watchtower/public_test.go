package watchtower

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/store"
)

const origin = "verax/test"

type scene struct {
	*testing.T
	tower    *Tower
	key      checkpoint.PrivateKey
	sequence int64
}

func newScene(t *testing.T, bodies store.Store) *scene {
	cosigner := must.Get(checkpoint.NewCosigner("tower", checkpoint.GenerateKey()))
	s := &scene{T: t, key: checkpoint.GenerateKey()}
	s.tower = New(bodies, cosigner, fleet.NewRules(30*time.Second, time.Hour), slog.New(slog.DiscardHandler))
	s.do(Request{Action: Enroll, Roster: []Enrolment{{Key: checkpoint.VerifierKey{Name: origin, Key: s.key.Public()}}}})
	return s
}

func onPebble(t *testing.T) *scene {
	bodies := must.Get(store.OpenPebble(filepath.Join(t.TempDir(), storeName), true))
	t.Cleanup(func() { _ = bodies.Close() })
	return newScene(t, bodies)
}

func (s *scene) do(r Request) Reply {
	return must.Get(operator{store: s.tower.store}.do(s.Context(), r))
}

func (s *scene) state(want fleet.State) {
	s.Helper()
	if got := s.do(Request{Action: Show, Origin: origin}).Body.State(); got != want {
		s.Fatalf("the body is %s, want %s", got, want)
	}
}

func (s *scene) beat(key checkpoint.PrivateKey, ahead time.Duration) string {
	s.sequence++
	at := time.Now().Add(ahead).UnixMilli()
	beat := checkpoint.Heartbeat{Origin: origin, Sequence: s.sequence, AtMs: at, WatchdogSeenAtMs: at}
	return string(must.Get(beat.Sign(key)))
}

func (s *scene) send(method, path, content string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.tower.Handler().ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(content)))
	return w
}

func (s *scene) post(path, content string, want int) *httptest.ResponseRecorder {
	s.Helper()
	w := s.send(http.MethodPost, path, content)
	if w.Code != want {
		s.Fatalf("%d %s, want %d", w.Code, w.Body, want)
	}
	return w
}

func TestHeartbeatAnswers(t *testing.T) {
	s := onPebble(t)
	old, beat := s.beat(s.key, 0), s.beat(s.key, 0)
	s.post("/heartbeat", "{}", 400)
	s.post("/heartbeat", beat+strings.Repeat(" ", checkpoint.MaxHeartbeatBytes), 400)
	s.post("/heartbeat", s.beat(checkpoint.GenerateKey(), 0), 403)
	s.post("/heartbeat", strings.Replace(beat, `"sequence":2`, `"sequence":9`, 1), 403)
	s.post("/heartbeat", strings.Replace(beat, origin, "verax/\\u0000", 1), 404)
	s.post("/heartbeat", s.beat(s.key, time.Hour), 409)
	s.state(fleet.New)
	s.post("/heartbeat", beat, 200)
	for file, want := range map[string]string{beat: "the heartbeat has not changed\n", old: "the heartbeat is older than one that was seen before\n"} {
		if got := s.post("/heartbeat", file, 409).Body.String(); got != want {
			t.Errorf("answered %q, and bodies look for %q", got, want)
		}
	}
	s.state(fleet.Live)
	s.do(Request{Action: Retire, Origin: origin})
	s.post("/heartbeat", s.beat(s.key, 0), 404)
}

var firstLeaf = tlog.RecordHash([]byte("first"))

func signed(key checkpoint.PrivateKey, name string, size int64, root tlog.Hash) string {
	return string(must.Get(checkpoint.Head{Origin: name, Size: size, Root: root}.Sign(key)))
}

// second offers a history of two entries, proved from firstLeaf.
func (s *scene) second(entry string) string {
	leaf := tlog.RecordHash([]byte(entry))
	return "old 1\n" + leaf.String() + "\n\n" + signed(s.key, origin, 2, tlog.NodeHash(firstLeaf, leaf))
}

func TestWitnessProtocol(t *testing.T) {
	const add = "/add-checkpoint"
	s := onPebble(t)
	latest := fmt.Sprintf("/%x/checkpoint", sha256.Sum256([]byte(origin)))
	one, proofLine := signed(s.key, origin, 1, firstLeaf), firstLeaf.String()+"\n"
	for _, header := range []string{"", "0\n", "old 00\n", "old +0\n", "old -1\n", "old 2\n", "old 0\r\n", "old 0\nx\n", "old 0\n" + strings.Repeat(proofLine, 64)} {
		s.post(add, header+"\n"+one, 400)
	}
	s.post(add, "old 0\n\n"+signed(s.key, "other", 1, firstLeaf), 404)
	s.post(add, "old 0\n\n"+signed(checkpoint.GenerateKey(), origin, 1, firstLeaf), 403)
	s.post(add, "old 0\n"+proofLine+"\n"+one, 422)
	s.post(add, "old 0\n\n"+signed(s.key, origin, 0, firstLeaf), 422)
	if w := s.send("GET", latest, ""); w.Code != 404 {
		t.Fatalf("%d before any cosignature", w.Code)
	}

	_, strangers, _ := strings.Cut(signed(checkpoint.GenerateKey(), origin, 1, firstLeaf), "\n\n")
	cosigned := one + s.post(add, "old 0\n\n"+one+strangers, 200).Body.String()
	must.Get(checkpoint.OpenCosignature([]byte(cosigned), s.tower.cosigner.Key().Key))
	if got := s.send("GET", latest, "").Body.String(); got != cosigned {
		t.Fatalf("the latest checkpoint is %q", got)
	}
	if w := s.post(add, "old 0\n\n"+one, 409); w.Body.String() != "1\n" || w.Header().Get("Content-Type") != "text/x.tlog.size" {
		t.Fatalf("the conflict is %q as %v", w.Body, w.Header())
	}
	s.post(add, "old 1\n\n"+one, 200)
	s.post(add, "old 1\n"+proofLine+"\n"+signed(s.key, origin, 2, firstLeaf), 422)
	s.post(add, s.second("a"), 200)
	s.state(fleet.New)
	s.post(add, "old 2\n\n"+signed(s.key, origin, 2, firstLeaf), 422)
	s.state(fleet.State(fleet.Rollback))
}

func TestRacingHistoriesGetOneCosignature(t *testing.T) {
	s := onPebble(t)
	s.post("/add-checkpoint", "old 0\n\n"+signed(s.key, origin, 1, firstLeaf), 200)
	var racers sync.WaitGroup
	var cosigned atomic.Int64
	for i := range 16 {
		racers.Go(func() {
			if s.send("POST", "/add-checkpoint", s.second(fmt.Sprint(i))).Code == 200 {
				cosigned.Add(1)
			}
		})
	}
	if racers.Wait(); cosigned.Load() != 1 {
		t.Fatalf("%d histories were cosigned", cosigned.Load())
	}
}
