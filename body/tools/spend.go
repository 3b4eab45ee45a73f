package tools

import (
	"uuid"

	"verax/body/gate"
	"verax/ledger/record"
	"verax/policy"
)

type spendArguments policy.Spend

// check has nothing to add: no policy passes a spend that it has not bounded.
func (spendArguments) check() error { return nil }

type authorization struct {
	Authorized bool      `json:"authorized"`
	Ref        uuid.UUID `json:"ref"`
	policy.Spend
}

func spendTool() Tool {
	const schema = `{"type":"object","properties":{"amountMinor":{"type":"integer","description":"In minor units: 1250 for 12.50."},` +
		`"currency":{"type":"string","description":"Three capital letters, such as USD."},"payee":{"type":"string"},` +
		`"reference":{"type":"string","description":"What it is for, such as an invoice number."}},` +
		`"required":["amountMinor","currency","payee","reference"]}`
	return define("spend", "Ask an operator to authorize a payment. It always waits for approval, and moves no money itself.", schema,
		builtin[spendArguments]{run: func(permit *gate.Permit, args spendArguments) (gate.Settlement, error) {
			return settled(record.OK, authorization{true, permit.Ref(), policy.Spend(args)})
		}})
}
