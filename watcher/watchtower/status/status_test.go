package status_test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/report"
	"verax/watcher/watchtower/status"
	"verax/watcher/watchtower/store"
)

const markup = `<script>alert("x")</script>`

// A tower serves a real store.
type tower struct {
	t *testing.T
	status.Options
	url   string
	blind *atomic.Bool
}

func newTower(t *testing.T) *tower {
	bodies, err := store.OpenPebble(filepath.Join(t.TempDir(), "store"), true)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, bodies.Close()) })
	options := status.Options{Store: bodies, Name: "tower", Key: checkpoint.GenerateKey(), Rules: fleet.NewRules(30*time.Second, time.Hour)}
	blind := new(atomic.Bool)
	options.Watching = func() bool { return !blind.Load() }
	server := httptest.NewServer(status.Handler(options))
	t.Cleanup(server.Close)
	return &tower{t, options, server.URL, blind}
}

// add enrols a body, and brings it into a condition by the fleet's own rules.
func (w *tower) add(origin, condition, policy string) {
	now := watcher.Instant{Wall: time.Now()}
	beat := func(body *fleet.Body, sequence int64, halt *checkpoint.Halt) {
		now.Wall = now.Wall.Add(time.Millisecond)
		heartbeat := checkpoint.Heartbeat{Origin: origin, Size: 1, Sequence: sequence, AtMs: now.Wall.UnixMilli(), Policy: policy, Halt: halt}
		_, err := body.Hear(&heartbeat, fmt.Appendf(nil, "beat-%d", sequence), now, w.Rules)
		must.Succeed(w.t, err)
	}
	must.Succeed(w.t, w.Store.Update(w.t.Context(), origin, func(body *fleet.Body) bool {
		must.Succeed(w.t, body.Enroll(checkpoint.VerifierKey{Name: origin, Key: checkpoint.GenerateKey().Public()}, map[string]string{"team": "Team-" + condition}, now))
		if condition != "new" {
			beat(body, 5, nil)
		}
		switch condition {
		case "rollback":
			beat(body, 2, nil)
		case "halted":
			beat(body, 6, &checkpoint.Halt{By: "watchdog", Reason: markup})
		case "silent":
			now.Steady += watcher.Steady(time.Minute)
			body.NoteSilence(now, w.Rules)
		case "retired":
			must.Succeed(w.t, body.Retire("operator", now))
		}
		return true
	}))
}

func mixedTower(t *testing.T) *tower {
	w := newTower(t)
	for _, condition := range []string{"live", "new", "retired", "halted", "silent"} {
		w.add(condition, condition, "usual")
	}
	w.add("rollback", "rollback", "odd")
	return w
}

func (w *tower) ask(method, host, path string, code int) string {
	w.t.Helper()
	request, err := http.NewRequest(method, w.url+path, nil)
	must.Succeed(w.t, err)
	request.Host = host
	answer, err := http.DefaultClient.Do(request)
	must.Succeed(w.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must.Succeed(w.t, err)
	if answer.StatusCode != code {
		w.t.Fatalf("%s %s%s gave %d, want %d: %s", method, host, path, answer.StatusCode, code, text)
	}
	if !strings.Contains(answer.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		w.t.Errorf("%s can be framed", path)
	}
	return string(text)
}

func (w *tower) get(path string, words ...string) string {
	w.t.Helper()
	text := w.ask("GET", "", path, http.StatusOK)
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.t.Errorf("%s lacks %q:\n%s", path, word, text)
		}
	}
	return text
}

func (w *tower) listed(path string) (origins []string) {
	for _, match := range regexp.MustCompile(`"body\?origin=([^"]+)"`).FindAllStringSubmatch(w.get(path), -1) {
		origins = append(origins, match[1])
	}
	return origins
}

func TestRowsAreWorstFirst(t *testing.T) {
	w := mixedTower(t)
	const watched = "rollback:rollback:false silent:silent:false halted:live:true new:new:false live:live:false "
	for path, want := range map[string]string{"/api/bodies": watched, "/api/bodies?retired=1": watched + "retired:retired:false "} {
		var rows []status.Row
		must.Succeed(t, json.Unmarshal([]byte(w.get(path, `"size":0`, `"halted":false`, `"lastBeatAtMs":0`)), &rows))
		got := ""
		for _, row := range rows {
			got += fmt.Sprintf("%s:%s:%t ", row.Origin, row.State, row.Halted)
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", path, got, want)
		}
	}
}

func TestEmptyFleet(t *testing.T) {
	w := newTower(t)
	if got := w.get("/api/bodies"); got != "[]" {
		t.Errorf("got %s, want an empty array", got)
	}
	w.get("/", "verax-watchtower enroll")
	w.get("/healthz", "ok")
	w.get("/style.css", ".badge")
	w.get("/refresh.js", "data-live")
}

