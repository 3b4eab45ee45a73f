// Package pin remembers the tool definitions that each server was trusted with,
// and tells how its present ones differ.
//
// The body pins a prefix by itself once, at its first list. After that only an
// operator does, so nothing that a server sends makes the ledger grow.
package pin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"verax/body/downstream"
	"verax/ledger"
	"verax/ledger/record"
)

const (
	statePrefix = "pin/"
	// maxRecordedName keeps a server from choosing the size of an entry. The hash covers the whole name.
	maxRecordedName = 256
)

// A Set is the pins of one prefix, by the tool's real name. A tool that is no
// longer listed keeps its pin.
type Set map[string]pinned

type pinned struct {
	Hash record.Hash `json:"hash"`
	// Definition is nil if a recovery found only the entry.
	Definition []byte `json:"definition,omitzero"`
}

// Names gives the pinned tools, in order.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Holds reports whether a tool is pinned with the definition that has this hash.
func (s Set) Holds(name string, hash record.Hash) bool { return s[name].Hash == hash }

func (s Set) with(tools []*downstream.Tool) Set {
	next := Set{}
	maps.Copy(next, s)
	for _, tool := range tools {
		next[tool.Name] = pinned{tool.Hash(), tool.Definition}
	}
	return next
}

func (s Set) write(tx *ledger.Tx, by record.Actor, prefix string) error {
	action := &record.Pin{Prefix: prefix}
	for _, name := range s.Names() {
		action.Tools = append(action.Tools, record.PinnedTool{Name: fmt.Sprintf("%.*s", maxRecordedName, name), Hash: s[name].Hash})
	}
	if _, err := tx.Append(ledger.Control{By: by, Action: action}); err != nil {
		return err
	}
	return ledger.Store(tx, statePrefix+prefix, &s)
}

// Read gives the pins of each prefix that has been seen.
func Read(view *ledger.View) (map[string]Set, error) {
	sets := map[string]Set{}
	err := ledger.LoadEach(view, statePrefix, func(prefix string, set *Set) { sets[prefix] = *set })
	return sets, err
}

// A Board holds a running body's pins. It is not safe for concurrent use.
type Board struct {
	ledger *ledger.Ledger
	sets   map[string]Set
}

// Open reads the pins of a ledger.
func Open(l *ledger.Ledger) (*Board, error) {
	sets, err := Read(l.View())
	return &Board{l, sets}, err
}

// Of gives the pins of a prefix, or nil.
func (b *Board) Of(prefix string) Set { return b.sets[prefix] }

// See pins a server's tools if this is the first list under its prefix.
func (b *Board) See(server downstream.Health) error {
	if _, seen := b.sets[server.Prefix]; seen || server.Tools == nil {
		return nil
	}
	return b.pin(record.Body(), server)
}

// Accept pins a server's tools, if they still differ just as the operator was shown.
func (b *Board) Accept(by record.Actor, server downstream.Health, shown record.Hash) error {
	if now := b.Compare(server); len(now.Changes) == 0 || now.Digest != shown {
		return errors.New("nothing is pinned, since the tools or their pins have changed after they were shown; run the command again")
	}
	return b.pin(by, server)
}

func (b *Board) pin(by record.Actor, server downstream.Health) error {
	next := b.sets[server.Prefix].with(server.Tools)
	// Not to be cancelled: the board must learn of every write that lands.
	err := b.ledger.Update(context.Background(), func(tx *ledger.Tx) error { return next.write(tx, by, server.Prefix) })
	if err == nil {
		b.sets[server.Prefix] = next
	}
	return err
}

// Inherit records an old ledger's pins again, and counts their servers. It reads
// both the state and the entries, as damage may have spared only one.
func Inherit(estate ledger.Estate, by record.Actor) (int, error) {
	sets, err := Read(estate.Old)
	if err != nil {
		return 0, err
	}
	for index, err := range estate.Old.Controls(&record.Pin{}, estate.Old.Size()) { // newest first
		if err != nil {
			return 0, err
		}
		_, entry, _ := estate.Old.Entry(index) // one that cannot be read is no pin
		if action, ok := record.ActionOf[*record.Pin](entry); ok && sets[action.Prefix] == nil {
			sets[action.Prefix] = Set{}
			for _, tool := range action.Tools {
				sets[action.Prefix][tool.Name] = pinned{Hash: tool.Hash}
			}
		}
	}
	for _, prefix := range slices.Sorted(maps.Keys(sets)) {
		if err := estate.Heir.Update(context.Background(), func(tx *ledger.Tx) error { return sets[prefix].write(tx, by, prefix) }); err != nil {
			return 0, err
		}
	}
	return len(sets), nil
}
