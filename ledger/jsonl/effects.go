package jsonl

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"verax/checkpoint"
	"verax/ledger/record"
	"verax/ledger/verify"
)

const (
	thirdParty verify.Class = "third-party"

	attestationType = "application/json"
	duplicateEffect = "duplicate-effect"

	// inFlightMs is how long before the newest record an allow may still lack its row.
	inFlightMs = 300_000
)

// A call is what rows and the index are held against. Only an allow has more than the zero value.
type call struct {
	at     place
	order  int64
	atMs   int64
	class  string
	effect record.Hash
	closed bool
}

func (c *call) allowed() bool { return !c.effect.IsZero() }

func (a *audit) noteCall(d *decision) {
	switch earlier := a.calls[d.Ref]; {
	case d.Verdict != record.Allow:
		a.calls[d.Ref] = cmp.Or(earlier, &call{})
	case earlier != nil && earlier.allowed():
		a.Fail(verify.EffectBinding, "%s: the allow in %s has the same ref, so they cannot each have a row", d, earlier.at)
	default:
		a.calls[d.Ref] = &call{at: d.at, order: a.Decisions, atMs: d.AtMs, class: d.EffectClass, effect: d.EffectHash}
	}
}

type effectRow struct {
	Ref   string      `json:"ref"`
	Hash  record.Hash `json:"effectHash"`
	Class string      `json:"effectClass"`
	AtMs  int64       `json:"timestampMs"`
	Actor *string     `json:"actor,omitzero"`
}

type receipt struct {
	Body      jsontext.Value `json:"body"`
	PEM       string         `json:"publicKeyPem"`
	Signature []byte         `json:"signature"`
}

type receiptBody struct {
	Decider string      `json:"deciderId"`
	Channel string      `json:"channelId"`
	StartMs int64       `json:"windowStartMs"`
	EndMs   int64       `json:"windowEndMs"`
	Rows    []effectRow `json:"effects"`
}

type effectLine struct {
	Row         jsontext.Value `json:"row"`
	Receipt     receipt        `json:"receipt"`
	Attestation *sealed        `json:"attestation"`
	ResultHash  *record.Hash   `json:"resultHash"`
	Witness     verify.Class   `json:"witnessClass"`
}

type attested struct {
	EffectHash record.Hash  `json:"effectHash"`
	Ref        string       `json:"ref"`
	ResultHash *record.Hash `json:"resultHash"`
	Witness    verify.Class `json:"witnessClass"`
}

// An effect is a row whose signatures hold.
type effect struct {
	effectRow
	witness verify.Class
	signer  checkpoint.PublicKey
}

// signers gives the keys that may sign a row of a class.
func (k *keys) signers(class verify.Class) ([]checkpoint.PublicKey, error) {
	switch class {
	case verify.Self:
		return []checkpoint.PublicKey{k.effect.key}, nil
	case verify.SameOrg:
		return []checkpoint.PublicKey{k.witness.key}, nil
	case thirdParty:
		others := slices.DeleteFunc(slices.Clone(k.thirdParties), func(key checkpoint.PublicKey) bool {
			return key == k.record.key || key == k.effect.key || key == k.witness.key || key == k.checkpoint.key
		})
		if len(others) == 0 {
			return nil, errors.New("a third-party row counts only under a pinned key that is not the body's or the witness's")
		}
		return others, nil
	}
	return nil, fmt.Errorf("%.40q is no witness class", class)
}

func (k *keys) examineEffect(l line) (effect, error) {
	var e effectLine
	if err := parse(l, &e); err != nil {
		return effect{}, err
	}
	row, body, err := e.readReceipt()
	if err != nil {
		return effect{}, err
	}
	signers, err := k.signers(e.Witness)
	if err != nil {
		return effect{}, err
	}
	i := slices.IndexFunc(signers, func(key checkpoint.PublicKey) bool { return key.Verify(body, e.Receipt.Signature) })
	if i < 0 {
		return effect{}, fmt.Errorf("its receipt is not signed by the key of %s rows", e.Witness)
	}
	return effect{row, e.Witness, signers[i]}, e.checkAttestation(row, signers[i])
}

