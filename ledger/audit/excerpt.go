package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"uuid"

	"verax/checkpoint"
	"verax/ledger/record"
)

// excerpt narrows the contents to one call, and to the cosignatures that cover it.
func (e *export) excerpt(all *history) error {
	position, err := locate(all, e.Ref)
	if err != nil {
		return err
	}
	if position.Decision >= e.head.Size {
		return fmt.Errorf("no checkpoint covers the call %s yet: its body is frozen or was killed, and signs one when it next runs", e.Ref)
	}
	call := selection{e.view, map[int64]record.Stored{}}
	if err := call.takeCall(e.Ref); err != nil {
		return err
	}
	last := slices.Max(slices.Collect(maps.Keys(call.entries)))
	e.Cosigned = slices.DeleteFunc(e.Cosigned, func(c record.Cosigned) bool { return claimedSize([]byte(c.Checkpoint)) <= last })
	heads := []checkpoint.Head{e.head}
	for _, cosigned := range e.Cosigned {
		if _, err := call.take(e.recorded[cosigned.Watcher()]); err != nil {
			return err
		}
		if head, _ := checkpoint.ParseHead([]byte(cosigned.Checkpoint)); !slices.Contains(heads, head) {
			heads = append(heads, head)
		}
	}
	var entries []record.Stored
	for _, index := range slices.Sorted(maps.Keys(call.entries)) {
		entries = append(entries, call.entries[index])
	}
	for _, head := range heads {
		if err := e.proveAll(entries, head); err != nil {
			return err
		}
	}
	e.Entries = func(yield func(record.Stored, error) bool) {
		for _, stored := range entries {
			if !yield(stored, nil) {
				return
			}
		}
	}
	return nil
}

// A selection gathers one call's entries. The index that leads to them is not signed,
// so each decision must name the call itself before its context may leave.
type selection struct {
	view    *history
	entries map[int64]record.Stored
}

func (s selection) take(index int64) (record.Entry, error) {
	stored, entry, err := s.view.Entry(index)
	s.entries[index] = stored
	return entry, err
}

func (s selection) takeCall(ref uuid.UUID) error {
	if _, err := s.take(0); err != nil {
		return err
	}
	hold, err := s.takeDecision(ref)
	if err != nil || hold == uuid.Nil() {
		return err
	}
	if _, err := s.takeDecision(hold); err != nil {
		return err
	}
	return s.view.mentioning(hold, func(stored record.Stored) error { return s.takeMention(hold, stored) })
}

// takeMention leaves out a hold's refusals, of which a caller can cause any number.
func (s selection) takeMention(hold uuid.UUID, stored record.Stored) error {
	index := stored.Index
	entry, err := record.Parse(stored.Signed)
	if err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	if c := entry.Control; c != nil && slices.Contains(record.Mentions(c.Action), hold) {
		s.entries[index] = stored
		if consent := record.ConsentOf(c.Action); consent != nil {
			return s.takeEnrolment(consent.CredentialID, index)
		}
		return nil
	}
	if context, err := contextOf(stored, entry.Decision); err != nil || context.Hold != hold {
		return fmt.Errorf("entry %d: %s", index, notOfHold)
	}
	if entry.Decision.Verdict != record.Allow {
		return nil
	}
	ref, err := uuid.Parse(entry.Decision.Ref)
	if err == nil {
		_, err = s.takeDecision(ref)
	}
	return err
}

// takeEnrolment takes the entry that has the key of the assertion in entry before.
func (s selection) takeEnrolment(id record.Bytes, before int64) error {
	for index, err := range s.view.Controls(&record.Enroll{}, before) {
		if err != nil {
			return err
		}
		stored, entry, err := s.view.Entry(index)
		if err != nil {
			return err
		}
		if enroll, ok := record.ActionOf[*record.Enroll](entry); ok && slices.Equal(enroll.ID, id) {
			s.entries[index] = stored
			return nil
		}
	}
	return fmt.Errorf("entry %d: its passkey was not enrolled before it", before)
}

// takeDecision takes a decision with its row and its policy, and gives its hold if it has one.
func (s selection) takeDecision(ref uuid.UUID) (hold uuid.UUID, err error) {
	position, found, err := s.view.Find(ref)
	if err != nil {
		return hold, err
	}
	entry, err := s.take(position.Decision)
	if err != nil {
		return hold, err
	}
	if !found || entry.Decision == nil || entry.Decision.Ref != ref.String() {
		return hold, fmt.Errorf("the index does not lead to the decision %s", ref)
	}
	context, err := contextOf(s.entries[position.Decision], entry.Decision)
	if err != nil {
		return hold, fmt.Errorf("entry %d: %w", position.Decision, err)
	}
	if hold = context.Hold; entry.Decision.Verdict == record.Defer {
		hold = ref
	}
	if position.Effects > 0 {
		if err := s.takeOther(position.Effects); err != nil {
			return hold, err
		}
	}
	policy, err := s.view.newest(&record.Policy{}, position.Decision)
	if err != nil || policy == 0 {
		return hold, cmp.Or(err, fmt.Errorf("entry %d: no policy was recorded before it", position.Decision))
	}
	return hold, s.takeOther(policy)
}

func (s selection) takeOther(index int64) error {
	entry, err := s.take(index)
	if entry.Decision != nil {
		return fmt.Errorf("entry %d: the index lists it as a row or a policy, and it is a decision", index)
	}
	return err
}
