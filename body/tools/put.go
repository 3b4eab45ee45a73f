package tools

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"

	"verax/body/auth"
	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy/rawjson"
)

type putArguments struct {
	ID           string         `json:"id"`
	Body         jsontext.Value `json:"body"`
	Source       jsontext.Value `json:"source"`
	ValidFromMs  *int64         `json:"validFromMs"`
	ValidUntilMs *int64         `json:"validUntilMs"`
}

func (a putArguments) check() error {
	const maxMs = 1<<53 - 1
	switch {
	case a.Body == nil:
		return errors.New("body is missing")
	case a.Source.Kind() != '{':
		return errors.New("source must be an object that says where the body came from")
	case a.ValidUntilMs == nil || *a.ValidUntilMs < 0 || *a.ValidUntilMs > maxMs:
		return errors.New("validUntilMs must be a time in Unix milliseconds")
	case a.ValidFromMs != nil && (*a.ValidFromMs < 0 || *a.ValidFromMs >= *a.ValidUntilMs):
		return errors.New("validFromMs must be a time in Unix milliseconds before validUntilMs")
	}
	return checkID(a.ID)
}

func (a putArguments) size() int64 {
	return int64(len(a.ID) + len(a.Body) + len(a.Source) + itemOverhead)
}

type stored struct {
	OK          bool        `json:"ok"`
	ID          string      `json:"id"`
	Revision    int64       `json:"revision"`
	VersionHash record.Hash `json:"versionHash"`
}

func (m memory) putTool() Tool {
	const schema = `{"type":"object","properties":{"id":{"type":"string"},"body":{"description":"Any JSON value."},` +
		`"source":{"type":"object","description":"Where the body came from."},` +
		`"validFromMs":{"type":"integer","description":"Unix milliseconds; now if left out."},` +
		`"validUntilMs":{"type":"integer","description":"Unix milliseconds."}},"required":["id","body","source","validUntilMs"]}`
	return define("memory.put", "Store an item in your memory, or a new revision of it, with its source and the time until which it is valid.",
		schema, builtin[putArguments]{vet: m.vetPut, run: m.put})
}

// A placing is a put with the expired items that could make room for it.
type placing struct {
	shelf
	id           string
	size, quota  int64
	expired      []string
	expiredBytes int64
}

func (m memory) place(caller *auth.Caller, args putArguments) (*placing, error) {
	p, view := &placing{shelf: shelf(caller.Tenant), id: args.ID, size: args.size(), quota: m.quota}, m.ledger.View()
	used, err := loadOrZero[int64](view, p.usedKey())
	// Other puts may land before this one, so the list is made well before it is sure to be needed.
	if err == nil && used+p.size > m.quota/2 {
		p.expired, p.expiredBytes, err = p.shelf.expired(view, m.ledger.Now().UnixMilli(), used+p.size-m.quota, p.id)
	}
	return p, err
}

// shortfall gives the bytes that must be freed first, and the item that would be replaced.
func (p *placing) shortfall(tx *ledger.Tx) (bytes int64, old *label, err error) {
	if old, err = p.label(tx, p.id); err != nil {
		return 0, nil, err
	}
	growth := p.size
	if old != nil {
		growth -= old.Size
	}
	if growth <= 0 { // even under a quota that has been lowered
		return 0, old, nil
	}
	used, err := loadOrZero[int64](tx, p.usedKey())
	return used + growth - p.quota, old, err
}

// makeRoom drops as few expired items as it must, and none unless that is enough.
func (p *placing) makeRoom(tx *ledger.Tx, shortfall int64) (made bool, err error) {
	var dropped []*label
	for _, id := range p.expired {
		if shortfall <= 0 {
			break
		}
		if l, err := p.label(tx, id); err != nil {
			return false, err
		} else if l != nil && l.ValidUntilMs <= tx.Now().UnixMilli() {
			dropped, shortfall = append(dropped, l), shortfall-l.Size
		}
	}
	if shortfall > 0 {
		return false, nil
	}
	for _, l := range dropped {
		err = errors.Join(err, p.remove(tx, l))
	}
	return true, err
}

func (m memory) vetPut(caller *auth.Caller, args putArguments) verdict {
	p, err := m.place(caller, args)
	if err != nil {
		return decided(err)
	}
	return func(tx *ledger.Tx) error {
		shortfall, _, err := p.shortfall(tx)
		if err != nil || shortfall <= p.expiredBytes {
			return err
		}
		return &gate.Refusal{Reason: ReasonMemoryQuota, Why: fmt.Sprintf(
			"This item would take your memory %d bytes past its quota of %d. Store less, or put another item again with a validUntilMs in the past to free its room.",
			shortfall-p.expiredBytes, p.quota)}
	}
}

func (m memory) put(permit *gate.Permit, args putArguments) (gate.Settlement, error) {
	p, err := m.place(permit.Caller(), args)
	if err != nil {
		return nil, err
	}
	content := rawjson.Begin(make([]byte, 0, p.size)).Add("body", args.Body).Add("source", args.Source).End()
	l := label{ID: args.ID, ContentHash: record.Sum(content), Revision: 1, ValidUntilMs: *args.ValidUntilMs, Size: p.size}
	return func(tx *ledger.Tx) (gate.Effect, error) {
		shortfall, old, err := p.shortfall(tx)
		if err != nil {
			return gate.Effect{}, err
		}
		if made, err := p.makeRoom(tx, shortfall); err != nil {
			return gate.Effect{}, err
		} else if !made {
			return answer(record.Failed, failure{ReasonMemoryQuota})
		}
		if l.ValidFromMs = min(tx.Now().UnixMilli(), l.ValidUntilMs); args.ValidFromMs != nil {
			l.ValidFromMs = *args.ValidFromMs
		}
		if old != nil {
			l.Revision, err = old.Revision+1, p.remove(tx, old)
		}
		if err := errors.Join(err, l.seal(), p.add(tx, &l, content)); err != nil {
			return gate.Effect{}, err
		}
		return answer(record.OK, stored{true, l.ID, l.Revision, l.VersionHash})
	}, nil
}
