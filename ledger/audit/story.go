package audit

import (
	"errors"
	"slices"
	"uuid"

	"verax/ledger/internal/spread"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// maxStoryRefusals bounds what is shown of a hold's story, to which a caller can add denials at will.
const maxStoryRefusals = 20

// A story is a Hold in the making.
type story struct {
	Hold
	deferHash record.Hash
	refusals  int
	approvals []record.Hash
}

func (x *explainer) readHold() error {
	var s story
	if x.decision.Verdict == record.Defer {
		s.Ref = x.Ref
	} else if x.Context != nil {
		s.Ref = x.Context.Hold
	}
	if s.Ref == uuid.Nil() {
		return nil
	}
	position, err := locate(x.view, s.Ref)
	if errors.Is(err, ErrNotFound) {
		x.find(verify.Index, x.Entry, "the hold that it names is not in the index")
		return nil
	} else if err != nil {
		return err
	}
	deferred, err := x.view.Stored(position.Decision)
	if err != nil {
		return err
	}
	line := spread.Pipeline[verify.Examined]{
		Examine: func(e *verify.Examined) { *e = x.examiner.Examine(e.Stored) },
		Fold:    func(e *verify.Examined) { x.tell(&s, e) },
	}
	line.Add(verify.Examined{Stored: deferred}, sizeOf(deferred))
	err = x.view.mentioning(s.Ref, func(stored record.Stored) error {
		line.Add(verify.Examined{Stored: stored}, sizeOf(stored))
		return nil
	})
	if line.Drain(); err != nil {
		return err
	}
	if x.decision.Verdict == record.Allow && !slices.Contains(s.approvals, x.Context.Approval) {
		x.find(verify.InputsBinding, x.Entry, "the approval that it names is not one of its hold")
	}
	x.Hold = &s.Hold
	return nil
}

// tell adds an entry to the story. The index is not signed, so the entry must name the hold itself.
func (x *explainer) tell(s *story, e *verify.Examined) {
	if e.Index != x.Entry { // the decision's own are noted already
		x.note(e.Problems)
	}
	if c := e.Control; c != nil && slices.Contains(record.Mentions(c.Action), s.Ref) {
		if approve, ok := c.Action.(*record.Approve); ok && approve.HoldHash == s.deferHash {
			s.approvals = append(s.approvals, record.Sum(e.Signed))
		}
		s.Events = append(s.Events, Event{Entry: e.Index, AtMs: c.AtMs, What: c.Action.Name(), By: c.By, Via: c.Via})
		return
	}
	d := e.Decision
	switch {
	case d != nil && d.Verdict == record.Defer && d.Ref == s.Ref.String():
		s.deferHash = record.Sum(e.Signed)
	case e.Bound == nil || e.Bound.Hold != s.Ref:
		x.find(verify.Index, e.Index, notOfHold)
		return
	case d.Verdict == record.Deny:
		if s.refusals++; s.refusals > maxStoryRefusals {
			s.MoreRefusals++
			return
		}
	}
	s.Events = append(s.Events, Event{Entry: e.Index, AtMs: d.AtMs, What: string(d.Verdict), Ref: d.Ref, Reason: d.Reason})
}

const notOfHold = "the index lists it under a hold that it does not name"
