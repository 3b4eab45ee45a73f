package audit

import (
	"encoding/json/jsontext"
	"uuid"

	"verax/ledger/record"
	"verax/ledger/verify"
)

// An Explanation is all that a ledger holds about one decision.
type Explanation struct {
	Ref        uuid.UUID     `json:"ref"`
	Entry      int64         `json:"entry"`
	Record     record.Claims `json:"record"`
	RecordHash record.Hash   `json:"recordHash,omitzero"`
	// Signed is the entry itself: a COSE_Sign1.
	Signed []byte `json:"signed,omitzero"`
	// Context is nil, and Arguments too, if a finding says that they are not the decision's own.
	Context *record.Context `json:"context"`
	// Arguments are in their exact form, if they were kept.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Rule is nil if none decided.
	Rule *Rule `json:"rule"`
	// Effect is nil unless the call was allowed.
	Effect *Effect `json:"effect"`
	// WitnessClass is empty while there is no row.
	WitnessClass verify.Class `json:"witnessClass,omitempty"`
	// Hold is nil unless the decision is a defer or follows from one.
	Hold *Hold `json:"hold,omitzero"`
	// Findings say what is wrong with the entries that were read.
	Findings  []verify.Problem `json:"findings"`
	TrustRoot TrustRoot        `json:"trustRoot"`
}

// A Rule is as it was written in the policy then in force.
type Rule struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// An Effect is what came of an allow. One in flight has only its Outcome.
type Effect struct {
	Outcome    record.Outcome `json:"outcome"`
	Entry      int64          `json:"entry,omitzero"`
	AtMs       int64          `json:"atMs,omitzero"`
	ResultHash record.Hash    `json:"resultHash,omitzero"`
}

// A Hold is the story of a held call, from its defer on.
type Hold struct {
	Ref    uuid.UUID `json:"ref"`
	Events []Event   `json:"events"`
	// MoreRefusals counts the denials that Events leaves out. They are checked like the rest.
	MoreRefusals int `json:"moreRefusals,omitzero"`
}

// An Event is a decision, with a Ref and a Reason, or a control, with who did it.
type Event struct {
	Entry int64 `json:"entry"`
	AtMs  int64 `json:"atMs"`
	// What is defer, allow, deny, approve, reject, expire or revoke.
	What   string `json:"what"`
	Ref    string `json:"ref,omitempty"`
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"`
	Via    string `json:"via,omitempty"`
}

// A TrustRoot names the keys under which the signatures were checked, and where they came from.
type TrustRoot struct {
	Origin        string `json:"origin"`
	RecordKey     string `json:"recordKey"`
	EffectKey     string `json:"effectKey"`
	CheckpointKey string `json:"checkpointKey"`
	// WitnessKey is that of the witness that gave the row its class.
	WitnessKey string `json:"witnessKey,omitempty"`
	Source     string `json:"source"`
}
