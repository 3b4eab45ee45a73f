package gate

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"verax/body/auth"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
	"verax/policy/rawjson"
)

// A request is a call made ready for the sequencer: parsed, hashed and judged.
type request struct {
	Call
	arguments record.Arguments // without _ref and _inputs
	hashes    record.CallHashes
	ref       string
	inputs    []record.Input

	law     *law
	verdict policy.Verdict
	vet     func(*ledger.Tx) error

	// hold is the one that the call has joined, and waited says that it has come round again.
	hold   *hold
	waited bool
	// memo is what the call's _ref remembers, once it is allowed.
	memo *memo
}

func newRequest(call Call) *request {
	r := &request{Call: call}
	if len(r.Name) > maxNameBytes {
		r.Name, r.Tool = clip(r.Name, maxNameBytes), nil
	}
	if flaw := r.parse(call.Arguments); r.Flaw == nil {
		r.Flaw = flaw
	}
	r.hashes = r.arguments.Hashes(r.Name)
	return r
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func (r *request) parse(text jsontext.Value) *Refusal {
	if len(text) == 0 || text.Kind() == 'n' {
		text = jsontext.Value("{}")
	}
	var err error
	if r.arguments, err = record.ArgumentsOf(text); err != nil {
		r.arguments = record.Unparsed(text)
	} else if text.Kind() != '{' {
		err = errors.New("they are not a JSON object")
	}
	if err != nil {
		return unfit(err)
	}
	// The exact form spells a key one way, so this misses none.
	if !bytes.Contains(r.arguments.Exact, []byte(`"_ref":`)) && !bytes.Contains(r.arguments.Exact, []byte(`"_inputs":`)) {
		return nil
	}
	return r.takeOwnArguments()
}

func unfit(cause error) *Refusal {
	reason := ReasonArgumentsInvalid
	switch {
	case errors.Is(cause, record.ErrDuplicateKey):
		reason = ReasonDuplicateKey
	case errors.Is(cause, record.ErrTooDeep):
		reason = ReasonTooDeep
	}
	return refuse(reason, fmt.Sprintf("The arguments cannot be judged: %v. Correct them and call again.", cause))
}

var refGrammar = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// takeOwnArguments strips the two that are meant for the gate. They have been
// parsed with the rest, so nothing here can fail on syntax.
func (r *request) takeOwnArguments() (flaw *Refusal) {
	rest := rawjson.Begin(make([]byte, 0, len(r.arguments.Line)))
	for name, value := range rawjson.Members(r.arguments.Line) {
		switch string(name) {
		case "_ref":
			if ref, _ := rawjson.String(value); refGrammar.MatchString(ref) {
				r.ref = ref
			} else {
				flaw = refuse(ReasonRefInvalid, "_ref must be text of 1 to 64 letters, digits, dots, dashes or underscores, beginning with a letter or digit.")
			}
		case "_inputs":
			var ok bool
			if r.inputs, ok = parseInputs(value); !ok {
				flaw = refuse(ReasonInputInvalid, fmt.Sprintf("_inputs must list at most %d objects with the id and versionHash of a memory item.", maxInputs))
			}
		default:
			rest = rest.Add(string(name), value)
		}
	}
	r.arguments, _ = record.ArgumentsOf(rest.End())
	return flaw
}

func parseInputs(text jsontext.Value) (inputs []record.Input, ok bool) {
	const mostBytes = maxInputs << 11
	if len(text) > mostBytes || text.Kind() != '[' || json.Unmarshal(text, &inputs, json.RejectUnknownMembers(true)) != nil || len(inputs) > maxInputs {
		return nil, false
	}
	for _, input := range inputs {
		if input.ID == "" || len(input.ID) > maxInputIDBytes || input.VersionHash.IsZero() {
			return nil, false
		}
	}
	return inputs, true
}

// Judge says what a policy makes of a call, with no ledger and no tool's schema.
func Judge(p *policy.Policy, tool, caller string, scopes []string, arguments []byte) policy.Verdict {
	call := Call{Caller: &auth.Caller{Subject: caller, Scopes: scopes}, Name: tool, Arguments: arguments}
	if len(arguments) > 0 && rawjson.Check(arguments) != nil {
		call.Arguments, call.Flaw = nil, unfit(errors.New("they are not valid JSON"))
	}
	return newRequest(call).ask(p)
}

func (r *request) ask(p *policy.Policy) policy.Verdict {
	if r.Flaw != nil {
		return r.denial(p, r.Flaw)
	}
	call := policy.Call{Tool: r.Name, Caller: r.Caller.Subject, Scopes: r.Caller.Scopes, Arguments: r.arguments.Exact, HasInputs: r.inputs != nil}
	if r.Tool != nil {
		call.Schema = r.Tool.Schema()
	}
	return p.Judge(call)
}

func (r *request) denial(p *policy.Policy, refusal *Refusal) policy.Verdict {
	return policy.Verdict{Mode: policy.Deny, Reason: refusal.Reason, Why: refusal.Why, KeepHash: p.KeepsHash(r.Name)}
}

// judge does all that needs no state.
func (r *request) judge(l *law) {
	if r.law == l {
		return
	}
	// Policy speaks first, so that a refusal does not tell which tools exist.
	if r.law, r.verdict = l, r.ask(l.Policy); r.verdict.Mode == policy.Deny {
		return
	}
	if r.Tool == nil {
		r.verdict = r.denial(l.Policy, refuse(ReasonUnknownTool, "No connected server has this tool; its server may be down. Use one from the tool list, or try again later."))
	} else if vetter, ok := r.Tool.(Vetter); ok {
		r.vet = vetter.Vet(r.Caller, r.arguments.Line)
	}
}

// kept gives the arguments to store beside a decision: whole, or not at all.
func (r *request) kept(verdict record.Verdict) []byte {
	size := len(r.arguments.Exact)
	switch {
	case verdict == record.Defer: // the operator must see them
	case r.verdict.KeepHash,
		r.Tool == nil && r.law.HasSecrets(), // the name may be a spelling of a tool whose arguments are secret
		size > maxKeptForAllow,
		size > maxKeptForRefusal && verdict == record.Deny:
		return nil
	}
	return r.arguments.Exact
}

func (r *request) draft(verdict record.Verdict, reason policy.Reason) *ledger.Decision {
	caller := r.Caller
	draft := &ledger.Decision{
		Tool: r.Name, Hashes: r.hashes, Policy: r.law.hash, Verdict: verdict, Reason: string(reason), Arguments: r.kept(verdict),
		Context: record.Context{
			Caller: caller.Subject, Tenant: caller.Tenant, Scopes: caller.Scopes, TokenID: caller.TokenID,
			CallerRef: r.ref, Inputs: r.inputs,
		},
	}
	if spend := r.verdict.Spend; spend != nil {
		draft.Context.Spend = &record.Spend{AmountMinor: spend.AmountMinor, Currency: spend.Currency, Payee: spend.Payee}
	}
	if r.verdict.Rule != nil {
		draft.Context.Rule = r.verdict.Rule.ID
	}
	if r.hold != nil {
		if draft.Context.Hold = r.hold.Defer.Ref; verdict == record.Allow {
			draft.Context.Approval = r.hold.Approval
		}
	}
	return draft
}