// readReceipt gives the receipt's one row, and the bytes that are signed.
func (e *effectLine) readReceipt() (row effectRow, signed []byte, err error) {
	var body receiptBody
	if signed, err = record.Canonical(e.Receipt.Body); err == nil {
		err = json.Unmarshal(signed, &body, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return row, nil, fmt.Errorf("its receipt cannot be read: %w", err)
	}
	if len(body.Rows) != 1 || !same(e.Row, body.Rows[0]) {
		return row, nil, errors.New("its row is not the one row that its receipt holds")
	}
	switch row = body.Rows[0]; {
	case body.Decider == "" || body.Channel == "" || row.Ref == "" || row.Class == "" || row.Actor != nil && *row.Actor == "":
		err = errors.New("its receipt has an empty identifier")
	case row.AtMs < body.StartMs || row.AtMs >= body.EndMs:
		err = errors.New("its time lies outside its receipt's window")
	}
	return row, signed, err
}

func (e *effectLine) checkAttestation(row effectRow, key checkpoint.PublicKey) error {
	if e.Attestation == nil {
		if e.Witness == thirdParty {
			return nil
		}
		return errors.New("it has no attestation")
	}
	signed, err := envelopeOf(e.Attestation.Hex)
	if err == nil {
		signed, err = checkpoint.NewOpener(key, attestationType).Open(signed)
	}
	if err != nil {
		return fmt.Errorf("its attestation: %w", err)
	}
	if !same(signed, attested{row.Hash, row.Ref, e.ResultHash, e.Witness}) {
		return errors.New("its ref, hashes and witness class are not those that its attestation signs")
	}
	return nil
}

// bind reports whether the row is the allow's own, and not the trace of a second one that was refused.
func (c *call) bind(row effectRow) (own bool, err error) {
	switch {
	case c == nil || !c.allowed():
		return false, errors.New("no allow has its ref")
	case row.Class == c.class+":threw":
		// Its hash covers the arguments, which no file holds.
	case row.Class == c.class, row.Class == c.class+":halted":
		if row.Hash != c.effect {
			return false, fmt.Errorf("its effectHash is not that of its allow, %s", c.at)
		}
	case row.Class == duplicateEffect:
		if row.Hash != record.Sum(canonical(map[string]string{"refused": duplicateEffect, "ref": row.Ref})) {
			return false, errors.New("its effectHash is not that of a refused duplicate")
		}
		return false, nil
	default:
		return false, fmt.Errorf("its effectClass, %.80q, is not that of its allow, %s", row.Class, c.at)
	}
	if c.closed {
		return false, fmt.Errorf("its allow, %s, has a row already", c.at)
	}
	c.closed = true
	return true, nil
}

func (a *audit) readEffects() {
	classes := map[verify.Class]int64{}
	before := a.Entries
	each(a, a.files.effects, verify.EffectBinding, a.keys.examineEffect, func(at place, e effect) {
		a.keys.used[e.signer] = true
		if own, err := a.calls[e.Ref].bind(e.effectRow); err != nil {
			a.Fail(verify.EffectBinding, "%s (ref %.200q): %v", at, e.Ref, err)
		} else if own {
			classes[e.witness]++
		}
	})
	a.Effects = a.Entries - before
	a.Witnessed = verify.Witnessed{Self: classes[verify.Self], SameOrg: classes[verify.SameOrg], ThirdParty: classes[thirdParty]}
	status := verify.Note
	if a.keys.witness.pinned && classes[verify.Self] == 0 {
		status = verify.OK
	}
	a.Say(verify.Witness, status, "rows: %d %s, %d %s, %d %s",
		classes[verify.SameOrg], verify.SameOrg, classes[verify.Self], verify.Self, classes[thirdParty], thirdParty)
	a.checkComplete()
}

func (a *audit) checkComplete() {
	var open []string
	for ref, c := range a.calls {
		if c.allowed() && !c.closed {
			open = append(open, ref)
		}
	}
	slices.SortFunc(open, func(x, y string) int { return cmp.Compare(a.calls[x].order, a.calls[y].order) })
	missing := ""
	if i := slices.IndexFunc(a.files.effects, func(f file) bool { return f.absent }); i >= 0 {
		missing = fmt.Sprintf("; %.200q is missing", a.files.effects[i].name)
	}
	for _, ref := range open {
		if c := a.calls[ref]; a.history[len(a.history)-1].latestMs-c.atMs > inFlightMs {
			a.Fail(verify.EffectBinding, "%s (ref %.200q): decision-without-effect: the allow has no row%s", c.at, ref, missing)
		}
	}
	a.Say(verify.EffectBinding, verify.OK, "each row is signed and bound to its allow, and every allow has its row")
	if len(open) > 0 {
		a.Say(verify.EffectBinding, verify.Note, "each row is bound; boundary-deferred: allows of the last five minutes with no row yet: %d, from %s%s",
			len(open), a.calls[open[0]].at, missing)
	}
}
