package tools

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"

	"verax/body/auth"
	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/record"
)

const maxIDBytes = 256

type memory struct {
	ledger *ledger.Ledger
	quota  int64
}

// content is the large part of an item.
type content struct {
	Body   jsontext.Value `json:"body"`
	Source jsontext.Value `json:"source"`
}

// An item has no content outside its time, when that must not be relied on.
type item struct {
	ID           string         `json:"id"`
	Stale        bool           `json:"stale,omitzero"`
	NotYetValid  bool           `json:"notYetValid,omitzero"`
	Body         jsontext.Value `json:"body,omitzero"`
	Source       jsontext.Value `json:"source,omitzero"`
	ValidFromMs  int64          `json:"validFromMs"`
	ValidUntilMs int64          `json:"validUntilMs"`
	Revision     int64          `json:"revision,omitzero"`
	VersionHash  record.Hash    `json:"versionHash,omitzero"`
}

func checkID(id string) error {
	if id == "" || len(id) > maxIDBytes {
		return fmt.Errorf("id must be text of 1 to %d bytes", maxIDBytes)
	}
	return nil
}

type getArguments struct {
	ID string `json:"id"`
}

func (a getArguments) check() error { return checkID(a.ID) }

func (m memory) getTool() Tool {
	const schema = `{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}`
	return define("memory.get", "Read an item from your memory. Outside its time of validity it answers stale or notYetValid.",
		schema, builtin[getArguments]{vet: vetGet, run: m.get})
}

func vetGet(caller *auth.Caller, args getArguments) verdict {
	key := shelf(caller.Tenant).labelKey(args.ID)
	return func(tx *ledger.Tx) error {
		if own, err := tx.Get(key); own != nil || err != nil {
			return err
		}
		owners, err := tx.Get(ownersKey(args.ID))
		if err != nil {
			return err
		}
		return absent(owners != nil)
	}
}

func (m memory) get(permit *gate.Permit, args getArguments) (gate.Settlement, error) {
	s, view := shelf(permit.Caller().Tenant), m.ledger.View()
	l, err := s.label(view, args.ID)
	for l != nil {
		now := m.ledger.Now().UnixMilli()
		it := item{ID: l.ID, ValidFromMs: l.ValidFromMs, ValidUntilMs: l.ValidUntilMs}
		if it.Stale = now >= l.ValidUntilMs; it.Stale || now < l.ValidFromMs {
			it.NotYetValid = !it.Stale
			return settled(record.OK, it)
		}
		raw, readErr := view.Get(s.contentKey(l.ID))
		if readErr != nil {
			return nil, readErr
		}
		if record.Sum(raw) == l.ContentHash {
			c, err := ledger.Decode[content](ledger.State{Key: s.contentKey(l.ID), Value: raw})
			if err != nil {
				return nil, err
			}
			it.Body, it.Source, it.Revision, it.VersionHash = c.Body, c.Source, l.Revision, l.VersionHash
			return settled(record.OK, it)
		}
		// A put has come between the two reads, unless the label is still the same.
		before := l.VersionHash
		if l, err = s.label(view, args.ID); l != nil && l.VersionHash == before {
			return nil, fmt.Errorf("the content of memory item %s is not what its label names", before)
		}
	}
	settle, settleErr := settled(record.Failed, failure{ReasonNotFound})
	return settle, cmp.Or(err, settleErr)
}
