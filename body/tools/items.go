package tools

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"verax/ledger"
	"verax/ledger/record"
)

// itemOverhead is charged for each item, for its keys and its label.
const itemOverhead = 256

// A label is all that the sequencer reads of a memory item. The content lies under another key.
type label struct {
	ID           string      `json:"id"`
	ContentHash  record.Hash `json:"contentHash"`
	Revision     int64       `json:"revision"`
	ValidFromMs  int64       `json:"validFromMs"`
	ValidUntilMs int64       `json:"validUntilMs"`
	// Size is what counts against the quota.
	Size int64 `json:"size"`
	// VersionHash is the Sum of the other fields.
	VersionHash record.Hash `json:"versionHash,omitzero"`
}

func (l *label) seal() error {
	encoded, err := json.Marshal(l)
	l.VersionHash = record.Sum(encoded)
	return err
}

// A shelf is one tenant's items. It is that tenant's key.
type shelf string

func (s shelf) labelKey(id string) string   { return "memory/" + string(s) + "/" + id }
func (s shelf) contentKey(id string) string { return "memory-content/" + string(s) + "/" + id }
func (s shelf) usedKey() string             { return "memory-used/" + string(s) }
func (s shelf) duePrefix() string           { return "memory-due/" + string(s) + "/" }

// dueKey orders the items by expiry. Its value is the item's size.
func (s shelf) dueKey(ms int64, id string) string {
	return fmt.Sprintf("%s%016x/%s", s.duePrefix(), ms, id)
}

// ownersKey counts the tenants that have an item of this id.
func ownersKey(id string) string { return "memory-owners/" + id }

// label gives nil if the tenant has no such item.
func (s shelf) label(from ledger.Getter, id string) (*label, error) {
	return ledger.Load[label](from, s.labelKey(id))
}

// add stores an item whose id is not on the shelf.
func (s shelf) add(tx *ledger.Tx, l *label, content []byte) error {
	tx.Set(s.contentKey(l.ID), content)
	return errors.Join(ledger.Store(tx, s.labelKey(l.ID), l), ledger.Store(tx, s.dueKey(l.ValidUntilMs, l.ID), &l.Size),
		count(tx, s.usedKey(), l.Size), count(tx, ownersKey(l.ID), 1))
}

func (s shelf) remove(tx *ledger.Tx, l *label) error {
	tx.Set(s.contentKey(l.ID), nil)
	tx.Set(s.labelKey(l.ID), nil)
	tx.Set(s.dueKey(l.ValidUntilMs, l.ID), nil)
	return errors.Join(count(tx, s.usedKey(), -l.Size), count(tx, ownersKey(l.ID), -1))
}

func count(tx *ledger.Tx, key string, change int64) error {
	total, err := loadOrZero[int64](tx, key)
	if total += change; err != nil || total == 0 {
		tx.Set(key, nil) // an error discards this
		return err
	}
	return ledger.Store(tx, key, &total)
}

// expired lists items other than except whose time has passed, oldest first. It
// stops once they free need bytes and make a batch, which leaves enough for calls that race.
func (s shelf) expired(view *ledger.View, nowMs, need int64, except string) (ids []string, bytes int64, err error) {
	const batch = 128
	end := s.dueKey(nowMs+1, "")
	for state, err := range view.States(s.duePrefix()) {
		if err != nil {
			return nil, 0, err
		}
		if state.Key >= end || bytes >= need && len(ids) >= batch {
			break
		}
		size, err := ledger.Decode[int64](state)
		if err != nil {
			return nil, 0, err
		}
		if _, id, _ := strings.Cut(state.Key[len(s.duePrefix()):], "/"); id != except {
			ids, bytes = append(ids, id), bytes+*size
		}
	}
	return ids, bytes, nil
}

// InputValid reports whether a tenant has that version of an item, valid now.
func InputValid(tx *ledger.Tx, tenant string, input record.Input) (bool, error) {
	l, err := shelf(tenant).label(tx, input.ID)
	now := tx.Now().UnixMilli()
	return l != nil && l.VersionHash == input.VersionHash && l.ValidFromMs <= now && now < l.ValidUntilMs, err
}
