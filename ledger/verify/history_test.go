package verify

import (
	"testing"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
)

// A history is signed with the body's own keys, but keeps none of the
// sequencer's rules: it is what a faulty or dishonest body could write.
type history struct {
	t        *testing.T
	keys     record.Keys
	signers  record.Signers
	entries  []record.Stored
	next     record.Place
	decision record.Hash
	tree     checkpoint.Tree
	index    map[uuid.UUID]record.Position
	options  Options
	nowMs    int64
	// spoil changes the evidence after it is complete.
	spoil func(*Source)
}

const origin = "example.test/body"

func emptyHistory(t *testing.T) *history {
	keys := record.GenerateKeys()
	return &history{t: t, keys: keys, signers: record.NewSigners(keys), index: map[uuid.UUID]record.Position{}, spoil: func(*Source) {}}
}

// newHistory holds a genesis and a policy, so the next entry is number 2.
func newHistory(t *testing.T) *history {
	h := emptyHistory(t)
	h.control(h.genesis())
	h.control(&record.Policy{Document: []byte(`{}`)})
	return h
}

func (h *history) genesis() *record.Genesis {
	return &record.Genesis{Origin: origin, Format: record.Format, Keys: h.keys.Public()}
}

func (h *history) add(stored record.Stored) {
	stored.Index = h.next.Index
	h.entries = append(h.entries, stored)
	h.tree.Add(tlog.RecordHash(stored.Signed), nil)
	h.next = record.Place{Index: stored.Index + 1, Prev: record.Sum(stored.Signed)}
}

func (h *history) control(action record.Action) { h.controlBy(record.Body(), action) }

func (h *history) controlBy(by record.Actor, action record.Action) {
	control := record.Control{Place: h.next, AtMs: h.nowMs, Actor: by, Action: action}
	h.add(record.Stored{Signed: h.signers.Control.Seal(must.Get(control.Payload()))})
}

// allow appends an allow with edits made before signing, and gives the row that would close it.
func (h *history) allow(edits ...func(*record.Decision)) record.Row {
	return h.allowWith(`{"a":1}`, edits...)
}

func (h *history) allowWith(arguments string, edits ...func(*record.Decision)) record.Row {
	return h.decide("tool", arguments, record.Context{ArgumentsKept: true}, edits...)
}

func (h *history) decide(tool, arguments string, c record.Context, edits ...func(*record.Decision)) record.Row {
	hashes, ref := must.Get(record.ParseArguments([]byte(arguments))).Hashes(tool), uuid.New().String()
	if c.ArgumentsHash = record.Sum([]byte(arguments)); !c.ArgumentsKept {
		arguments = ""
	}
	context := must.Get(c.Bytes())
	d := record.Decision{
		Decider: record.Decider, Tool: tool, EffectClass: tool, Verdict: record.Allow, Ref: ref, Nonce: ref, Prev: h.decision,
		RequestHash: hashes.Request, EffectHash: hashes.Effect, PolicyHash: record.Sum([]byte(`{}`)), InputsHash: record.Sum(context),
	}
	for _, edit := range edits {
		edit(&d)
	}
	id, _ := uuid.Parse(d.Ref)
	h.index[id] = record.Position{Decision: h.next.Index}
	h.add(record.Stored{Signed: h.signers.Decision.Seal(must.Get(d.Payload())), Context: context, Arguments: []byte(arguments)})
	h.decision = h.next.Prev
	return record.Row{Ref: id, Allow: h.decision, Outcome: record.OK}
}

func (h *history) rows(rows ...record.Row) {
	for _, row := range rows {
		h.index[row.Ref] = record.Position{Decision: h.index[row.Ref].Decision, Effects: h.next.Index}
	}
	effects := record.Effects{Place: h.next, Rows: rows}
	h.add(record.Stored{Signed: h.signers.Effects.Seal(effects.Payload())})
}

func (h *history) source() Source {
	source := Source{
		Checkpoint: must.Get(h.tree.Head(origin).Sign(h.keys.Checkpoint)),
		Entries: func(yield func(record.Stored, error) bool) {
			for _, stored := range h.entries {
				if !yield(stored, nil) {
					return
				}
			}
		},
		Find: func(ref uuid.UUID) (record.Position, bool, error) {
			position, found := h.index[ref]
			return position, found, nil
		},
	}
	h.spoil(&source)
	return source
}

func (h *history) verify() *Report { return must.Get(Ledger(h.t.Context(), h.source(), h.options)) }
