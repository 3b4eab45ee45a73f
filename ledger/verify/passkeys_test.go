package verify

import (
	"crypto/rand"
	"fmt"
	"math"
	"strings"
	"testing"
	"uuid"

	"verax/checkpoint/must"
	"verax/ledger/passkey"
	"verax/ledger/passkey/passkeytest"
	"verax/ledger/record"
)

// A ceremony is a payment whose operator has a passkey that does not count, so that no counter hides a fault.
type ceremony struct {
	*payment
	key *passkeytest.Authenticator
}

var byKey = record.Actor{By: "laptop", Via: record.ViaPasskey}

func newAuthenticator() *passkeytest.Authenticator {
	key := passkeytest.New(byKey.By, "localhost", "http://localhost")
	key.Step = 0
	return key
}

func newCeremony(t *testing.T) ceremony {
	c := ceremony{newPayment(t), newAuthenticator()}
	c.enroll()
	return c
}

func (c ceremony) enroll() { c.control(&record.Enroll{Credential: c.key.Credential, RPID: c.key.RPID}) }
func (c ceremony) remove() { c.control(&record.Unenroll{ID: c.key.Credential.ID}) }

func (c ceremony) sign(s passkey.Statement) *record.Consent {
	nonce := []byte(rand.Text())
	return &record.Consent{Assertion: c.key.Assert(must.Get(s.Challenge(nonce))), Nonce: nonce}
}

func (c ceremony) signHold() *record.Consent {
	c.hold()
	return c.sign(passkey.Approving(origin, c.held))
}

func (c ceremony) signHalt() *record.Consent {
	index := c.halt()
	return c.sign(passkey.Resuming(origin, []passkey.Halt{{Index: index, Hash: c.next.Prev}}))
}

func (c ceremony) approveWith(consent *record.Consent) {
	c.controlBy(byKey, &record.Approve{Held: c.held, Passkey: consent})
	c.context.Approval = c.next.Prev
}

func (c ceremony) resumeWith(consent *record.Consent) {
	c.controlBy(byKey, &record.Resume{Halts: []int64{c.next.Index - 1}, Passkey: consent})
}

func (c ceremony) runUnderDemand() {
	document := []byte(`{"rules":[{"approveWith":"passkey","id":"r"}]}`)
	c.control(&record.Policy{Document: document})
	c.context.Rule = "r"
	c.history.decide(c.tool, c.arguments, c.context, func(d *record.Decision) { d.PolicyHash = record.Sum(document) })
}

func TestTheLastEntryMisusesAPasskey(t *testing.T) {
	for name, test := range map[string]struct {
		says  string
		write func(ceremony)
	}{
		"replayed approval": {"another challenge", func(c ceremony) { s := c.signHold(); c.approveWith(s); c.run(); c.hold(); c.approveWith(s) }},
		"moved approval":    {"another challenge", func(c ceremony) { s := c.signHold(); c.hold(); c.approveWith(s) }},
		"replayed resume":   {"another challenge", func(c ceremony) { s := c.signHalt(); c.resumeWith(s); c.halt(); c.resumeWith(s) }},
		"moved resume":      {"another challenge", func(c ceremony) { s := c.signHalt(); c.halt(); c.resumeWith(s) }},
		"other origin":      {"another challenge", func(c ceremony) { c.hold(); c.approveWith(c.sign(passkey.Approving("other", c.held))) }},
		"removed":           {"was removed", func(c ceremony) { s := c.signHold(); c.remove(); c.approveWith(s) }},
		"removed resumes":   {"was removed", func(c ceremony) { c.remove(); c.resumeWith(c.signHalt()) }},
		"removed since":     {"was removed", func(c ceremony) { c.approveWith(c.signHold()); c.remove(); c.run() }},
		"enrolled again":    {"enrolled before", func(c ceremony) { c.remove(); c.enroll() }},
		"stranger":          {"not enrolled", func(c ceremony) { c.key = newAuthenticator(); c.approveWith(c.signHold()) }},
		"unverified":        {"without verifying", func(c ceremony) { c.key.Flags = passkeytest.UserPresent; c.approveWith(c.signHold()) }},
		"counter":           {"counter", func(c ceremony) { c.key.Counter = 5; c.approveWith(c.signHold()); c.approveWith(c.signHold()) }},
		"no assertion":      {"has no assertion", func(c ceremony) { c.hold(); c.approveWith(nil) }},
		"other name":        {"by and via", func(c ceremony) { s := c.signHold(); c.control(&record.Approve{Held: c.held, Passkey: s}) }},
		"plain approval":    {"demands a passkey", func(c ceremony) { c.approved(); c.runUnderDemand() }},
		"no approval":       {"demands a passkey", func(c ceremony) { c.tool, c.context.Spend, c.context.Hold = "t", nil, uuid.Nil(); c.runUnderDemand() }},
	} {
		c := newCeremony(t)
		test.write(c)
		got := c.verify().Problems
		if len(got) != 1 || got[0].Check != Passkeys || got[0].Entry != c.next.Index-1 || !strings.Contains(got[0].Text, test.says) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestPinnedPasskeys(t *testing.T) {
	c := newCeremony(t)
	c.resumeWith(c.signHalt())
	c.approveWith(c.signHold())
	c.runUnderDemand()
	c.remove()
	own, other := c.key.Credential, newAuthenticator().Credential
	swapped, renamed := own, own
	swapped.PublicKey, renamed.Operator = other.PublicKey, "phone"
	for i, test := range []struct {
		pins []passkey.Credential
		want Status
	}{
		{nil, Note}, {[]passkey.Credential{own}, OK}, {[]passkey.Credential{own, other}, OK},
		{[]passkey.Credential{other}, Fail}, {[]passkey.Credential{swapped}, Fail}, {[]passkey.Credential{renamed}, Fail},
	} {
		c.options.Operators = test.pins
		if report := c.verify(); report.check(Passkeys).Status != test.want || report.OK != (test.want != Fail) {
			t.Errorf("%d: %+v, %q", i, report.check(Passkeys), report.Problems)
		}
	}
}

func TestAnAssertionAfterAPinnedRemovalFails(t *testing.T) {
	c := newCeremony(t)
	c.resumeWith(c.signHalt())
	// The fixture dates its controls at 0.
	for removedAtMs, want := range map[int64]Status{0: OK, -1: Fail, math.MaxInt64: OK} {
		file := fmt.Appendf(nil, `{"credentials":[{"id":%q,"publicKey":%q,"sub":%q,"removedAtMs":%d},{"id":"AAAA","publicKey":%[2]q,"sub":"other","removedAtMs":-1}]}`,
			c.key.Credential.ID, c.key.Credential.PublicKey, c.key.Credential.Operator, removedAtMs)
		var err error
		if c.options.Operators, c.options.Removals, err = passkey.ParseCredentials(file); err != nil {
			t.Fatal(err)
		}
		if report := c.verify(); report.check(Passkeys).Status != want {
			t.Errorf("removed at %d: %+v, %q", removedAtMs, report.check(Passkeys), report.Problems)
		}
	}
}