func TestFilters(t *testing.T) {
	w := mixedTower(t)
	for query, want := range map[string]string{
		"": "rollback silent halted new live", "state=halted": "halted", "state=live": "halted live", "state=retired": "retired",
		"policy=odd": "rollback", "q=+TEAM%3Dteam-s++usual": "silent", "q=live&policy=odd": "",
	} {
		if got := strings.Join(w.listed("/?"+query), " "); got != want {
			t.Errorf("?%s lists %q, want %q", query, got, want)
		}
	}
	if page := w.get("/", "3 of 5 bodies need attention", "≠ <code>odd"); strings.Count(page, "≠") != 1 {
		t.Error("a usual policy is marked as odd")
	}
}

func TestPagesListEachBodyOnce(t *testing.T) {
	w := newTower(t)
	var want []string
	for i := range 60 {
		want = append(want, fmt.Sprintf("body-%02d", i))
		w.add(want[i], "live", want[i])
	}
	w.get("/?state=live", `href="?page=2&amp;state=live"`, "and 50 more")
	if got := slices.Concat(w.listed("/"), w.listed("/?page=2")); !slices.Equal(got, want) {
		t.Errorf("the pages list %v", got)
	}
	if got := w.listed("/?page=2000000000"); !slices.Equal(got, want[50:]) {
		t.Errorf("a page past the end lists %v", got)
	}
}

func TestOneBody(t *testing.T) {
	w := mixedTower(t)
	w.get("/body?origin=rollback", "older copy", "<pre>beat-5</pre><pre>beat-2</pre>", "first heartbeat")
	w.get("/body?origin=halted", "<kbd>verax resume</kbd>")
	w.get("/body?origin=new", "never")
	w.get("/api/body?origin=rollback", `"evidence":["beat-5","beat-2"]`, `"summary":"enrolled"`)
	signed, err := report.Open([]byte(w.get("/api/report?origin=silent")), w.Key.Public())
	must.Succeed(t, err)
	if signed.Origin != "silent" || signed.State != "silent" || signed.Watchtower != w.Name {
		t.Errorf("the report is %+v", signed)
	}
}

func TestTextStaysText(t *testing.T) {
	w := newTower(t)
	const origin = `a//../<b>&"#?`
	w.add(origin, "halted", markup)
	for _, path := range []string{"/", "/?q=" + url.QueryEscape(markup), "/body?origin=" + w.listed("/")[0]} {
		if page := w.get(path, "&lt;script&gt;"); strings.Contains(page, "<script>") || strings.Contains(page, "/<b>&") {
			t.Errorf("%s shows a body's text as markup", path)
		}
	}
}

func TestMetrics(t *testing.T) {
	text := mixedTower(t).get("/metrics", `verax_watchtower_bodies{state="live"} 2`, `verax_watchtower_bodies{state="unproven"} 0`,
		`verax_watchtower_troubles{kind="halted"} 1`, `verax_watchtower_body_trouble{kind="silent",origin="silent"} 1`)
	if strings.Contains(text, `origin="retired"`) || strings.Contains(text, `seconds{origin="new"}`) {
		t.Error("a retired body, or a beat that never came, has a gauge")
	}
}

func TestRefusals(t *testing.T) {
	w := mixedTower(t)
	w.ask("GET", "rebound.example:80", "/api/bodies", http.StatusForbidden)
	w.ask("GET", "localhost.example", "/", http.StatusForbidden)
	w.ask("GET", "localhost:9", "/", http.StatusOK)
	w.ask("GET", "[::1]:9", "/", http.StatusOK)
	w.ask("POST", "", "/api/bodies", http.StatusMethodNotAllowed)
	w.ask("GET", "", "/api/body?origin=nobody", http.StatusNotFound)
	for _, path := range []string{"/?state=fine", "/?page=0", "/?page=x", "/api/bodies?retired=maybe", "/body"} {
		w.ask("GET", "", path, http.StatusBadRequest)
	}
}

func TestATowerThatIsNotWatchingCallsNothingLive(t *testing.T) {
	w := mixedTower(t)
	w.get("/metrics", "verax_watchtower_watching 1")
	w.blind.Store(true)
	for _, path := range []string{"/", "/body", "/api/bodies", "/api/body", "/api/report", "/healthz"} {
		if text := w.ask("GET", "", path+"?origin=live", http.StatusServiceUnavailable); !strings.Contains(text, "watchtower is not watching") {
			t.Errorf("%s: %s", path, text)
		}
	}
	if text := w.get("/metrics", "verax_watchtower_watching 0"); strings.Contains(text, `state="live"`) {
		t.Error(text)
	}
}
