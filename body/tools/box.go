package tools

import (
	"cmp"
	"fmt"
	"unicode/utf8"
	"uuid"

	"verax/ledger"
	"verax/ledger/record"
)

// The bounds of one message, and of one box.
const (
	maxTextBytes   = 64 << 10
	maxBoxMessages = 1000
	maxBoxBytes    = 4 << 20
)

var errBoxFull = fmt.Errorf("the box is full, at %d messages or %d MiB; take some out", maxBoxMessages, maxBoxBytes>>20)

// A Box is one of a tenant's two.
type Box string

// An operator fills the inbox, and message.send the outbox.
const (
	Inbox  Box = "inbox"
	Outbox Box = "outbox"
)

// A Message has From in an inbox, and To and the Ref of its allow in an outbox.
type Message struct {
	// Seq counts from 1 in each box, and is never used twice. It is stored in the key.
	Seq  int64     `json:"seq,omitzero"`
	AtMs int64     `json:"atMs"`
	From string    `json:"from,omitempty"`
	To   string    `json:"to,omitempty"`
	Ref  uuid.UUID `json:"ref,omitzero"`
	Text string    `json:"text"`

	size int64 // as stored
}

// A tally is all that adding a message has to read. The box holds those after Taken, up to Added.
type tally struct {
	Added int64 `json:"added"`
	Taken int64 `json:"taken"`
	Bytes int64 `json:"bytes"`
}

func (t *tally) fits(size int) bool {
	return t.Added-t.Taken < maxBoxMessages && t.Bytes+int64(size) <= maxBoxBytes
}

// boxes are a tenant's tallies.
type boxes struct {
	Caller string `json:"caller"`
	Inbox  tally  `json:"inbox"`
	Outbox tally  `json:"outbox"`
}

func (b *boxes) of(box Box) *tally {
	if box == Inbox {
		return &b.Inbox
	}
	return &b.Outbox
}

const boxesPrefix = "mailbox/"

func messagePrefix(tenant string, box Box) string { return "mail/" + tenant + "/" + string(box) + "/" }

func messageKey(tenant string, box Box, seq int64) string {
	return fmt.Sprintf("%s%016x", messagePrefix(tenant, box), seq)
}

// deliver adds a marshalled Message to a box, and gives its Seq.
func deliver(tx *ledger.Tx, tenant, caller string, box Box, message []byte) (int64, error) {
	b, err := loadOrZero[boxes](tx, boxesPrefix+tenant)
	if err != nil {
		return 0, err
	}
	t := b.of(box)
	if !t.fits(len(message)) {
		return 0, errBoxFull
	}
	b.Caller, t.Added, t.Bytes = cmp.Or(caller, b.Caller), t.Added+1, t.Bytes+int64(len(message))
	tx.Set(messageKey(tenant, box, t.Added), message)
	return t.Added, ledger.Store(tx, boxesPrefix+tenant, &b)
}

func checkText(text string) error {
	if text == "" || len(text) > maxTextBytes || !utf8.ValidString(text) {
		return fmt.Errorf("text must be UTF-8 of 1 byte to %d KiB", maxTextBytes>>10)
	}
	return nil
}

func checkBox(tenant string, box Box) error {
	if _, err := record.ParseHash(tenant); err != nil {
		return fmt.Errorf("the tenant key %w", err)
	}
	if box != Inbox && box != Outbox {
		return fmt.Errorf("%.40q is no box; there are %s and %s", box, Inbox, Outbox)
	}
	return nil
}
