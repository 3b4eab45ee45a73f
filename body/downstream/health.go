package downstream

import (
	"sync/atomic"
)

// A State says whether a server takes calls.
type State string

// A server is Starting until its first attempt has ended.
const (
	Up       State = "up"
	Starting State = "starting"
	Down     State = "down"
)

// Health is how one server stands.
type Health struct {
	Prefix string
	State  State
	// Problem is why it last went down, even if it is up again.
	Problem string
	// Restarts counts the attempts to connect after the first.
	Restarts int64
	// Tools is its last list: nil before the first, and never after.
	Tools []*Tool
}

// A history is what has gone wrong with a server.
type history struct {
	attempts atomic.Int64
	problem  atomic.Pointer[string]
}

// noteProblem keeps err for Health, and returns it as it may be shown.
func (s *server) noteProblem(err error) string {
	problem := s.output.mask(err.Error())
	s.history.problem.Store(&problem)
	return problem
}

// Health describes every server, in the order of the specs.
func (p *Pool) Health() []Health {
	var all []Health
	for _, s := range p.roster.Load().servers {
		h := Health{Prefix: s.spec.Prefix, State: Starting}
		up := s.phase.Load().link != nil && !s.unlisted.Load() // first, since a server lists before it is up
		h.Tools, h.Restarts = *s.tools.Load(), max(s.history.attempts.Load()-1, 0)
		if problem := s.history.problem.Load(); problem != nil {
			h.State, h.Problem = Down, *problem
		}
		if up {
			h.State = Up
		}
		all = append(all, h)
	}
	return all
}
