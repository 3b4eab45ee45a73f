package record

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
)

// A Control records something that the body or an operator did.
type Control struct {
	Place
	AtMs int64
	Actor
	Action Action
}

// An Actor is who did something, and how they were known.
type Actor struct {
	By  string `json:"by"`
	Via string `json:"via"`
}

// Body is the actor of what the body does by itself.
func Body() Actor { return Actor{By: "verax", Via: "body"} }

// An Action is one of the pointer types in actions.go. Its fields are the control's details.
type Action interface{ Name() string }

type wireControl struct {
	Place
	AtMs int64 `json:"atMs"`
	Actor
	Action  string         `json:"action"`
	Details jsontext.Value `json:"details"`
}

// Payload gives the bytes to sign: the exact form of the control's JSON.
func (c *Control) Payload() ([]byte, error) {
	details, err := json.Marshal(c.Action)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(wireControl{c.Place, c.AtMs, c.Actor, c.Action.Name(), details})
	if err != nil {
		return nil, err
	}
	return Exact(encoded)
}

// ParseControl decodes a payload. An action that this version does not know is
// an error, since it could change the meaning of the entries after it.
func ParseControl(payload []byte) (*Control, error) {
	var wire wireControl
	if err := json.Unmarshal(payload, &wire); err != nil {
		return nil, err
	}
	c := &Control{wire.Place, wire.AtMs, wire.Actor, newAction(wire.Action)}
	if c.Action == nil {
		return nil, fmt.Errorf("unknown control action %.80q: a newer verax may know it", wire.Action)
	}
	if err := json.Unmarshal(wire.Details, c.Action, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("details of %s: %w", wire.Action, err)
	}
	if again, err := c.Payload(); err != nil || !bytes.Equal(again, payload) {
		return nil, errSpelling
	}
	return c, nil
}
