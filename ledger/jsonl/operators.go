package jsonl

import (
	"encoding/json/v2"
	"errors"
	"fmt"

	"verax/ledger/passkey"
	"verax/ledger/record"
	"verax/ledger/verify"
)

const (
	controlClass  = "verax.control"
	haltSubject   = "verax.halt"
	resumeSubject = "verax.resume"
)

// A signature is an operator's assertion, with what its challenge is rebuilt from.
type signature struct {
	passkey.Assertion
	Operator string       `json:"sub"`
	RPID     string       `json:"rpId"`
	Defer    record.Hash  `json:"deferRecordHash,omitzero"` // of an approval
	Prev     *record.Hash `json:"prev,omitzero"`            // of a halt or resume
}

type approver struct {
	Resolves  string     `json:"resolves"`
	Signature *signature `json:"signature"`
}

type controlEvent struct {
	Action    string      `json:"action"`
	Line      int64       `json:"line"`
	LineHash  record.Hash `json:"lineHash"`
	Signature *signature  `json:"signature"`
}

type approvalChallenge struct {
	Version int         `json:"v"`
	Purpose string      `json:"purpose"`
	Ref     string      `json:"ref"`
	Request record.Hash `json:"requestHash"`
	Defer   record.Hash `json:"deferRecordHash"`
}

type controlChallenge struct {
	Version int          `json:"v"`
	Purpose string       `json:"purpose"`
	Prev    *record.Hash `json:"prev"`
}

type hold struct{ hash, request record.Hash }

type tally struct{ signed, unsigned int }

// operators checks approvals, halts and resumes.
type operators struct {
	verify.Draft
	credentials []passkey.Credential
	holds       map[string]hold       // by ref
	lines       map[int64]record.Hash // of the halt history
	answered    map[record.Hash]place // by challenge, as an ECDSA signature can be respelt
	halt        *place                // the one in force

	approvals, controls tally
	halts, strays       int
	blind               bool // some record had no inputs to read
}

func newOperators(draft verify.Draft, credentials []passkey.Credential) operators {
	return operators{
		Draft: draft, credentials: credentials,
		holds: map[string]hold{}, lines: map[int64]record.Hash{}, answered: map[record.Hash]place{},
	}
}

func (o *operators) see(d *decision, inputs inputsRow) {
	if err := o.seeApproval(d, inputs.Approver); err != nil {
		o.Fail(verify.ApprovalSignature, "%s: %v", d, err)
	}
	switch {
	case d.Verdict == record.Defer:
		o.holds[d.Ref] = hold{d.hash, d.RequestHash}
	case d.Verdict == record.Deny:
		if d.Reason == "halted" && o.halt == nil {
			o.strays++
		}
	case d.EffectClass == controlClass && (d.Tool == haltSubject || d.Tool == resumeSubject):
		if o.halt = nil; d.Tool == haltSubject {
			o.halt = new(d.at)
			o.halts++
		}
		if err := o.seeControl(d, inputs.Control); err != nil {
			o.Fail(verify.ControlSignature, "%s: %v", d, err)
		}
	case o.halt != nil:
		o.Fail(verify.Control, "%s: it allows a call while the halt in %s is in force", d, o.halt)
	}
}

func (o *operators) seeApproval(d *decision, text []byte) error {
	var by *approver
	if len(text) > 0 {
		if err := json.Unmarshal(text, &by); err != nil {
			return fmt.Errorf("its approver cannot be read: %w", err)
		}
	}
	if by == nil && d.Verdict == record.Allow && d.Reason == "approved-by-operator" {
		o.approvals.unsigned++
	}
	if by == nil || by.Signature == nil && d.Verdict != record.Allow {
		return nil // an expiry or a refused retry names an approver too
	}
	switch h, held := o.holds[by.Resolves]; {
	case !held:
		return fmt.Errorf("it resolves %.200q, which is no earlier defer", by.Resolves)
	case h.request != d.RequestHash:
		return errors.New("its requestHash is not that of the defer that it resolves")
	case by.Signature == nil:
		o.approvals.unsigned++
		return nil
	case by.Signature.Defer != h.hash:
		return errors.New("its deferRecordHash is not that of the defer that it resolves")
	default:
		o.approvals.signed++
		return o.check(d, by.Signature, canonical(approvalChallenge{1, "verax.approve", by.Resolves, h.request, h.hash}))
	}
}

func (o *operators) seeControl(d *decision, text []byte) error {
	event := controlEvent{Line: -1}
	if len(text) > 0 {
		if err := json.Unmarshal(text, &event); err != nil {
			return fmt.Errorf("its control event cannot be read: %w", err)
		}
	}
	if event.Line >= 0 {
		o.lines[event.Line] = event.LineHash
	}
	s := event.Signature
	if s == nil {
		o.controls.unsigned++
		return nil
	}
	o.controls.signed++
	switch before, known := o.lines[event.Line-1]; {
	case "verax."+event.Action != d.Tool:
		return fmt.Errorf("its event is a %.40q, and the record is a %s", event.Action, d.Tool)
	case event.Line < 0, (event.Line == 0) != (s.Prev == nil), known && *s.Prev != before:
		return errors.New("its assertion was made for another place in the halt history")
	}
	return o.check(d, s, canonical(controlChallenge{1, d.Tool, s.Prev}))
}

func (o *operators) check(d *decision, s *signature, statement []byte) error {
	challenge := record.Sum(statement)
	if first, used := o.answered[challenge]; used {
		return fmt.Errorf("its assertion answers a challenge that %s has used", first)
	}
	o.answered[challenge] = d.at
	if len(o.credentials) == 0 {
		return nil
	}
	credential, err := passkey.Find(o.credentials, s.CredentialID, s.Operator)
	if err != nil {
		return err
	}
	return passkey.Verify(credential, s.Assertion, challenge[:], s.RPID)
}

func (o *operators) conclude() {
	o.say(verify.ApprovalSignature, "approvals", o.approvals)
	o.say(verify.ControlSignature, "halts and resumes", o.controls)
	o.Say(verify.Control, verify.OK, "halts: %d; nothing was allowed inside one", o.halts)
	if o.strays > 0 {
		o.Say(verify.Control, verify.Note, "halts: %d; nothing was allowed inside one; calls refused as halted outside any: %d", o.halts, o.strays)
	}
}

func (o *operators) say(check verify.Name, what string, t tally) {
	counts := fmt.Sprintf("%s: %d signed by a passkey, %d unsigned", what, t.signed, t.unsigned)
	switch {
	case o.blind:
		o.Say(check, verify.NotChecked, "nothing wrong where the inputs are bound, but some are not")
	case t.signed > 0 && len(o.credentials) == 0:
		o.Say(check, verify.NotChecked, "%s; no operator credentials were given to check the assertions with", counts)
	case t.unsigned > 0:
		o.Say(check, verify.Note, "%s; who gave an unsigned one is the body's own word", counts)
	default:
		o.Say(check, verify.OK, "%s", counts)
	}
}
