package rig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"verax/checkpoint/must"
)

// A Watchtower is a watchtower's directory and addresses, which stay across restarts.
type Watchtower struct {
	// Process is the latest that Serve started.
	*Process
	Dir                  string
	Listen, StatusListen string
	// TLS, if set, makes it serve HTTPS.
	TLS Certificate
	// Postgres, if set, is the DSN of its store.
	Postgres string

	t testing.TB
}

// NewWatchtower runs "verax-watchtower init".
func NewWatchtower(t testing.TB) *Watchtower {
	t.Helper()
	w := unmadeWatchtower(t)
	w.Run("init", w.Dir).Expect(0)
	return w
}

func unmadeWatchtower(t testing.TB) *Watchtower {
	t.Helper()
	return &Watchtower{Dir: filepath.Join(TempDir(t), "t"), Listen: FreeAddress(t), StatusListen: FreeAddress(t), t: t}
}

// Replica copies the directory of a watchtower that has not served yet.
func (w *Watchtower) Replica() *Watchtower {
	w.t.Helper()
	replica := unmadeWatchtower(w.t)
	replica.TLS, replica.Postgres = w.TLS, w.Postgres
	entries, err := os.ReadDir(w.Dir)
	must.Succeed(w.t, err)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			WriteFile(w.t, filepath.Join(replica.Dir, entry.Name()), ReadFile(w.t, filepath.Join(w.Dir, entry.Name())))
		}
	}
	return replica
}

// Run runs verax-watchtower to its end.
func (w *Watchtower) Run(args ...string) Result {
	w.t.Helper()
	return Start(w.t, Command(w.t, "verax-watchtower", args...)).Wait()
}

// Operate runs a command on its store, such as head or ack.
func (w *Watchtower) Operate(command string, args ...string) Result {
	w.t.Helper()
	return w.Run(slices.Concat([]string{command, w.Dir}, args, w.storeFlags())...)
}

func (w *Watchtower) storeFlags() []string {
	if w.Postgres == "" {
		return nil
	}
	return []string{"--postgres", w.Postgres}
}

// Enroll has it watch a body.
func (w *Watchtower) Enroll(s *State) {
	w.t.Helper()
	w.Operate("enroll", s.VerifierKey()).Expect(0)
}

// Serve starts it, and waits until it listens.
func (w *Watchtower) Serve(flags ...string) {
	w.t.Helper()
	args := slices.Concat([]string{"serve", w.Dir, "--listen", w.Listen, "--status-listen", w.StatusListen}, w.storeFlags(), flags)
	if w.TLS.Cert != "" {
		args = append(args, "--tls-cert", w.TLS.Cert, "--tls-key", w.TLS.Key)
	}
	w.Process = Start(w.t, Command(w.t, "verax-watchtower", args...))
	w.AwaitURL(w.StatusURL("/api/bodies"))
}

// StatusURL names a path on the status listener.
func (w *Watchtower) StatusURL(path string) string { return "http://" + w.StatusListen + path }

// KeyFile holds its verifier key.
func (w *Watchtower) KeyFile() string { return filepath.Join(w.Dir, "watchtower.vkey") }

// A Watcher is one entry of watchers.json.
type Watcher struct {
	URL string `json:"url"`
	Key string `json:"key"`
	CA  string `json:"ca,omitzero"`
}

// Watcher is how a body names it.
func (w *Watchtower) Watcher() Watcher {
	w.t.Helper()
	scheme := "http://"
	if w.TLS.Cert != "" {
		scheme = "https://"
	}
	return Watcher{URL: scheme + w.Listen, Key: strings.TrimSpace(ReadFile(w.t, w.KeyFile())), CA: w.TLS.CA}
}

// SetWatchers replaces the list of remote watchers.
func (s *State) SetWatchers(watchers ...Watcher) {
	s.t.Helper()
	writeJSON(s.t, s.Path("watchers.json"), watchers)
}

// VerifierKey returns the key under which a watcher enrols the body.
func (s *State) VerifierKey() string {
	s.t.Helper()
	return strings.TrimSpace(ReadFile(s.t, s.Path("public/body.vkey")))
}

// Origin returns the name of the body's ledger.
func (s *State) Origin() string {
	s.t.Helper()
	origin, _, _ := strings.Cut(s.VerifierKey(), "+")
	return origin
}

// A Watched is one item of GET /api/bodies.
type Watched struct {
	Origin       string `json:"origin"`
	State        string `json:"state"`
	Size         int64  `json:"size"`
	Halted       bool   `json:"halted"`
	LastBeatAtMs int64  `json:"lastBeatAtMs"`
}

// Body returns what it shows of one body; zero if nothing.
func (w *Watchtower) Body(s *State) Watched {
	w.t.Helper()
	origin := s.Origin()
	for _, body := range Decode[[]Watched](w.t, Fetch(w.t, w.StatusURL("/api/bodies"))) {
		if body.Origin == origin {
			return body
		}
	}
	return Watched{}
}

// AwaitState waits until it shows a body in a state.
func (w *Watchtower) AwaitState(s *State, state string) (body Watched) {
	w.t.Helper()
	defer func() {
		if body.State != state {
			w.t.Logf("the watchtower shows %+v", body)
		}
	}()
	WaitFor(w.t, "the body to be "+state, func() bool {
		body = w.Body(s)
		return body.State == state
	})
	return body
}

// AwaitBeat waits until it has heard a beat after this moment.
func (w *Watchtower) AwaitBeat(s *State) Watched {
	w.t.Helper()
	now := time.Now().UnixMilli()
	WaitFor(w.t, "the watchtower to hear a beat", func() bool { return w.Body(s).LastBeatAtMs > now })
	return w.Body(s)
}

// Head saves the output of "verax-watchtower head", and returns the file's path.
func (w *Watchtower) Head(s *State) string {
	w.t.Helper()
	path := filepath.Join(TempDir(w.t), "checkpoint")
	WriteFile(w.t, path, w.Operate("head", s.Origin()).Expect(0).Stdout)
	return path
}
