package pulse

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"verax/body/config"
	"verax/checkpoint"
	"verax/ledger/record"
	"verax/watcher"
)

const (
	maxProofs        = 3 // in one try, for a watcher that keeps naming another size
	lastBeatPatience = 800 * time.Millisecond
)

var (
	errAhead        = errors.New("it holds a longer history than this ledger: an older copy was put back, or the watcher is wrong")
	errOtherHistory = errors.New("it holds a history that this ledger does not continue: the ledger was replaced, or the watcher is wrong")
	errNotEnrolled  = errors.New("it does not know this body: check the URL, and enroll public/body.vkey")
	errNotNew       = errors.New("it does not count this beat as a new one: check both clocks, and whether an older copy was put back")
	errCosignature  = errors.New(`its cosignature was not kept: check "key" in the list of watchers`)
)

// Push sends each beat, and a proof of its head, to the watchers. stop gives them
// under a second to take the newest one.
func (p *Pulse) Push(watchers []config.Watcher) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var pushing sync.WaitGroup
	for _, w := range watchers {
		pushing.Go(func() { newPusher(p, w).run(ctx) })
	}
	return func() {
		cancel()
		pushing.Wait()
	}
}

// A pusher serves one watcher. It has no queue: a newer beat says all that an older one did.
type pusher struct {
	remote
	pulse      *Pulse
	head, beat step
	// claimed is the size that the watcher last named, until it cosigns.
	claimed *int64
}

// A step is one of the two calls that a beat takes.
type step struct {
	name    string
	send    func(context.Context, *beat) error
	settled *beat  // needs no other try
	trouble string // the kind that was last logged; empty for none
}

func newPusher(pulse *Pulse, w config.Watcher) *pusher {
	p := &pusher{remote: newRemote(w), pulse: pulse}
	p.head, p.beat = step{name: "checkpoint", send: p.sendHead}, step{name: "heartbeat", send: p.sendBeat}
	return p
}

func (p *pusher) run(ctx context.Context) {
	defer p.client.CloseIdleConnections()
	for ctx.Err() == nil {
		p.deliver(ctx, p.pulse.newest.Load())
	}
	p.try(context.WithoutCancel(ctx), p.pulse.newest.Load(), lastBeatPatience)
}

// deliver returns when there is a newer beat.
func (p *pusher) deliver(ctx context.Context, b *beat) {
	patience := min(p.pulse.Every, maxPatience)
	for pause := patience / 8; ; pause = min(2*pause, time.Minute) {
		var again <-chan time.Time
		if !p.try(ctx, b, patience) {
			again = time.After(pause + rand.N(pause)) // so that a fleet does not come back all at once
		}
		select {
		case <-again:
			if p.pulse.newest.Load() == b {
				continue
			}
		case <-b.superseded:
		case <-ctx.Done():
		}
		return
	}
}

// try sends the head first, so that the beat claims nothing unproved. The beat
// goes in any case: a body that cannot prove its head is not a silent one.
func (p *pusher) try(ctx context.Context, b *beat, patience time.Duration) (settled bool) {
	start := time.Now()
	p.take(ctx, &p.head, b, start.Add(patience/2))
	p.take(ctx, &p.beat, b, start.Add(patience))
	return p.head.settled == b && p.beat.settled == b
}

