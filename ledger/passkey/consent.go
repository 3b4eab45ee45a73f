package passkey

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"uuid"

	"verax/ledger/record"
)

const (
	challengeVersion = 1

	minNonceBytes = 16
	maxNonceBytes = 64
	maxIDBytes    = 1023 // WebAuthn's own bound
	maxRPIDBytes  = 253
	// maxPartBytes bounds a key, and each part of an assertion, as they go into the ledger.
	maxPartBytes = 4 << 10
)

// A Statement is what an operator consents to.
type Statement struct {
	Purpose  string      `json:"purpose"`
	Origin   string      `json:"origin"`
	Hold     uuid.UUID   `json:"hold,omitzero"`
	HoldHash record.Hash `json:"holdHash,omitzero"`
	Halts    []Halt      `json:"halts,omitzero"`
}

// A Halt names a halt entry by its index and its Sum.
type Halt struct {
	Index int64       `json:"index"`
	Hash  record.Hash `json:"hash"`
}

// Approving is the statement that a held call may run.
func Approving(origin string, held record.Held) Statement {
	return Statement{Purpose: "verax-approve", Origin: origin, Hold: held.Hold, HoldHash: held.HoldHash}
}

// Resuming is the statement that these halts, oldest first, are lifted.
func Resuming(origin string, halts []Halt) Statement {
	return Statement{Purpose: "verax-resume", Origin: origin, Halts: halts}
}

// Challenge is the SHA-256 of the RFC 8785 form of the statement, with a version and the nonce.
func (s Statement) Challenge(nonce []byte) ([]byte, error) {
	if len(nonce) < minNonceBytes || len(nonce) > maxNonceBytes {
		return nil, fmt.Errorf("a challenge's nonce has %d to %d bytes", minNonceBytes, maxNonceBytes)
	}
	text, err := json.Marshal(struct {
		Statement
		Version int   `json:"version"`
		Nonce   Bytes `json:"nonce"`
	}{s, challengeVersion, nonce})
	if err != nil {
		return nil, err
	}
	challenge, err := record.SumJSON(text)
	return challenge[:], err
}

// CheckEnrolment refuses a passkey whose assertions could not be checked.
func CheckEnrolment(e record.Enroll) error {
	switch {
	case len(e.ID) == 0 || len(e.ID) > maxIDBytes:
		return fmt.Errorf("a passkey's id has 1 to %d bytes", maxIDBytes)
	case e.Operator == "" || e.RPID == "" || len(e.RPID) > maxRPIDBytes:
		return errors.New("a passkey needs an operator's name and a relying party")
	case len(e.PublicKey) > maxPartBytes:
		return fmt.Errorf("a passkey's public key has at most %d bytes", maxPartBytes)
	}
	if _, err := keyOf(e.Credential); err != nil {
		return fmt.Errorf("the passkey is unusable: %w", err)
	}
	return nil
}

// Accept checks that the credential has consented to the statement, and then moves its counter on.
func Accept(credential *Credential, rpID string, s Statement, consent record.Consent) error {
	if max(len(consent.AuthenticatorData), len(consent.ClientDataJSON), len(consent.Signature)) > maxPartBytes {
		return fmt.Errorf("each part of an assertion has at most %d bytes", maxPartBytes)
	}
	challenge, err := s.Challenge(consent.Nonce)
	if err != nil {
		return err
	}
	if err := Verify(*credential, consent.Assertion, challenge, rpID); err != nil {
		return err
	}
	// An authenticator that does not count always says 0.
	counter := binary.BigEndian.Uint32(consent.AuthenticatorData[flagsAt+1:])
	if credential.Counter > 0 && counter <= credential.Counter {
		return fmt.Errorf("the assertion's counter, %d, is not above the last, %d: it is stale, or the passkey was copied", counter, credential.Counter)
	}
	credential.Counter = counter
	return nil
}
