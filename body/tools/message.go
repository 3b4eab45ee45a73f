package tools

import (
	"encoding/json/v2"
	"errors"
	"strings"
	"unicode"
	"uuid"

	"verax/body/auth"
	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/record"
)

type sendArguments struct {
	To   string `json:"to"`
	Text string `json:"text"`
}

func (a sendArguments) check() error {
	const maxAddressBytes = 2048
	separates := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(` ,;|<>"\`, r) }
	if a.To == "" || len(a.To) > maxAddressBytes || strings.ContainsFunc(a.To, separates) || strings.Count(a.To, "@") > 1 {
		return errors.New("to must be exactly one address, such as name@example.com, with no display name")
	}
	return checkText(a.Text)
}

func (m Mailbox) encode(args sendArguments, ref uuid.UUID) ([]byte, error) {
	return json.Marshal(Message{AtMs: m.Ledger.Now().UnixMilli(), To: args.To, Ref: ref, Text: args.Text})
}

type queued struct {
	Queued bool      `json:"queued"`
	Ref    uuid.UUID `json:"ref"`
}

func (m Mailbox) sendTool() Tool {
	const schema = `{"type":"object","properties":{"to":{"type":"string","description":"One address."},"text":{"type":"string"}},"required":["to","text"]}`
	return define("message.send", "Queue a message in your outbox, from which the operator takes it.",
		schema, builtin[sendArguments]{vet: m.vetSend, run: m.send})
}

func (m Mailbox) vetSend(caller *auth.Caller, args sendArguments) verdict {
	message, err := m.encode(args, uuid.Max()) // as long as it will be under its own ref
	if err != nil {
		return decided(err)
	}
	return func(tx *ledger.Tx) error {
		b, err := loadOrZero[boxes](tx, boxesPrefix+caller.Tenant)
		if err != nil || b.Outbox.fits(len(message)) {
			return err
		}
		return &gate.Refusal{Reason: ReasonOutboxFull, Why: "Your outbox is full. Send again once the operator has taken messages out."}
	}
}

func (m Mailbox) send(permit *gate.Permit, args sendArguments) (gate.Settlement, error) {
	message, err := m.encode(args, permit.Ref())
	if err != nil {
		return nil, err
	}
	sent, err := settled(record.OK, queued{true, permit.Ref()})
	return func(tx *ledger.Tx) (gate.Effect, error) {
		caller := permit.Caller()
		if _, err := deliver(tx, caller.Tenant, caller.Subject, Outbox, message); errors.Is(err, errBoxFull) {
			return answer(record.Failed, failure{ReasonOutboxFull})
		} else if err != nil {
			return gate.Effect{}, err
		}
		return sent(tx)
	}, err
}

type noArguments struct{}

func (noArguments) check() error { return nil }

func (m Mailbox) readTool() Tool {
	return define("message.read", "List the messages in your inbox, oldest first. They stay there until the operator takes them out.",
		`{"type":"object","properties":{}}`, builtin[noArguments]{run: m.read})
}

func (m Mailbox) read(permit *gate.Permit, _ noArguments) (gate.Settlement, error) {
	caller := permit.Caller()
	messages, err := m.Read(caller.Tenant, Inbox)
	if err != nil {
		return nil, err
	}
	listed, err := settled(record.OK, messages)
	return func(tx *ledger.Tx) (gate.Effect, error) {
		// The operator is shown, by name, whoever has looked for mail.
		b, err := loadOrZero[boxes](tx, boxesPrefix+caller.Tenant)
		if err == nil && b.Caller != caller.Subject {
			b.Caller = caller.Subject
			err = ledger.Store(tx, boxesPrefix+caller.Tenant, &b)
		}
		if err != nil {
			return gate.Effect{}, err
		}
		return listed(tx)
	}, err
}
