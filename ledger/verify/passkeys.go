package verify

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"verax/ledger/passkey"
	"verax/ledger/record"
)

// maxPasskeys bounds the memory that a ledger of enrolments alone can take.
const maxPasskeys = 1 << 14

type enrolment struct {
	record.Enroll
	removedIn int64 // the index of the unenroll, or 0
	signed    bool
}

// passkeys checks each assertion under the key enrolled at its place, and that one is
// there wherever a control or a rule says so. It reads holds before approvals ends them.
type passkeys struct {
	pins     []passkey.Credential
	removals []passkey.Removal
	holds    *approvals
	// excerpt means that the entries have gaps, in which a removal could lie.
	excerpt bool

	origin    string
	enrolled  map[string]*enrolment // by id
	halts     map[int64]record.Hash // those in force
	demanding map[string]bool       // by the id of a rule in force

	signed, unsigned int64
}

func newPasskeys(options Options, holds *approvals) *passkeys {
	return &passkeys{pins: options.Operators, removals: options.Removals, holds: holds, enrolled: map[string]*enrolment{}, halts: map[int64]record.Hash{}}
}

func (c *passkeys) see(e *entry, f *findings) {
	var err error
	if e.Control != nil {
		err = c.seeControl(e)
	} else if e.context != nil && e.Decision.Verdict == record.Allow {
		err = c.seeAllow(e.context)
	}
	if err != nil {
		f.add(e.problem(Passkeys, "%v", err))
	}
}

func (c *passkeys) seeControl(e *entry) error {
	if e.Control.Via == record.ViaPasskey && record.ConsentOf(e.action()) == nil {
		return errors.New("it is said to be by a passkey, and has no assertion")
	}
	switch action := e.action().(type) {
	case *record.Genesis:
		c.origin = action.Origin
	case *record.Policy:
		c.seePolicy(action)
	case *record.Enroll:
		return c.seeEnroll(action)
	case *record.Unenroll:
		key, err := c.find(action.ID)
		if err == nil {
			key.removedIn = e.Index
		}
		return err
	case *record.Halt:
		if len(c.halts) < maxHalts { // any more fail the control check
			c.halts[e.Index] = e.hash
		}
	case *record.Approve:
		return c.seeConsent(e.Control, passkey.Approving(c.origin, action.Held))
	case *record.Resume:
		var lifted []passkey.Halt
		for _, index := range action.Halts {
			lifted = append(lifted, passkey.Halt{Index: index, Hash: c.halts[index]})
			delete(c.halts, index)
		}
		return c.seeConsent(e.Control, passkey.Resuming(c.origin, lifted))
	}
	return nil
}

func (c *passkeys) seePolicy(action *record.Policy) {
	var document struct {
		Rules []struct {
			ID          string `json:"id"`
			ApproveWith string `json:"approveWith"`
		} `json:"rules"`
	}
	_ = json.Unmarshal(action.Document, &document) // what is no policy demands nothing
	c.demanding = map[string]bool{}
	for _, rule := range document.Rules {
		if rule.ApproveWith != "" {
			c.demanding[rule.ID] = true
		}
	}
}

func (c *passkeys) seeEnroll(action *record.Enroll) error {
	switch {
	case c.enrolled[string(action.ID)] != nil:
		return fmt.Errorf("the passkey %.80s has been enrolled before", action.ID)
	case len(c.enrolled) >= maxPasskeys:
		return fmt.Errorf("more than %d passkeys are enrolled", maxPasskeys)
	}
	err := passkey.CheckEnrolment(*action)
	if err == nil {
		c.enrolled[string(action.ID)] = &enrolment{Enroll: *action}
	}
	return err
}

func (c *passkeys) find(id record.Bytes) (*enrolment, error) {
	key := c.enrolled[string(id)]
	switch {
	case key == nil:
		return nil, fmt.Errorf("the passkey %.80s is not enrolled", id)
	case key.removedIn > 0:
		return nil, fmt.Errorf("the passkey %.80s was removed in entry %d", id, key.removedIn)
	}
	return key, nil
}

func (c *passkeys) seeConsent(control *record.Control, statement passkey.Statement) error {
	consent := record.ConsentOf(control.Action)
	if consent == nil {
		c.unsigned++
		return nil
	}
	key, err := c.find(consent.CredentialID)
	if err != nil {
		return err
	}
	if err := passkey.Accept(&key.Credential, key.RPID, statement, *consent); err != nil {
		return err
	}
	key.signed = true
	c.signed++
	for _, removal := range c.removals {
		if bytes.Equal(removal.ID, key.ID) && control.AtMs > removal.AtMs {
			return fmt.Errorf("it was recorded after its passkey, %.80s, was removed according to the operator credentials", key.ID)
		}
	}
	switch {
	case control.Actor != record.Actor{By: key.Operator, Via: record.ViaPasskey}:
		return fmt.Errorf("its by and via are not those of its passkey, which is %.80q's", key.Operator)
	case len(c.pins) > 0 && !slices.ContainsFunc(c.pins, key.is):
		return fmt.Errorf("its passkey, %.80s of %.80q, is not among the operator credentials", key.ID, key.Operator)
	}
	return nil
}

func (e *enrolment) is(pin passkey.Credential) bool {
	return bytes.Equal(pin.ID, e.ID) && bytes.Equal(pin.PublicKey, e.PublicKey) && pin.Operator == e.Operator
}

func (c *passkeys) seeAllow(x *record.Context) error {
	if h := c.holds.open[x.Hold]; h != nil && h.passkey != nil {
		_, err := c.find(h.passkey)
		return err
	}
	if c.demanding[x.Rule] {
		return fmt.Errorf("its rule, %.80q, demands a passkey, and it rests on no approval with one", x.Rule)
	}
	return nil
}

func (c *passkeys) conclude(f *findings) {
	// The file is one pin. A spare passkey in it is no fault.
	if len(c.pins) > 0 && !slices.ContainsFunc(c.pins, func(pin passkey.Credential) bool {
		key := c.enrolled[string(pin.ID)]
		return key != nil && key.signed && key.is(pin)
	}) {
		f.fail(Passkeys, "none of the pinned passkeys has signed an approval or a resume here")
	}
	status, detail := OK, fmt.Sprintf("approvals and resumes: %d signed by a passkey, %d unsigned", c.signed, c.unsigned)
	if c.unsigned > 0 {
		status, detail = Note, detail+"; who gave an unsigned one is the body's own word"
	}
	if c.signed > 0 && len(c.pins) == 0 {
		status, detail = Note, detail+"; "+fromTheFiles
	}
	if c.signed > 0 && c.excerpt {
		status, detail = Note, detail+"; an excerpt cannot show that the passkey had not been removed"
	}
	if c.holds.blind {
		status, detail = NotChecked, lacksContext
	}
	f.say(Passkeys, status, "%s", detail)
}
