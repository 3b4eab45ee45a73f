package gate

import (
	"context"
	"fmt"
	"strings"
	"time"
	"uuid"

	"verax/ledger"
	"verax/ledger/record"
)

// A _ref has three keys: its memo, the tool's answer, and its place in the order of expiry.
const (
	memoPrefix   = "ref/"
	answerPrefix = "ref-answer/"
	duePrefix    = "ref-due/"
)

// A memo is what a _ref remembers of the call that was allowed under it.
type memo struct {
	Tool  string      `json:"tool"`
	Exact record.Hash `json:"argumentsHash"`
	Allow uuid.UUID   `json:"allow"`
	DueMs int64       `json:"dueMs"`
	// Outcome is empty until the row is written, and stays so after a crash.
	Outcome record.Outcome `json:"outcome,omitempty"`
	IsError bool           `json:"isError,omitzero"` // the answer is an Effect.Error
	Problem string         `json:"problem,omitempty"`
}

func (r *request) refID() string { return r.Caller.Tenant + "/" + r.ref }

func dueKey(ms int64, id string) string { return fmt.Sprintf("%s%016x/%s", duePrefix, max(ms, 0), id) }

// checkRef reports whether the call repeats one that was allowed under its _ref.
func (g *Gate) checkRef(tx *ledger.Tx, r *request) (a admission, repeated bool, err error) {
	if r.ref == "" {
		return a, false, nil
	}
	id := r.refID()
	m, err := ledger.Load[memo](tx, memoPrefix+id)
	running := g.running[id]
	switch {
	case m == nil, running == nil && tx.Now().UnixMilli() >= m.DueMs:
		return a, false, err
	case m.Tool != r.Name || m.Exact != r.hashes.Exact:
		return a, true, refuse(ReasonRefReuse, "This _ref was used for another call. Give each distinct call a _ref of its own.")
	case running != nil:
		return admission{changed: running}, true, nil
	case m.Outcome == "" || m.Outcome == record.Unknown:
		return a, true, refuse(ReasonOutcomeUnknown, fmt.Sprintf("The call under this _ref was sent as %s and no answer came, so it may have run. Check that before you send it under a new _ref.", m.Allow))
	}
	a.Answer = Answer{Ref: m.Allow, Verdict: record.Allow, Effect: Effect{Outcome: m.Outcome, Problem: m.Problem}}
	if m.IsError {
		a.Effect.Error, err = tx.Get(answerPrefix + id)
	} else {
		a.Effect.Result, err = tx.Get(answerPrefix + id)
	}
	return a, true, err
}

func (g *Gate) claimRef(tx *ledger.Tx, r *request, allow ledger.Receipt) {
	if r.ref == "" {
		return
	}
	id := r.refID()
	r.memo = &memo{Tool: r.Name, Exact: r.hashes.Exact, Allow: allow.Ref, DueMs: tx.Now().Add(refLifetime).UnixMilli()}
	store(tx, memoPrefix+id, r.memo)
	tx.Set(dueKey(r.memo.DueMs, id), []byte{1})
	g.running[id] = make(chan struct{})
}

// settleRef keeps a run's answer for its repeats, and wakes those that wait.
func (g *Gate) settleRef(tx *ledger.Tx, r *request, effect Effect) {
	m := r.memo
	if m == nil {
		return
	}
	id, answer := r.refID(), effect.Result
	if m.Outcome, m.Problem, m.IsError = effect.Outcome, effect.Problem, effect.Error != nil; m.IsError {
		answer = effect.Error
	}
	if effect.Outcome == record.NotRun {
		m.Problem = "The call under this _ref was allowed and did not run. To try it again, give it a new _ref."
	}
	// An answer often quotes its arguments.
	if len(answer) > maxReplayBytes || (answer != nil && r.verdict.KeepHash) {
		answer, m.Problem = nil, "The call under this _ref has already run, and is not run again. Its answer was too large or too secret to keep."
	}
	store(tx, memoPrefix+id, m)
	tx.Set(answerPrefix+id, answer)
	close(g.running[id])
	delete(g.running, id)
}

// sweepRefs frees the space of some of the refs that have expired. It reports whether there may be more.
func (g *Gate) sweepRefs(ctx context.Context, now time.Time) (more bool, err error) {
	const atOnce = 256
	var due []string
	last := dueKey(now.UnixMilli(), "")
	for state, err := range g.ledger.View().States(duePrefix) {
		if err != nil {
			return false, err
		}
		if state.Key >= last || len(due) == atOnce {
			break
		}
		due = append(due, state.Key)
	}
	if len(due) == 0 {
		return false, nil
	}
	return len(due) == atOnce, g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		for _, key := range due {
			id := strings.SplitN(key, "/", 3)[2]
			// The _ref may have been taken again since. One that cannot be read has had its time.
			if m, _ := ledger.Load[memo](tx, memoPrefix+id); m == nil || (dueKey(m.DueMs, id) == key && g.running[id] == nil) {
				tx.Set(memoPrefix+id, nil)
				tx.Set(answerPrefix+id, nil)
			}
			tx.Set(key, nil)
		}
		return nil
	})
}