func (p *pusher) take(ctx context.Context, s *step, b *beat, deadline time.Time) {
	if s.settled == b {
		return
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := s.send(limited, b)
	if ctx.Err() != nil {
		return
	}
	trouble, passing := classify(err)
	if !passing {
		s.settled = b
	}
	switch {
	case trouble == s.trouble:
	case err == nil:
		p.pulse.Log.Info("a watcher takes the "+s.name+" again", "watcher", p.URL.Host)
	default:
		p.pulse.Log.Warn("a watcher did not take the "+s.name, "watcher", p.URL.Host, "err", p.loggable(err))
	}
	s.trouble = trouble
}

// classify names a kind of trouble in words that are not the watcher's, and says whether another try may help.
func classify(err error) (trouble string, passing bool) {
	if err == nil {
		return "", false
	}
	for _, lasting := range []error{errAhead, errOtherHistory, errNotEnrolled, errNotNew, errCosignature} {
		if errors.Is(err, lasting) {
			return lasting.Error(), false
		}
	}
	if a, ok := errors.AsType[*answer](err); ok && a.status < 500 && a.status != http.StatusRequestTimeout && a.status != http.StatusTooManyRequests {
		return "refused", a.status == http.StatusConflict
	}
	return "unavailable", true
}

func (p *pusher) sendBeat(ctx context.Context, b *beat) error {
	a, err := p.post(ctx, "heartbeat", "application/json", b.file)
	if err != nil {
		return err
	}
	switch a.status {
	case http.StatusOK:
		return nil
	case http.StatusNotFound, http.StatusMethodNotAllowed: // a plain witness; an unknown body shows in the other step
		return nil
	case http.StatusConflict:
		// An earlier try, or a replica, may have given it this beat or a newer one.
		cause := string(bytes.TrimSpace(a.text))
		if cause == watcher.ErrSame.Error() || (cause == watcher.ErrReplayed.Error() && p.pulse.newest.Load() != b) {
			return nil
		}
		return fmt.Errorf("%w (%w)", errNotNew, a)
	}
	return a
}

// sendHead is the C2SP add-checkpoint call.
func (p *pusher) sendHead(ctx context.Context, b *beat) error {
	for proofs := 1; ; proofs++ {
		request, err := p.prove(b)
		if err != nil {
			return err
		}
		a, err := p.post(ctx, "add-checkpoint", "text/plain; charset=utf-8", request)
		if err != nil {
			return err
		}
		switch a.status {
		case http.StatusOK:
			return p.keep(ctx, b, a.text)
		case http.StatusNotFound, http.StatusForbidden:
			return fmt.Errorf("%w (%w)", errNotEnrolled, a)
		case http.StatusUnprocessableEntity:
			return fmt.Errorf("%w (%w)", errOtherHistory, a)
		case http.StatusConflict:
		default:
			return a
		}
		size, err := strconv.ParseInt(string(bytes.TrimSpace(a.text)), 10, 64)
		switch {
		case err != nil || size < 0:
			return a
		case size > p.pulse.newest.Load().Size:
			return fmt.Errorf("%w (%d entries there, %d here)", errAhead, size, b.Size)
		case size > b.Size: // a replica has had a newer beat, which is our next
			return nil
		}
		if p.claimed = &size; proofs == maxProofs {
			return a
		}
	}
}

func (p *pusher) keep(ctx context.Context, b *beat, lines []byte) error {
	p.claimed = nil
	err := p.pulse.Ledger.KeepCosignature(ctx, record.Watchtower, p.Key.Key, b.head, lines)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w (%w)", errCosignature, err)
	}
	return err
}

// prove gives the request that leads from the watcher's head to the beat's.
func (p *pusher) prove(b *beat) ([]byte, error) {
	old, err := p.oldSize()
	old = min(old, b.Size)
	var proof tlog.TreeProof
	if err == nil && 0 < old && old < b.Size {
		proof, err = tlog.ProveTree(b.Size, old, p.pulse.Ledger.View())
	}
	request := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range proof {
		request = fmt.Appendf(request, "%s\n", hash)
	}
	return fmt.Appendf(request, "\n%s", b.head.Signed), err
}

func (p *pusher) oldSize() (int64, error) {
	if p.claimed != nil {
		return *p.claimed, nil
	}
	all, err := p.pulse.Ledger.View().Cosigned()
	for _, cosigned := range all {
		if cosigned.Role == record.Watchtower && cosigned.Key.Key == p.Key.Key {
			head, err := checkpoint.ParseHead([]byte(cosigned.Checkpoint))
			return head.Size, err
		}
	}
	return 0, err
}
