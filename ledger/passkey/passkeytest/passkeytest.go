// Package passkeytest is a software authenticator for tests.
package passkeytest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"verax/checkpoint"
	"verax/ledger/passkey"
)

// The flags of authenticator data.
const (
	UserPresent  = 0x01
	UserVerified = 0x04
	attested     = 0x40
)

// An Authenticator holds one Ed25519 passkey. A test may change its fields between answers.
type Authenticator struct {
	// Credential is the passkey as it is enrolled.
	Credential passkey.Credential
	// Origin is that of the page that asks.
	RPID, Origin string
	Flags        byte
	// Counter rises by Step before each assertion. A Step of 0 is a passkey that does not count.
	Counter, Step uint32

	key ed25519.PrivateKey
}

// New makes a passkey that verifies its user and counts.
func New(operator, rpID, origin string) *Authenticator {
	return WithID(rand.Text(), operator, rpID, origin)
}

// WithID is New for a passkey that must outlast the test: the same id gives the same key.
func WithID(id, operator, rpID, origin string) *Authenticator {
	seed := sha256.Sum256([]byte(id))
	private := ed25519.NewKeyFromSeed(seed[:])
	key := checkpoint.EncodeCBOR(&struct {
		Type      webauthncose.COSEKeyType             `cbor:"1,keyasint"`
		Algorithm webauthncose.COSEAlgorithmIdentifier `cbor:"3,keyasint"`
		Curve     webauthncose.COSEEllipticCurve       `cbor:"-1,keyasint"`
		X         []byte                               `cbor:"-2,keyasint"`
	}{webauthncose.OctetKey, webauthncose.AlgEdDSA, webauthncose.Ed25519, private.Public().(ed25519.PublicKey)})
	return &Authenticator{
		Credential: passkey.Credential{ID: []byte(id), PublicKey: key, Operator: operator},
		RPID:       rpID, Origin: origin, Flags: UserPresent | UserVerified, Step: 1, key: private,
	}
}

// Assert answers navigator.credentials.get.
func (a *Authenticator) Assert(challenge []byte) passkey.Assertion {
	a.Counter += a.Step
	data, client := a.data(a.Flags), a.clientData("webauthn.get", challenge)
	clientHash := sha256.Sum256(client)
	return passkey.Assertion{
		CredentialID: a.Credential.ID, AuthenticatorData: data, ClientDataJSON: client,
		Signature: ed25519.Sign(a.key, slices.Concat(data, clientHash[:])),
	}
}

// Create answers navigator.credentials.create, with an attestation of the format "none".
func (a *Authenticator) Create(challenge []byte) (clientDataJSON, attestationObject passkey.Bytes) {
	var model [16]byte
	data := binary.BigEndian.AppendUint16(append(a.data(a.Flags|attested), model[:]...), uint16(len(a.Credential.ID)))
	return a.clientData("webauthn.create", challenge), checkpoint.EncodeCBOR(&struct {
		Format    string   `cbor:"fmt"`
		Statement struct{} `cbor:"attStmt"`
		Data      []byte   `cbor:"authData"`
	}{Format: "none", Data: slices.Concat(data, a.Credential.ID, a.Credential.PublicKey)})
}

func (a *Authenticator) data(flags byte) []byte {
	party := sha256.Sum256([]byte(a.RPID))
	return binary.BigEndian.AppendUint32(append(party[:], flags), a.Counter)
}

func (a *Authenticator) clientData(ceremony string, challenge passkey.Bytes) []byte {
	return fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q,"crossOrigin":false}`, ceremony, challenge, a.Origin)
}
