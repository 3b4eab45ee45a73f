package rig

import (
	"encoding/json/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A Notice is the event in a report that a watchtower posts to its webhook.
type Notice struct {
	Number  int64  `json:"number"`
	Change  string `json:"change"`
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
}

func (n Notice) String() string { return n.Kind + " " + n.Change }

// A Webhook keeps the notices about one body.
type Webhook struct {
	URL string

	t       testing.TB
	mu      sync.Mutex
	notices []Notice
}

// NewWebhook listens on loopback.
func NewWebhook(t testing.TB) *Webhook {
	h := &Webhook{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var report struct {
			Event Notice `json:"event"`
		}
		if err := json.UnmarshalRead(r.Body, &report); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if !slices.Contains(h.notices, report.Event) { // A notice is delivered at least once.
			h.notices = append(h.notices, report.Event)
		}
	}))
	t.Cleanup(server.Close)
	h.URL = server.URL
	return h
}

// Require waits for as many notices as are given, such as "silent began", and
// requires that those are the first. It returns the last of them.
func (h *Webhook) Require(want ...string) Notice {
	h.t.Helper()
	var got []Notice
	WaitFor(h.t, "the notice "+want[len(want)-1], func() bool {
		h.mu.Lock()
		got = slices.Clone(h.notices)
		h.mu.Unlock()
		for i := range min(len(got), len(want)) {
			if got[i].String() != want[i] {
				h.t.Fatalf("want the notices %q, got %q; that one says %q", want, got, got[i].Summary)
			}
		}
		return len(got) >= len(want)
	})
	return got[len(want)-1]
}

// RequireNone halts a running body. Notices come in order, so if the halt is the
// first, nothing was reported before it.
func (h *Webhook) RequireNone(s *State) {
	h.t.Helper()
	s.Run("halt").Expect(0)
	h.Require("halted began")
}
