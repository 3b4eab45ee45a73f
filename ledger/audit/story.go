package audit

import (
	"errors"
	"slices"

	"github.com/google/uuid"

	"verax/ledger/record"
	"verax/ledger/verify"
)

// maxStoryRefusals bounds a hold's story, to which a caller can add denials at will.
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
	if s.Ref == uuid.Nil {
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
	x.tell(&s, deferred)
	if err := x.view.mentioning(s.Ref, func(stored record.Stored) error { x.tell(&s, stored); return nil }); err != nil {
		return err
	}
	if x.decision.Verdict == record.Allow && !slices.Contains(s.approvals, x.Context.Approval) {
		x.find(verify.InputsBinding, x.Entry, "the approval that it names is not one of its hold")
	}
	x.Hold = &s.Hold
	return nil
}

// tell adds an entry to the story. The index is not signed, so the entry must name the hold itself.
func (x *explainer) tell(s *story, stored record.Stored) {
	if s.refusals == maxStoryRefusals && isRefusal(stored, s.Ref) {
		s.MoreRefusals++
		return
	}
	entry := x.examine(stored)
	if c := entry.Control; c != nil && slices.Contains(record.Mentions(c.Action), s.Ref) {
		if approve, ok := c.Action.(*record.Approve); ok && approve.HoldHash == s.deferHash {
			s.approvals = append(s.approvals, record.Sum(stored.Signed))
		}
		s.Events = append(s.Events, Event{Entry: stored.Index, AtMs: c.AtMs, What: c.Action.Name(), By: c.By, Via: c.Via})
		return
	}
	d := entry.Decision
	switch {
	case d != nil && d.Verdict == record.Defer && d.Ref == s.Ref.String():
		s.deferHash = record.Sum(stored.Signed)
	case !namesHold(stored, d, s.Ref):
		x.find(verify.Index, stored.Index, notOfHold)
		return
	case d.Verdict == record.Deny:
		s.refusals++
	}
	s.Events = append(s.Events, Event{Entry: stored.Index, AtMs: d.AtMs, What: string(d.Verdict), Ref: d.Ref, Reason: d.Reason})
}

const notOfHold = "the index lists it under a hold that it does not name"

// isRefusal checks no signature, so it serves only to count what is not shown.
func isRefusal(stored record.Stored, hold uuid.UUID) bool {
	entry, err := record.Parse(stored.Signed)
	return err == nil && namesHold(stored, entry.Decision, hold) && entry.Decision.Verdict == record.Deny
}

func namesHold(stored record.Stored, d *record.Decision, hold uuid.UUID) bool {
	context, err := contextOf(stored, d)
	return err == nil && context.Hold == hold
}
