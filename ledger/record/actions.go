package record

import (
	"encoding/json/jsontext"
	"uuid"

	"verax/checkpoint"
)

// newAction gives empty details for the action of that name, or nil.
func newAction(name string) Action {
	for _, action := range []Action{
		&Genesis{}, &Start{}, &Stop{}, &Policy{}, &Downstreams{}, &Pin{},
		&Approve{}, &Reject{}, &Expire{}, &Halt{}, &Resume{}, &Revoke{}, &Throttled{}, &Mail{},
		&Maintenance{}, &Watcher{}, &Enroll{}, &Unenroll{},
	} {
		if action.Name() == name {
			return action
		}
	}
	return nil
}

// Genesis is the first entry of a ledger, and no other.
type Genesis struct {
	Origin string     `json:"origin"`
	Format int        `json:"format"`
	Keys   PublicKeys `json:"keys"`
	// Previous is set in a ledger that a recovery began.
	Previous *Previous `json:"previous,omitzero"`
}

// Start says that a body has opened the ledger. No allow is open across it.
type Start struct {
	PID int `json:"pid"`
	// PrevBeatAtMs is the last heartbeat before it, and GapMs the time since. Both are null at the first.
	PrevBeatAtMs *int64 `json:"prevBeatAtMs"`
	GapMs        *int64 `json:"gapMs"`
}

// Stop says that a body has closed the ledger in good order. No allow is open across it.
type Stop struct{}

// Policy puts a document in force. Each decision's policyHash is the SumJSON of
// the last one before it.
type Policy struct {
	Document jsontext.Value `json:"document"`
}

// Downstreams says which tool servers the body uses from here on.
type Downstreams struct {
	Servers []Server `json:"servers"`
}

// A Server is named by what it runs or the host that it is on. Its arguments,
// path, environment and headers can hold secrets, and stay out.
type Server struct {
	Prefix  string `json:"prefix"`
	Command string `json:"command,omitempty"`
	Host    string `json:"host,omitempty"`
}

// Pin lists every definition under which a server's tools are served from here on.
type Pin struct {
	Prefix string       `json:"prefix"`
	Tools  []PinnedTool `json:"tools"`
}

// A PinnedTool is a tool's real name, and the Sum of the Exact form of its definition.
type PinnedTool struct {
	Name string `json:"name"`
	Hash Hash   `json:"hash"`
}

// Held names a defer by its ref and its record hash.
type Held struct {
	Hold     uuid.UUID `json:"hold"`
	HoldHash Hash      `json:"holdHash"`
}

// Approve lets a held call run once.
type Approve struct {
	Held
	Passkey *Consent `json:"passkey,omitzero"`
}

// Reject ends a hold, approved or not, by an operator's word.
type Reject struct{ Held }

// Expire ends a hold, approved or not, whose time has passed.
type Expire struct{ Held }

// Halt refuses every call until a Resume lifts it.
type Halt struct {
	Reason string `json:"reason"`
	// Order is the id of the pause order, and OrderedAtMs the time that it states.
	Order       string `json:"order"`
	OrderedAtMs int64  `json:"orderedAtMs,omitzero"`
	// Signed is the order itself, if a watchdog signed it.
	Signed []byte `json:"signed,omitzero"`
}

// Resume lifts the halts at these indexes. Any other stays in force.
type Resume struct {
	Halts   []int64  `json:"halts"`
	Passkey *Consent `json:"passkey,omitzero"`
}

// Revoke refuses a token from here on, and ends the holds that it opened.
type Revoke struct {
	TokenID string      `json:"tokenId"`
	Holds   []uuid.UUID `json:"holds"`
}

// Throttled counts a tenant's calls that were turned away with no record of their
// own, because it had used up its budget of refusals.
type Throttled struct {
	Tenant  string `json:"tenant"`
	Caller  string `json:"caller"`
	Count   int64  `json:"count"`
	SinceMs int64  `json:"sinceMs"`
}

// Mail says that an operator put a message in one of a tenant's boxes, or took some out.
type Mail struct {
	Tenant string `json:"tenant"`
	Box    string `json:"box"`
	// Put is the Sum of the message that was put in.
	Put   Hash `json:"put,omitzero"`
	Taken int  `json:"taken,omitzero"`
}

// Maintenance tells watchers that the body may be stopped from now until then.
type Maintenance struct {
	UntilMs int64 `json:"untilMs"`
}

// A Role is what a watcher does.
type Role string

// The three watchers.
const (
	Watchdog   Role = "watchdog"
	Witness    Role = "witness"
	Watchtower Role = "watchtower"
)

// Watcher notes a key that has shown itself in a role. It gives the key no power.
type Watcher struct {
	Role Role                 `json:"role"`
	Key  checkpoint.PublicKey `json:"key"`
}

// ActionOf gives an entry's action, if it is a control of that type.
func ActionOf[A Action](e Entry) (action A, ok bool) {
	if e.Control != nil {
		action, ok = e.Control.Action.(A)
	}
	return action, ok
}

// Mentions gives the refs of the holds that an action is about.
func Mentions(action Action) []uuid.UUID {
	switch action := action.(type) {
	case interface{ held() Held }:
		return []uuid.UUID{action.held().Hold}
	case *Revoke:
		return action.Holds
	}
	return nil
}

func (h Held) held() Held { return h }

func (*Genesis) Name() string     { return "genesis" }
func (*Start) Name() string       { return "start" }
func (*Stop) Name() string        { return "stop" }
func (*Policy) Name() string      { return "policy" }
func (*Downstreams) Name() string { return "downstreams" }
func (*Pin) Name() string         { return "pin" }
func (*Approve) Name() string     { return "approve" }
func (*Reject) Name() string      { return "reject" }
func (*Expire) Name() string      { return "expire" }
func (*Halt) Name() string        { return "halt" }
func (*Resume) Name() string      { return "resume" }
func (*Revoke) Name() string      { return "revoke" }
func (*Throttled) Name() string   { return "throttled" }
func (*Mail) Name() string        { return "mail" }
func (*Maintenance) Name() string { return "maintenance" }
func (*Watcher) Name() string     { return "watcher" }
