package pulse_test

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/gate"
	"verax/body/pulse"
	"verax/checkpoint"
	"verax/ledger/record"
	"verax/policy"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

// A pushed body beats only when its test says so. Its watchers follow the
// watchtower's rules, except where a test has one misbehave.
type pushed struct {
	*witnessed
	gate     *gate.Gate
	pulse    *pulse.Pulse
	cosigner *checkpoint.Cosigner

	mu     sync.Mutex
	log    bytes.Buffer
	held   fleet.Body
	heard  *checkpoint.Heartbeat
	proofs atomic.Int64
}

func newPushed(t *testing.T, period time.Duration) *pushed {
	p := &pushed{witnessed: newWitnessed(t)}
	p.held.Head = new(checkpoint.Tree).Head(p.ledger.Origin())
	log := slog.New(slog.NewTextHandler(p, nil))
	rules, err := policy.Parse([]byte(`{"version":1,"default":"deny","rules":[{"id":"all","tool":"*"}]}`))
	p.check(errors.Join(err, os.Mkdir(p.dir.Pause(), 0o700)))
	p.gate, err = gate.Open(gate.Options{Ledger: p.ledger, Policy: rules, PauseDir: p.dir.Pause(), Log: log})
	p.check(err)
	p.pulse, err = pulse.Start(pulse.Options{Dir: p.dir, Ledger: p.ledger, Gate: p.gate, Key: p.keys.Checkpoint, Every: period, Log: log})
	p.check(err)
	p.check(p.pulse.Stop()) // its ticker; Beat still works
	t.Cleanup(func() { p.check(p.gate.Close()) })
	p.cosigner, err = checkpoint.NewCosigner("tower", checkpoint.GenerateKey())
	p.check(err)
	return p
}

func (p *pushed) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *pushed) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *pushed) cosign(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	proof, signed, _ := strings.Cut(string(request), "\n\n")
	offer, lines := fleet.Offer{Signed: []byte(signed)}, strings.Split(proof, "\n")
	_, _ = fmt.Sscanf(lines[0], "old %d", &offer.Old)
	for _, line := range lines[1:] {
		hash, _ := tlog.ParseHash(line)
		offer.Proof = append(offer.Proof, hash)
	}
	offer.Head, _ = checkpoint.OpenHead(offer.Signed, p.keys.Checkpoint.Public())
	p.mu.Lock()
	defer p.mu.Unlock()
	switch line, _, err := p.held.Cosign(offer, p.cosigner, watcher.Instant{}); {
	case errors.Is(err, fleet.ErrOldSize):
		http.Error(w, fmt.Sprint(p.held.Head.Size), http.StatusConflict)
	case err != nil:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	default:
		_, _ = w.Write(line)
	}
}

func (p *pushed) hear(_ http.ResponseWriter, r *http.Request) {
	file, _ := io.ReadAll(r.Body)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard, _ = checkpoint.OpenHeartbeat(file, p.keys.Checkpoint.Public())
}

func (p *pushed) serve(head, beat http.HandlerFunc) config.Watcher {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /add-checkpoint", func(w http.ResponseWriter, r *http.Request) { p.proofs.Add(1); head(w, r) })
	mux.HandleFunc("POST /heartbeat", beat)
	mux.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { p.Error("a redirect was followed") })
	server := httptest.NewTLSServer(mux)
	p.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	p.check(err)
	address.User = url.UserPassword("body-7", "hunter2")
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return config.Watcher{URL: address, Key: p.cosigner.Key(), Roots: roots}
}

func (p *pushed) push(watchers ...config.Watcher) (stop func()) {
	stop = p.pulse.Push(watchers)
	p.Cleanup(stop)
	return stop
}

func (p *pushed) await(what string, holds func() bool) {
	p.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			p.Fatalf("waited in vain for %s; the log:\n%s", what, p.logged())
		}
	}
}

