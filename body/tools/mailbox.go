package tools

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"verax/ledger"
	"verax/ledger/record"
)

// recentEntries is how far back Tenants looks for callers.
const recentEntries = 10_000

// A Mailbox is the operator's side of all tenants' boxes.
type Mailbox struct{ Ledger *ledger.Ledger }

// A Tenant is listed with the number of messages in its boxes.
type Tenant struct {
	Key string `json:"tenant"`
	// Caller is empty for a tenant that has been sent mail and has not called.
	Caller string `json:"caller"`
	Inbox  int64  `json:"inbox"`
	Outbox int64  `json:"outbox"`
}

// Tenants lists, by caller, those that have had mail or looked for it, and those
// with a call among the newest 10,000 entries.
func (m Mailbox) Tenants() ([]Tenant, error) {
	view, byKey := m.Ledger.View(), map[string]Tenant{}
	err := ledger.LoadEach(view, boxesPrefix, func(key string, b *boxes) {
		byKey[key] = Tenant{key, b.Caller, b.Inbox.Added - b.Inbox.Taken, b.Outbox.Added - b.Outbox.Taken}
	})
	if err != nil {
		return nil, err
	}
	for stored, err := range view.Entries(view.Size()-recentEntries, view.Size()) {
		if err != nil {
			return nil, err
		}
		if len(stored.Context) == 0 {
			continue
		}
		var call record.Context
		if err := json.Unmarshal(stored.Context, &call); err != nil {
			return nil, fmt.Errorf("the context of entry %d: %w", stored.Index, err)
		}
		tenant := byKey[call.Tenant]
		tenant.Key, tenant.Caller = call.Tenant, call.Caller
		byKey[call.Tenant] = tenant
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b Tenant) int {
		return cmp.Or(cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Key, b.Key))
	}), nil
}

// Read gives a box's messages, oldest first, and leaves them there.
func (m Mailbox) Read(tenant string, box Box) (messages []Message, err error) {
	if err := checkBox(tenant, box); err != nil {
		return nil, err
	}
	prefix := messagePrefix(tenant, box)
	for state, err := range m.Ledger.View().States(prefix) {
		if err != nil {
			return nil, err
		}
		message, err := ledger.Decode[Message](state)
		if err != nil {
			return nil, err
		}
		if message.Seq, err = strconv.ParseInt(state.Key[len(prefix):], 16, 64); err != nil {
			return nil, err
		}
		message.size = int64(len(state.Value))
		messages = append(messages, *message)
	}
	return messages, nil
}

// Take removes and gives the messages whose Seq is at most through. Passing the
// last Seq that Read gave loses none that came since; math.MaxInt64 empties the box.
func (m Mailbox) Take(ctx context.Context, by record.Actor, tenant string, box Box, through int64) (taken []Message, err error) {
	if taken, err = m.Read(tenant, box); err != nil {
		return nil, err
	}
	err = m.Ledger.Update(ctx, func(tx *ledger.Tx) error {
		b, err := loadOrZero[boxes](tx, boxesPrefix+tenant)
		if err != nil {
			return err
		}
		t := b.of(box)
		// Another operator may have taken some since they were read.
		taken = slices.DeleteFunc(taken, func(message Message) bool { return message.Seq <= t.Taken || message.Seq > through })
		if len(taken) == 0 {
			return nil
		}
		for _, message := range taken {
			tx.Set(messageKey(tenant, box, message.Seq), nil)
			t.Taken, t.Bytes = message.Seq, t.Bytes-message.size
		}
		_, err = tx.Append(ledger.Control{By: by, Action: &record.Mail{Tenant: tenant, Box: string(box), Taken: len(taken)}})
		return errors.Join(err, ledger.Store(tx, boxesPrefix+tenant, &b))
	})
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// Put adds a message from an operator to a tenant's inbox. The ledger gets its hash.
func (m Mailbox) Put(ctx context.Context, by record.Actor, tenant, text string) (Message, error) {
	if err := cmp.Or(checkBox(tenant, Inbox), checkText(text)); err != nil {
		return Message{}, err
	}
	message := Message{AtMs: m.Ledger.Now().UnixMilli(), From: by.By, Text: text}
	encoded, err := json.Marshal(message)
	if err != nil {
		return Message{}, err
	}
	control := ledger.Control{By: by, Action: &record.Mail{Tenant: tenant, Box: string(Inbox), Put: record.Sum(encoded)}}
	err = m.Ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		if message.Seq, err = deliver(tx, tenant, "", Inbox, encoded); err == nil {
			_, err = tx.Append(control)
		}
		return err
	})
	return message, err
}
