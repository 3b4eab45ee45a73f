package downstream

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// A server is one entry of the list, across all its links.
type server struct {
	spec      Spec
	log       *slog.Logger
	pool      *Pool
	ctx       context.Context // ends when the server is to stop
	stop      context.CancelFunc
	transport *transport // nil for a child
	output    *outputLog

	// Only supervise uses these.
	listed    []jsontext.Value // the last list as sent
	expired   <-chan time.Time // when that is due to be read again; nil for never
	skipProbe bool             // begin with initialize

	listeners sync.Map // request id → Listener

	history history
	lastID  atomic.Uint64
	phase   atomic.Pointer[phase]
	tools   atomic.Pointer[[]*Tool]
	settled chan struct{}
	stale   chan struct{} // the tool list should be read again
	wanted  chan struct{} // a call is waiting for a link

	// unlisted is set from a failed reading of the list to the next good one.
	unlisted atomic.Bool

	calls   atomic.Int64
	retired atomic.Bool   // the list no longer has it
	idle    chan struct{} // it is retired, and a last call has ended
}

// A phase lasts as long as one link, or from a failure to the end of the next attempt.
type phase struct {
	link    link // nil while down
	retryAt time.Time
	over    chan struct{} // nil once the server has stopped
}

func newServer(pool *Pool, spec Spec) *server {
	s := &server{
		spec:    spec,
		log:     pool.log.With("downstream", spec.Prefix),
		pool:    pool,
		idle:    make(chan struct{}, 1),
		settled: make(chan struct{}),
		stale:   make(chan struct{}, 1),
		wanted:  make(chan struct{}, 1),
	}
	s.output = &outputLog{log: s.log}
	s.ctx, s.stop = context.WithCancel(pool.ctx)
	if spec.URL != "" {
		s.transport = &transport{life: s.ctx}
	}
	s.tools.Store(new([]*Tool))
	s.phase.Store(&phase{over: make(chan struct{})})
	return s
}

func (s *server) enter(next *phase) { close(s.phase.Swap(next).over) }

// supervise keeps one link open until ctx ends.
func (s *server) supervise(ctx context.Context) {
	settle := sync.OnceFunc(func() { close(s.settled) })
	defer settle()
	defer s.enter(&phase{})

	for delay := time.Duration(0); ctx.Err() == nil; {
		s.history.attempts.Add(1)
		l, err := s.connect(ctx)
		if errors.Is(err, errProbed) && ctx.Err() == nil {
			l.close()
			l, err = s.connect(ctx)
		}
		if err == nil {
			s.log.Info("downstream is up", "tools", len(*s.tools.Load()), "stateless", l.modern())
			s.unlisted.Store(false)
			s.enter(&phase{link: l, over: make(chan struct{})})
			settle()
			since := time.Now()
			err = s.follow(ctx, l)
			if time.Since(since) > stableAfter {
				delay = 0
			}
		}
		delay = longer(delay)
		if ctx.Err() == nil {
			s.log.Warn("downstream is down", "error", s.noteProblem(err), "retryIn", delay)
			s.enter(&phase{retryAt: time.Now().Add(delay), over: make(chan struct{})})
			settle()
		}
		if l != nil {
			l.close()
			s.output.reportWithheld(s.log)
		}
		// A waiting call shortens the back-off, but never below its first step.
		sleep(ctx, firstBackoff, nil)
		sleep(ctx, delay-firstBackoff, s.wanted)
	}
}

// connect opens a link and reads the tools. A link that comes with an error
// must still be closed.
func (s *server) connect(ctx context.Context) (l link, err error) {
	if s.transport != nil {
		l, err = newHTTPLink(ctx, s)
	} else {
		s.output.sawCall.Store(false) // the last child has been read to its end
		l, err = newStdioLink(s)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.spec.setupTimeout())
	defer cancel()
	if err := s.handshake(ctx, l); err != nil {
		return l, err
	}
	return l, s.refresh(ctx, l)
}

// follow keeps the tool list current for as long as the link lives.
func (s *server) follow(ctx context.Context, l link) error {
	for delay := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.life().Done():
			return context.Cause(l.life())
		case <-s.stale:
		case <-s.expired:
		}
		if err := s.refresh(ctx, l); err == nil {
			s.unlisted.Store(false)
			delay = 0
		} else if ctx.Err() == nil {
			s.log.Warn("downstream takes no calls", "error", s.noteProblem(fmt.Errorf("%w: %w", errUnlisted, err)))
			l.suspect(err) // first: if that ends the link, calls wait for the next one
			s.unlisted.Store(true)
			delay = longer(delay)
			signal(s.stale)
		}
		// Also after a success: a server may announce a change with each list.
		sleep(ctx, max(delay, firstBackoff), l.life().Done())
	}
}

// call sends a call, and once more on a new link if the first ended without running it.
func (s *server) call(ctx context.Context, t *Tool, arguments []byte) (message, error) {
	for resent := false; ; resent = true {
		l, err := s.acquire(ctx)
		if err != nil {
			return message{}, unsent(err)
		}
		if s.unlisted.Load() {
			return message{}, unsent(errUnlisted)
		}
		if !t.current() {
			return message{}, unsent(errRedefined)
		}
		if !s.spec.LogOutput && !s.output.sawCall.Load() {
			s.output.sawCall.Store(true)
		}
		answer, err := t.callOn(ctx, l, arguments)
		if resent || !errors.Is(err, errUnsent) || l.life().Err() == nil {
			return answer, err
		}
	}
}

// acquire returns a live link, waiting out at most one attempt to connect.
func (s *server) acquire(ctx context.Context) (link, error) {
	for waited := false; ctx.Err() == nil; {
		p := s.phase.Load()
		switch {
		case p.over == nil:
			return nil, errStopped
		case p.link != nil:
			if p.link.life().Err() == nil {
				return p.link, nil
			}
		case waited, s.transport == nil && time.Until(p.retryAt) > restartPatience:
			return nil, errDown
		default:
			waited = true
			if s.transport != nil {
				signal(s.wanted)
			}
		}
		select {
		case <-p.over:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func longer(delay time.Duration) time.Duration {
	return min(max(2*delay, firstBackoff), maxBackoff)
}

// sleep waits for d, unless ctx or wake cuts it short.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}

// signal raises a flag that is kept in a channel of one.
func signal(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}
