package ledger

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
	"uuid"

	"verax/ledger/record"
)

// A Tx is one commit in the making. The updates that share a sync are handed the
// same Tx in turn, and each sees what those before it wrote.
type Tx struct {
	sequencer *sequencer
	now       time.Time
	mark
	writes map[string][]byte
	undo   []func()
}

// A mark is the part of a Tx that is put back by copying when an update fails.
type mark struct {
	chain
	entries  []appended
	rows     []Row // not yet in an entry
	controls int
	bytes    int
}

// appended is an entry with what the indexes need to know of it.
type appended struct {
	record.Stored
	ref      uuid.UUID
	verdict  record.Verdict
	closes   []Row
	action   string
	mentions []uuid.UUID
}

func (tx *Tx) try(fn func(*Tx) error) error {
	before := tx.mark
	tx.undo = tx.undo[:0]
	err := fn(tx)
	if err != nil {
		tx.mark = before
		for _, undo := range slices.Backward(tx.undo) {
			undo()
		}
	}
	return err
}

// Now is the time of every entry in this commit.
func (tx *Tx) Now() time.Time { return tx.now }

// Get gives the state under key, or nil. The bytes must not be changed.
func (tx *Tx) Get(key string) ([]byte, error) {
	if value, written := tx.writes[key]; written {
		return value, nil
	}
	return tx.sequencer.state.get(key)
}

// Set stores state that commits with the entries; nil deletes. It keeps value.
func (tx *Tx) Set(key string, value []byte) {
	if tx.writes == nil {
		tx.writes = map[string][]byte{}
	}
	if old, written := tx.writes[key]; written {
		tx.undo = append(tx.undo, func() { tx.writes[key] = old })
	} else {
		tx.undo = append(tx.undo, func() { delete(tx.writes, key) })
	}
	tx.writes[key] = value
	tx.bytes += len(key) + len(value)
}

// A Draft is a Decision, a Row or a Control, before the ledger has given it its place.
type Draft interface {
	appendTo(*Tx) (Receipt, error)
}

// A Receipt names an entry. Only a decision has a Ref.
type Receipt struct {
	Index int64       `json:"index"`
	Hash  record.Hash `json:"hash"`
	Ref   uuid.UUID   `json:"ref,omitzero"`
}

// Append signs a draft. A Row waits for the others of its commit, and has no receipt.
func (tx *Tx) Append(draft Draft) (Receipt, error) { return draft.appendTo(tx) }

func (tx *Tx) add(e appended) Receipt {
	e.Index = tx.next.Index
	receipt := Receipt{e.Index, record.Sum(e.Signed), e.ref}
	tx.entries = append(tx.entries, e)
	tx.next = record.Place{Index: e.Index + 1, Prev: receipt.Hash}
	tx.bytes += len(e.Signed) + len(e.Context) + len(e.Arguments)
	return receipt
}

// A Decision is a draft of a verdict on one call.
type Decision struct {
	Tool    string
	Hashes  record.CallHashes
	Policy  record.Hash
	Verdict record.Verdict
	Reason  string
	// Context is completed from Hashes and Arguments.
	Context record.Context
	// Arguments is the exact form to keep, or nil.
	Arguments []byte
}

