// Package status shows a watchtower's fleet as JSON, as Prometheus metrics and as a page.
// It changes nothing and asks for no login, so it belongs on loopback or behind a proxy.
//
//	GET /                     the fleet page
//	GET /body?origin=O        one body's page
//	GET /api/bodies           an array of Row, worst first; ?retired=1 adds the retired
//	GET /api/body?origin=O    a Detail
//	GET /api/report?origin=O  the body's signed report
//	GET /metrics
//	GET /healthz              200 while the watch clock runs and the store answers
package status

import (
	"encoding/json/v2"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"verax/checkpoint"
	"verax/watcher/style"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/report"
	"verax/watcher/watchtower/store"
)

// Options say what to show.
type Options struct {
	Store store.Store
	// Name and Key are the watchtower's own, and sign its reports.
	Name  string
	Key   checkpoint.PrivateKey
	Rules fleet.Rules
	// Watching reports whether the watch clock runs. While it does not, no state is shown or signed.
	Watching func() bool
}

type server struct{ Options }

// Handler serves the status listener.
func Handler(options Options) http.Handler {
	s, mux := &server{options}, http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.watching(s.fleetPage, s.blindPage))
	mux.HandleFunc("GET /body", s.watching(s.withBody(s.bodyPage), s.blindPage))
	mux.HandleFunc("GET /style.css", style.Serve)
	mux.Handle("GET /refresh.js", http.FileServerFS(files))
	mux.HandleFunc("GET /api/bodies", s.watching(s.rows, blind))
	mux.HandleFunc("GET /api/body", s.watching(s.withBody(detail), blind))
	mux.HandleFunc("GET /api/report", s.watching(s.withBody(s.report), blind))
	mux.Handle("GET /metrics", s.metrics())
	mux.HandleFunc("GET /healthz", s.watching(s.health, blind))
	return guard(mux)
}

// watching keeps a tower that could notice no silence from calling a body live.
func (s *server) watching(serve, otherwise http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.Watching() {
			serve(w, r)
		} else {
			otherwise(w, r)
		}
	}
}

func blind(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "the watchtower is not watching: its store fails or stalls, and its log says why", http.StatusServiceUnavailable)
}

func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "+
			"form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		if rebound(r) {
			http.Error(w, "on loopback, the Host header must be localhost or an IP address; a proxy must send one of those", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// rebound reports whether a request came to loopback under a name that any web site could have pointed there.
func rebound(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := (&url.URL{Host: r.Host}).Hostname()
	return ok && local.IP.IsLoopback() && !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil
}

func (s *server) rows(w http.ResponseWriter, r *http.Request) {
	retired := false
	if query := r.URL.Query(); query.Has("retired") {
		var err error
		if retired, err = strconv.ParseBool(query.Get("retired")); err != nil {
			http.Error(w, "retired must be 1 or 0", http.StatusBadRequest)
			return
		}
	}
	bodies, err := s.Store.Bodies(r.Context())
	if err != nil {
		unavailable(w, err)
		return
	}
	writeJSON(w, slices.DeleteFunc(Rows(bodies), func(row Row) bool { return row.State == fleet.Retired && !retired }))
}

// A Detail is all that is shown of one body. Its troubles have their evidence.
type Detail struct {
	Row
	Key          checkpoint.VerifierKey `json:"key"`
	Heartbeat    *checkpoint.Heartbeat  `json:"heartbeat,omitzero"`
	Checkpoint   string                 `json:"checkpoint,omitempty"`
	Acknowledged []fleet.Trouble        `json:"acknowledged,omitempty"`
	// Timeline is oldest first.
	Timeline []fleet.Event `json:"timeline"`
}

func newDetail(body *fleet.Body) Detail {
	row := newRow(body)
	row.Troubles = body.Troubles
	return Detail{row, body.Key, body.Pulse.Last, body.Checkpoint, body.Acknowledged, body.Timeline}
}

func detail(w http.ResponseWriter, _ *http.Request, body *fleet.Body) { writeJSON(w, newDetail(body)) }

func (s *server) report(w http.ResponseWriter, _ *http.Request, body *fleet.Body) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(report.Sign(s.Key, s.Name, body, nil, time.Now()))
}

// withBody takes the origin from the query, since a path could not hold every one unchanged.
func (s *server) withBody(serve func(http.ResponseWriter, *http.Request, *fleet.Body)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin := r.URL.Query().Get("origin")
		if origin == "" {
			http.Error(w, "name a body with ?origin=", http.StatusBadRequest)
			return
		}
		switch body, err := s.Store.Body(r.Context(), origin); {
		case err != nil:
			unavailable(w, err)
		case body == nil:
			http.Error(w, "no body is enrolled with that origin", http.StatusNotFound)
		default:
			serve(w, r, body)
		}
	}
}

func (s *server) health(w http.ResponseWriter, r *http.Request) {
	if _, err := s.Store.Clock(r.Context()); err != nil {
		unavailable(w, err)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.MarshalWrite(w, value, json.Deterministic(true)); err != nil {
		panic(http.ErrAbortHandler) // Half an answer must not pass for a whole one.
	}
}

func unavailable(w http.ResponseWriter, err error) {
	http.Error(w, logged(err).Error(), http.StatusServiceUnavailable)
}

// logged keeps the cause to the log, since it can name the database.
func logged(err error) error {
	slog.Error("the status listener cannot answer", "error", err)
	return errors.New("the watchtower cannot answer; its log says why")
}
