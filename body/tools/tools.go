// Package tools holds the tools that the body has built in. Their data is kept
// for each tenant in the ledger's store, and commits with their effect rows.
//
// The sequencer has every caller waiting, so a tool parses, hashes and reads what
// is large before it gets there, and leaves it only small checks and writes.
package tools

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"verax/body/auth"
	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
	"verax/policy/rawjson"
	"verax/policy/userfile"
)

// maxArgumentBytes bounds what one call can add to a commit.
const maxArgumentBytes = 1 << 20

// The reasons for which a built-in tool has a call refused.
const (
	ReasonNotFound       policy.Reason = "not-found"
	ReasonTenantMismatch policy.Reason = "tenant-mismatch"
	ReasonMemoryQuota    policy.Reason = "memory-quota"
	ReasonOutboxFull     policy.Reason = "outbox-full"
)

// A Tool is a gate.Tool with the definition that clients are shown.
type Tool struct {
	gate.Tool
	Name       string
	Definition jsontext.Value
}

// All gives every built-in tool. The quota is for each tenant.
func All(l *ledger.Ledger, memoryQuotaBytes int64) []Tool {
	m, mail := memory{l, memoryQuotaBytes}, Mailbox{l}
	return []Tool{m.getTool(), m.putTool(), mail.sendTool(), mail.readTool(), spendTool(), explainer{l}.tool()}
}

// A verdict is a tool's say in its own admission, given in the sequencer.
type verdict = func(*ledger.Tx) error

// decided is the verdict that needs nothing from the sequencer.
func decided(err error) verdict { return func(*ledger.Tx) error { return err } }

// A builtin takes arguments of type A. Both of its functions run outside the sequencer.
type builtin[A arguments] struct {
	schema *policy.Schema
	vet    func(*auth.Caller, A) verdict // may be nil
	run    func(*gate.Permit, A) (gate.Settlement, error)
}

// arguments say what is wrong with their values.
type arguments interface{ check() error }

func define[A arguments](name, description, schema string, b builtin[A]) Tool {
	b.schema = policy.ParseSchema([]byte(schema))
	definition := rawjson.Begin(nil).AddString("name", name).AddString("description", description).Add("inputSchema", []byte(schema))
	return Tool{b, name, definition.End()}
}

func (b builtin[A]) Schema() *policy.Schema { return b.schema }

func (b builtin[A]) Vet(caller *auth.Caller, text []byte) func(*ledger.Tx) error {
	args, err := decode[A](text)
	if err != nil {
		return decided(&gate.Refusal{Reason: gate.ReasonArgumentsInvalid, Why: fmt.Sprintf("Correct the arguments and call again: %.400v.", err)})
	}
	if b.vet == nil {
		return decided(nil)
	}
	return b.vet(caller, args)
}

func (b builtin[A]) Run(_ context.Context, permit *gate.Permit) (settle gate.Settlement) {
	args, err := decode[A](permit.Arguments())
	if err == nil {
		settle, err = b.run(permit, args)
	}
	if err != nil {
		return func(*ledger.Tx) (gate.Effect, error) { return gate.Effect{}, err }
	}
	return settle
}

func decode[A arguments](text []byte) (args A, err error) {
	if len(text) > maxArgumentBytes {
		return args, fmt.Errorf("they are larger than %d KiB", maxArgumentBytes>>10)
	}
	err = userfile.DecodeJSON(text, &args)
	if mistake, ok := errors.AsType[*userfile.Mistake](err); ok {
		return args, fmt.Errorf("%.80q: %s", mistake.Key, mistake.Problem)
	} else if err != nil {
		return args, err
	}
	return args, args.check()
}

// A failure is the answer of a call that was allowed, and then lost a race.
type failure struct {
	Error policy.Reason `json:"error"`
}

// absent refuses a call for what the tenant does not have. Only the ledger
// learns whether another tenant has it.
func absent(foreign bool) *gate.Refusal {
	effect, _ := answer(record.Failed, failure{ReasonNotFound}) // always marshals
	if foreign {
		return &gate.Refusal{Reason: ReasonTenantMismatch, Result: effect.Result}
	}
	return &gate.Refusal{Reason: ReasonNotFound, Result: effect.Result}
}

// answer wraps a value as one text block of JSON.
func answer[T any](outcome record.Outcome, value T) (gate.Effect, error) {
	text, err := json.Marshal(value)
	result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":%t}`,
		rawjson.AppendString(nil, string(text)), outcome != record.OK)
	return gate.Effect{Outcome: outcome, Result: result}, err
}

// settled is the end of a run that writes nothing.
func settled[T any](outcome record.Outcome, value T) (gate.Settlement, error) {
	effect, err := answer(outcome, value)
	return gate.Settled(effect), err
}

// loadOrZero reads state whose absence means the zero value.
func loadOrZero[T any](from ledger.Getter, key string) (value T, err error) {
	stored, err := ledger.Load[T](from, key)
	if stored != nil {
		value = *stored
	}
	return value, err
}
