package record

import (
	"bytes"
	"encoding/json/v2"
	"uuid"
)

// A Context lies beside a decision, whose inputsHash binds it: who called, and
// what the decision rested on.
//
// Its fields are in the order of their names and hold no large numbers, so that
// plain marshalling gives the RFC 8785 form.
type Context struct {
	// Approval is the Sum of the approve entry that an allow spends.
	Approval Hash `json:"approval,omitzero"`
	// ArgumentsHash is the exact hash: the Sum of the arguments' exact form.
	ArgumentsHash Hash   `json:"argumentsHash"`
	ArgumentsKept bool   `json:"argumentsKept"`
	Caller        string `json:"caller"`
	// CallerRef is the call's _ref.
	CallerRef string `json:"callerRef,omitempty"`
	// Hold is the ref of the defer that an allow or a refusal follows from.
	Hold    uuid.UUID `json:"hold,omitzero"`
	Inputs  []Input   `json:"inputs,omitempty"`
	Rule    string    `json:"rule,omitempty"`
	Scopes  []string  `json:"scopes"`
	Spend   *Spend    `json:"spend,omitzero"`
	Tenant  string    `json:"tenant"`
	TokenID string    `json:"tokenId"`
}

// An Input is a memory item that a call relied on.
type Input struct {
	ID          string `json:"id"`
	VersionHash Hash   `json:"versionHash"`
}

// A Spend is the payment that a call asks to have authorized. Its reference is free
// text, so it stays in the arguments, which an export can leave out.
type Spend struct {
	AmountMinor int64  `json:"amountMinor"`
	Currency    string `json:"currency"`
	Payee       string `json:"payee"`
}

// Bytes gives the form that is stored and hashed.
func (c *Context) Bytes() ([]byte, error) { return json.Marshal(c) }

// ParseContext accepts only what Bytes would write.
func ParseContext(stored []byte) (*Context, error) {
	var c Context
	if err := json.Unmarshal(stored, &c, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if again, err := c.Bytes(); err != nil || !bytes.Equal(again, stored) {
		return nil, errSpelling
	}
	return &c, nil
}