func (d *Decision) appendTo(tx *Tx) (Receipt, error) {
	d.Context.ArgumentsHash, d.Context.ArgumentsKept = d.Hashes.Exact, d.Arguments != nil
	context, err := d.Context.Bytes()
	if err != nil {
		return Receipt{}, err
	}
	ref := newRef(tx.now)
	decision := record.Decision{
		Decider: record.Decider, Tool: d.Tool, EffectClass: d.Tool, Verdict: d.Verdict, Reason: d.Reason,
		RequestHash: d.Hashes.Request, PolicyHash: d.Policy, InputsHash: record.Sum(context),
		Ref: ref.String(), AtMs: tx.now.UnixMilli(), Prev: tx.decision,
	}
	decision.Nonce = decision.Ref
	allowed := d.Verdict == record.Allow
	if allowed {
		decision.EffectHash = d.Hashes.Effect
	}
	payload, err := decision.Payload()
	if err != nil {
		return Receipt{}, err
	}
	stored := record.Stored{Signed: tx.sequencer.signers.Decision.Seal(payload), Context: context, Arguments: d.Arguments}
	entry := appended{Stored: stored, ref: ref, verdict: d.Verdict}
	if d.Context.Hold != uuid.Nil() {
		entry.mentions = []uuid.UUID{d.Context.Hold}
	}
	receipt := tx.add(entry)
	tx.decision = receipt.Hash
	if open := tx.sequencer.open; allowed {
		open[ref] = receipt
		tx.undo = append(tx.undo, func() { delete(open, ref) })
	}
	return receipt, nil
}

// newRef makes a UUIDv7 from the ledger's clock, so that a ref tells its record's time.
func newRef(now time.Time) (ref uuid.UUID) {
	binary.BigEndian.PutUint64(ref[:], uint64(now.UnixMilli())<<16)
	_, _ = rand.Read(ref[6:]) // never fails
	ref[6] = 0x70 | ref[6]&0x0f
	ref[8] = 0x80 | ref[8]&0x3f
	return ref
}

// A Row is a draft of what came of an allow. The ledger takes one for each.
type Row struct {
	Allow   Receipt
	Outcome record.Outcome
	Result  record.Hash
}

func (r Row) signedAt(now time.Time) record.Row {
	return record.Row{Ref: r.Allow.Ref, Allow: r.Allow.Hash, Outcome: r.Outcome, Result: r.Result, AtMs: now.UnixMilli()}
}

func (r Row) appendTo(tx *Tx) (Receipt, error) {
	open := tx.sequencer.open
	if allow, isOpen := open[r.Allow.Ref]; !isOpen || allow != r.Allow {
		return Receipt{}, fmt.Errorf("%s is not an open allow", r.Allow.Ref)
	}
	row := r.signedAt(tx.now)
	if err := row.Check(); err != nil {
		return Receipt{}, err
	}
	delete(open, r.Allow.Ref)
	tx.undo = append(tx.undo, func() { open[r.Allow.Ref] = r.Allow })
	if tx.rows = append(tx.rows, r); len(tx.rows) == maxBatchUpdates {
		tx.sealRows()
	}
	return Receipt{}, nil
}

// sealRows puts the waiting rows under one signature.
func (tx *Tx) sealRows() {
	if len(tx.rows) == 0 {
		return
	}
	effects := record.Effects{Place: tx.next, Rows: make([]record.Row, len(tx.rows))}
	for i, row := range tx.rows {
		effects.Rows[i] = row.signedAt(tx.now)
	}
	signed := tx.sequencer.signers.Effects.Seal(effects.Payload())
	tx.add(appended{Signed: signed, closes: tx.rows})
	tx.rows = nil
}

// A Control is a draft of an action. Its update returns only once a checkpoint covers it.
type Control struct {
	By     record.Actor
	Action record.Action
}

func (c Control) appendTo(tx *Tx) (Receipt, error) {
	switch c.Action.(type) {
	case *record.Start, *record.Stop:
		if len(tx.sequencer.open) > 0 {
			return Receipt{}, errors.New("an allow is still open, so no " + c.Action.Name() + " can be recorded")
		}
	}
	// Rows that were ready before the action stay before it.
	tx.sealRows()
	control := record.Control{Place: tx.next, AtMs: tx.now.UnixMilli(), Actor: c.By, Action: c.Action}
	payload, err := control.Payload()
	if err != nil {
		return Receipt{}, err
	}
	tx.controls++
	stored := record.Stored{Signed: tx.sequencer.signers.Control.Seal(payload)}
	return tx.add(appended{Stored: stored, action: c.Action.Name(), mentions: record.Mentions(c.Action)}), nil
}
