package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"verax/body/gate"
	"verax/body/operator"
	"verax/ledger/passkey"
	"verax/ledger/record"
	"verax/policy/visible"
	"verax/watcher/pause"
)

const (
	// statusPatience bounds the wait for a sequencer that is stuck.
	statusPatience = 5 * time.Second
	maxReasonBytes = 900
)

var healthPage = parsePage("health.html")

type health struct {
	operator.Status
	AllServers []operator.Server
	FreeBytes  int64
	NowMs      int64
}

// Since is how long ago atMs was.
func (h health) Since(atMs int64) int64 { return max(h.NowMs-atMs, 0) }

// Free is the room on the disk, in a unit that suits it.
func (h health) Free() string {
	if h.FreeBytes < 1<<30 {
		return fmt.Sprintf("%d MiB", h.FreeBytes>>20)
	}
	return fmt.Sprintf("%.1f GiB", float64(h.FreeBytes)/(1<<30))
}

type cause struct {
	gate.Cause
	Gap operator.Gap
}

// Causes tells each gap once, so a watchdog's reason loses the length that it had seen by then.
func (h health) Causes() (causes []cause) {
	told := map[operator.Gap]bool{}
	for _, c := range h.Halt.Causes {
		shown := cause{Cause: c}
		if gap := h.Gaps[c.Order]; gap.LengthMs > 0 && !told[gap] {
			told[gap], shown.Gap = true, gap
			shown.Reason = silenceSoFar.ReplaceAllString(c.Reason, "silent past the limit of $1")
		}
		causes = append(causes, shown)
	}
	return causes
}

var silenceSoFar = regexp.MustCompile(`^no heartbeat for \S+ \(limit (\S+)\)`)

func (p *pages) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), statusPatience)
	defer cancel()
	status, err := p.service.Status(ctx, record.Actor{}, operator.None{})
	if err != nil {
		p.fail(w, r, http.StatusServiceUnavailable, err)
		return
	}
	ledger, servers := p.service.Ledger, p.service.Catalog.Servers()
	p.render(w, r, healthPage, view{Title: "Health", Nav: "Health", Data: health{status, servers, max(ledger.Room(), 0), ledger.Now().UnixMilli()}})
}

func (p *pages) halt(_ http.ResponseWriter, r *http.Request) (reply, error) {
	// Nothing about a reason may stand in the way of a halt.
	reason := visible.Text(cmp.Or(strings.TrimSpace(r.PostFormValue("reason")), "no reason given"))
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
	_, err := p.service.Halt(r.Context(), sessionOf(r).actor(), pause.NewOrder(time.Now(), reason))
	return reply{Go: "health"}, err
}

// beginResume lifts the causes that the page showed, and none that came since.
func (s *site) beginResume(_ http.ResponseWriter, r *http.Request) (reply, error) {
	var shown []int64
	for _, text := range r.PostForm["cause"] {
		index, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return reply{}, errors.New("that is not a cause of the halt; reload the page")
		}
		shown = append(shown, index)
	}
	nonce := newNonce()
	challenge, err := s.service.ResumeChallenge(shown, nonce)
	if err != nil {
		return reply{}, err
	}
	return s.askPasskey(r, challenge, func(ctx context.Context, _ http.ResponseWriter, a passkey.Assertion) (reply, error) {
		return reply{Go: "health"}, s.service.ResumeWithPasskey(ctx, shown, nonce, a)
	})
}
