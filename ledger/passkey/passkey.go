// Package passkey checks an operator's WebAuthn assertion offline.
//
// It shows that a credential signed a challenge for a relying party, with its user
// present and verified. The web origin can be judged only when the assertion
// is made, and is left to whoever takes it.
package passkey

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"verax/ledger/record"
)

const (
	minRSABits = 2048

	// Authenticator data begins with the hash of the rpId, a byte of flags and a counter.
	flagsAt      = sha256.Size
	minDataSize  = flagsAt + 1 + 4
	userPresent  = 0x01
	userVerified = 0x04
)

// These are defined with the entries that hold them.
type (
	Bytes      = record.Bytes
	Credential = record.Credential
	Assertion  = record.Assertion
)

// A Removal is a credentials file's word that a passkey was removed.
type Removal struct {
	ID   Bytes
	AtMs int64
}

// ParseCredentials reads {"credentials": [...]}, which must hold at least one, each usable.
// Those that it says were removed are among the credentials too.
func ParseCredentials(text []byte) (credentials []Credential, removals []Removal, err error) {
	var file struct {
		Credentials []struct {
			Credential
			RemovedAtMs int64 `json:"removedAtMs"`
		} `json:"credentials"`
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, nil, fmt.Errorf("not a credentials file: %w", err)
	}
	if len(file.Credentials) == 0 {
		return nil, nil, errors.New(`it lists no credential; want {"credentials": [{"id", "publicKey", "sub"}]}`)
	}
	for i, c := range file.Credentials {
		if len(c.ID) == 0 || c.Operator == "" {
			return nil, nil, fmt.Errorf("credentials[%d] lacks its id or sub", i)
		}
		if _, err := keyOf(c.Credential); err != nil {
			return nil, nil, fmt.Errorf("credentials[%d]: %w", i, err)
		}
		if credentials = append(credentials, c.Credential); c.RemovedAtMs != 0 {
			removals = append(removals, Removal{c.ID, c.RemovedAtMs})
		}
	}
	return credentials, removals, nil
}

// Find gives the operator's credential of that id.
func Find(credentials []Credential, id []byte, operator string) (Credential, error) {
	for _, c := range credentials {
		if bytes.Equal(c.ID, id) && c.Operator == operator {
			return c, nil
		}
	}
	return Credential{}, fmt.Errorf("operator %.80q has no credential %.80s", operator, Bytes(id))
}

type publicKey interface {
	Verify(data, signature []byte) (bool, error)
}

func keyOf(c Credential) (publicKey, error) {
	parsed, err := webauthncose.ParsePublicKey(c.PublicKey)
	if err != nil {
		return nil, fmt.Errorf("its public key cannot be read: %w", err)
	}
	switch key := parsed.(type) {
	case webauthncose.OKPPublicKeyData:
		if key.Algorithm == int64(webauthncose.AlgEdDSA) && key.Curve == int64(webauthncose.Ed25519) {
			return &key, nil
		}
	case webauthncose.EC2PublicKeyData:
		if key.Algorithm == int64(webauthncose.AlgES256) && key.Curve == int64(webauthncose.P256) {
			return &key, nil
		}
	case webauthncose.RSAPublicKeyData:
		if key.Algorithm == int64(webauthncose.AlgRS256) && new(big.Int).SetBytes(key.Modulus).BitLen() >= minRSABits {
			return &key, nil
		}
	}
	return nil, fmt.Errorf("its public key is not Ed25519, ES256, or RS256 of at least %d bits", minRSABits)
}

// Verify checks that a is the credential's answer to challenge, for the relying party rpID.
func Verify(credential Credential, a Assertion, challenge []byte, rpID string) error {
	var client struct {
		Type        string `json:"type"`
		Challenge   Bytes  `json:"challenge"`
		CrossOrigin bool   `json:"crossOrigin"`
	}
	if err := json.Unmarshal(a.ClientDataJSON, &client); err != nil {
		return fmt.Errorf("the assertion's client data cannot be read: %w", err)
	}
	data, party := a.AuthenticatorData, sha256.Sum256([]byte(rpID))
	switch {
	case !bytes.Equal(a.CredentialID, credential.ID):
		return errors.New("the assertion is by another credential")
	case client.Type != "webauthn.get":
		return fmt.Errorf("the assertion's type is %.40q, not webauthn.get", client.Type)
	case len(challenge) == 0 || !bytes.Equal(client.Challenge, challenge):
		return errors.New("the assertion answers another challenge")
	case client.CrossOrigin:
		return errors.New("the assertion was made in a cross-origin frame")
	case len(data) < minDataSize:
		return errors.New("the assertion's authenticator data is too short")
	case rpID == "" || !bytes.HasPrefix(data, party[:]):
		return fmt.Errorf("the assertion is not for the relying party %.80q", rpID)
	case data[flagsAt]&userPresent == 0:
		return errors.New("the assertion was made with no user present")
	case data[flagsAt]&userVerified == 0:
		return errors.New("the assertion was made without verifying the user")
	}
	key, err := keyOf(credential)
	if err != nil {
		return fmt.Errorf("the credential is unusable: %w", err)
	}
	clientHash := sha256.Sum256(a.ClientDataJSON)
	if valid, err := key.Verify(slices.Concat(data, clientHash[:]), a.Signature); err != nil || !valid {
		return errors.New("the assertion's signature does not verify")
	}
	return nil
}