func (p *pushed) callAndBeat() {
	p.Helper()
	caller := &auth.Caller{Subject: "agent", Tenant: "agent", TokenID: "token", Expires: time.Now().Add(time.Hour)}
	answer, err := p.gate.Call(p.Context(), gate.Call{Caller: caller, Name: "t", Tool: idleTool{}, Arguments: []byte(`{}`)})
	if p.check(errors.Join(err, p.pulse.Beat(p.Context()))); answer.Verdict != record.Allow {
		p.Fatalf("the call got %+v", answer)
	}
}

func (p *pushed) hasHeardTheNewest() bool {
	file, err := os.ReadFile(p.dir.Heartbeat())
	p.check(err)
	newest, err := checkpoint.OpenHeartbeat(file, p.keys.Checkpoint.Public())
	p.check(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard != nil && p.heard.Sequence == newest.Sequence
}

func (p *pushed) awaitFirstCosignature() {
	p.await("a cosignature", func() bool { all, _ := p.ledger.View().Cosigned(); return len(all) > 0 })
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestReplicasAndPlainWitnessesCosignQuietly(t *testing.T) {
	p := newPushed(t, time.Hour)
	before := p.ledger.View().Size()
	p.push(p.serve(p.cosign, p.hear), p.serve(p.cosign, http.NotFound))
	p.awaitFirstCosignature()
	for range 3 {
		p.callAndBeat()
		p.awaitCosigned()
		p.await("the beat", p.hasHeardTheNewest)
	}
	if grown := p.ledger.View().Size() - before; grown != 1+3*2 || p.logged() != "" {
		t.Errorf("one watcher and three calls made %d entries; the log:\n%s", grown, p.logged())
	}
}

func TestAWatcherThatForgotIsGivenAnotherProof(t *testing.T) {
	p := newPushed(t, time.Hour)
	p.push(p.serve(p.cosign, p.hear))
	p.await("the beat", p.hasHeardTheNewest)
	p.mu.Lock()
	p.held.Head = new(checkpoint.Tree).Head(p.ledger.Origin())
	p.mu.Unlock()
	p.callAndBeat()
	if p.awaitCosigned(); p.proofs.Load() != 3 {
		t.Errorf("%d proofs, want the first, a refused one and one from zero", p.proofs.Load())
	}
}

func TestAFailedPushIsRetriedWithoutANewBeat(t *testing.T) {
	p := newPushed(t, time.Second)
	var tries atomic.Int64
	p.push(p.serve(p.cosign, func(w http.ResponseWriter, r *http.Request) {
		if n := tries.Add(1); n > 2 {
			p.hear(w, r)
		} else {
			http.Error(w, fmt.Sprint("excuse ", n), http.StatusServiceUnavailable)
		}
	}))
	p.await("the recovery", func() bool { return strings.Contains(p.logged(), "takes the heartbeat again") })
	if !p.hasHeardTheNewest() || strings.Count(p.logged(), "did not take the heartbeat") != 1 {
		t.Errorf("the log:\n%s", p.logged())
	}
}

func TestAWatcherThatLiesOrFloodsChangesNothing(t *testing.T) {
	says := func(status int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, status) }
	}
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		logs   string
	}{
		"a longer history": {says(409, "999999"), "a longer history"},
		"another history":  {says(422, "no"), "does not continue"},
		"never our size":   {says(409, "1"), "409 Conflict"},
		"a negative size":  {says(409, "-1"), "409 Conflict"},
		"a stranger":       {says(404, ""), "enroll"},
		"a forgery":        {says(200, "— tower AAAAAAAAAAAA"), "not kept"},
		"an echo":          {says(401, "body-7:hunter2\n\x1b[2J"), "401 Unauthorized"},
		"a redirect":       {http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP, "307"},
		"endless content": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			for err := error(nil); err == nil; {
				_, err = w.Write(bytes.Repeat([]byte("x"), 4096))
			}
		}, "400 Bad Request"},
		"huge headers": {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X", strings.Repeat("x", 1<<17)) }, "headers exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPushed(t, time.Hour)
			before := p.ledger.View().Size()
			p.push(p.serve(test.answer, p.hear))
			for range 3 {
				p.callAndBeat()
				p.await("the beat", p.hasHeardTheNewest)
			}
			if log := p.logged(); strings.Count(log, "\n") != 1 || !strings.Contains(log, test.logs) || len(log) > 600 ||
				strings.Contains(log, "hunter2") || strings.Contains(log, "\x1b") {
				t.Errorf("the log:\n%s", log)
			}
			kept, err := p.ledger.View().Cosigned()
			if grown := p.ledger.View().Size() - before; grown != 3*2 || len(kept) > 0 || err != nil {
				t.Errorf("three calls made %d entries; kept: %v, %v", grown, kept, err)
			}
		})
	}
}

