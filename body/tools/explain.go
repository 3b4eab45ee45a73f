package tools

import (
	"errors"
	"uuid"

	"verax/body/auth"
	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/audit"
	"verax/ledger/record"
)

type explainer struct{ ledger *ledger.Ledger }

type explainArguments struct {
	Ref string `json:"ref"`
}

func (a explainArguments) check() error {
	if a.Ref == "" {
		return errors.New("ref is missing")
	}
	return nil
}

// ref reads text that is no UUID as the one that no decision has.
func (a explainArguments) ref() uuid.UUID {
	if ref, err := uuid.Parse(a.Ref); err == nil {
		return ref
	}
	return uuid.Nil()
}

func (e explainer) tool() Tool {
	const schema = `{"type":"object","properties":{"ref":{"type":"string","description":"From a refusal, or from verax/ref in an answer's _meta."}},"required":["ref"]}`
	return define("audit.explain", "Show the signed record of one of your calls: the decision, its rule, and what came of it.",
		schema, builtin[explainArguments]{vet: e.vet, run: e.run})
}

func (e explainer) vet(caller *auth.Caller, args explainArguments) verdict {
	tenant, err := audit.TenantOf(e.ledger.View(), args.ref())
	if errors.Is(err, audit.ErrNotFound) || err == nil && tenant != caller.Tenant {
		return decided(absent(err == nil))
	}
	return decided(err)
}

// A told explanation is the caller's part of one.
type told struct {
	*audit.Explanation
	Context toldContext `json:"context"`
}

type toldContext struct {
	*record.Context
	TokenID string `json:"tokenId,omitempty"` // hides the context's own
}

func (e explainer) run(permit *gate.Permit, args explainArguments) (gate.Settlement, error) {
	x, err := audit.Explain(e.ledger.View(), args.ref())
	if err != nil {
		return nil, err
	}
	if x.Context == nil || x.Context.Tenant != permit.Caller().Tenant {
		return settled(record.Failed, failure{ReasonNotFound})
	}
	x.Arguments = nil
	// The signed bytes spell the true reason, so both kinds of refusal go without them.
	if x.Record.ReasonCode = toldReason(x.Record.ReasonCode); x.Record.ReasonCode == string(ReasonNotFound) {
		x.Signed, x.RecordHash = nil, record.Hash{}
	}
	if x.Hold != nil {
		for i := range x.Hold.Events {
			x.Hold.Events[i].Reason = toldReason(x.Hold.Events[i].Reason)
		}
	}
	return settled(record.OK, told{x, toldContext{Context: x.Context}})
}

func toldReason(reason string) string {
	if reason == string(ReasonTenantMismatch) {
		return string(ReasonNotFound)
	}
	return reason
}