func TestAHungWatcherHoldsUpNoCallNoBeatAndNoStop(t *testing.T) {
	p := newPushed(t, time.Second)
	stop := p.push(p.serve(hang, hang), p.serve(hang, p.hear))
	p.callAndBeat()
	p.await("the beat that follows a hung checkpoint", p.hasHeardTheNewest)
	stop()
}

func TestTheLastBeatIsDelivered(t *testing.T) {
	p := newPushed(t, time.Hour)
	stop := p.push(p.serve(hang, p.hear))
	p.await("a hung call", func() bool { return p.proofs.Load() > 0 })
	p.callAndBeat()
	if stop(); !p.hasHeardTheNewest() {
		t.Errorf("the log:\n%s", p.logged())
	}
}

func TestAnUntrustedCertificateIsSentNothing(t *testing.T) {
	p := newPushed(t, time.Hour)
	w := p.serve(p.cosign, p.hear)
	w.Roots = x509.NewCertPool()
	p.push(w)
	p.await("both failures", func() bool { return strings.Count(p.logged(), "unknown authority") == 2 })
	if p.proofs.Load() > 0 || p.hasHeardTheNewest() || strings.Contains(p.logged(), "body-7") {
		t.Errorf("the log:\n%s", p.logged())
	}
}

// judge hears beats as a watchtower does whose clock is ahead by so much.
func (p *pushed) judge(ahead time.Duration, answered *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer answered.Add(1)
		file, _ := io.ReadAll(r.Body)
		beat, _ := checkpoint.OpenHeartbeat(file, p.keys.Checkpoint.Public())
		p.mu.Lock()
		defer p.mu.Unlock()
		if _, err := p.held.Hear(beat, file, watcher.Instant{Wall: time.Now().Add(ahead)}, fleet.NewRules(time.Minute, 0)); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	}
}

func TestABeatThatAReplicaHasHeardIsNoTrouble(t *testing.T) {
	p := newPushed(t, time.Hour)
	var answered atomic.Int64
	stop := p.push(p.serve(p.cosign, p.judge(0, &answered)), p.serve(p.cosign, p.judge(0, &answered)))
	p.await("both answers", func() bool { return answered.Load() >= 2 })
	p.callAndBeat()
	p.await("two more", func() bool { return answered.Load() >= 4 })
	if stop(); p.logged() != "" {
		t.Errorf("the log:\n%s", p.logged())
	}
}

func TestAWrongClockIsLoggedForEachReplica(t *testing.T) {
	for ahead, want := range map[time.Duration]string{time.Hour: "behind the watchtower's", -time.Hour: "ahead of the watchtower's"} {
		t.Run(want, func(t *testing.T) {
			p := newPushed(t, time.Hour)
			judge := p.judge(ahead, new(atomic.Int64))
			p.push(p.serve(p.cosign, judge), p.serve(p.cosign, judge))
			p.await("both warnings", func() bool { return strings.Count(p.logged(), want) == 2 })
		})
	}
}

func TestTheNewestBeatIsLoggedIfTheWatcherHasALaterOne(t *testing.T) {
	p := newPushed(t, time.Hour)
	p.held.Pulse.Last = &checkpoint.Heartbeat{Sequence: 100, AtMs: time.Now().Add(time.Hour).UnixMilli()}
	judge := p.judge(0, new(atomic.Int64))
	p.push(p.serve(p.cosign, judge), p.serve(p.cosign, judge))
	p.await("both warnings", func() bool { return strings.Count(p.logged(), "as a new one") == 2 })
}
