package checkpoint

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"

	"github.com/fxamacker/cbor/v2"
	"github.com/veraison/go-cose"

	"verax/checkpoint/must"
)

// algorithm is Ed25519 as RFC 9864 numbers it. go-cose's constant of that name
// is -8, the older EdDSA, which the format refuses.
const algorithm cose.Algorithm = -19

// ErrSignature means that a well-formed thing was not signed by the key that it claims.
var ErrSignature = errors.New("the signature does not verify")

// A Sealer signs payloads of one content type with one key.
type Sealer struct {
	key     PrivateKey
	headers cose.Headers
}

// NewSealer returns a Sealer that is safe for concurrent use.
func NewSealer(key PrivateKey, contentType string) *Sealer {
	return &Sealer{key, headers(contentType, key.Public().ID())}
}

// Seal gives the signed envelope around payload.
func (s *Sealer) Seal(payload []byte) []byte {
	return must.Get(cose.Sign1Untagged(nil, signer(s.key), s.headers, payload, nil))
}

// headers gives the one set of headers that an envelope may have, already encoded.
func headers(contentType string, id KeyID) cose.Headers {
	protected := cose.ProtectedHeader{
		cose.HeaderLabelAlgorithm:   algorithm,
		cose.HeaderLabelContentType: contentType,
		cose.HeaderLabelKeyID:       id[:],
	}
	return cose.Headers{
		Protected:      protected,
		RawProtected:   must.Get(protected.MarshalCBOR()),
		RawUnprotected: must.Get(cose.UnprotectedHeader{}.MarshalCBOR()),
	}
}

// An Envelope has the right form. Nobody vouches for its payload until an Opener has.
type Envelope struct {
	ContentType string
	KeyID       KeyID
	Payload     []byte

	signature []byte
}

type wireEnvelope struct {
	_           struct{} `cbor:",toarray"`
	Protected   []byte
	Unprotected struct{}
	Payload     []byte
	Signature   []byte
}

type wireHeader struct {
	Algorithm   cose.Algorithm `cbor:"1,keyasint"`
	ContentType string         `cbor:"3,keyasint"`
	KeyID       KeyID          `cbor:"4,keyasint"`
}

// ParseEnvelope accepts only the bytes that Seal would write. COSE itself lets
// anyone add an unprotected header or pad a length, which would give one signed
// statement two hashes.
func ParseEnvelope(raw []byte) (*Envelope, error) {
	var wire wireEnvelope
	if err := DecodeCBOR(raw, &wire); err != nil {
		return nil, fmt.Errorf("not an untagged COSE_Sign1 with an empty unprotected header: %w", err)
	}
	var header wireHeader
	if err := DecodeCBOR(wire.Protected, &header); err != nil {
		return nil, fmt.Errorf("protected header: %w", err)
	}
	if header.Algorithm != algorithm {
		return nil, fmt.Errorf("algorithm %d, want %d (Ed25519)", header.Algorithm, algorithm)
	}
	if wire.Payload == nil || len(wire.Signature) != ed25519.SignatureSize {
		return nil, errors.New("the payload or the signature is missing")
	}
	return &Envelope{header.ContentType, header.KeyID, wire.Payload, wire.Signature}, nil
}

// An Opener checks envelopes of one content type against one key.
type Opener struct {
	key         preparedKey
	id          KeyID
	contentType string
	headers     cose.Headers
}

// NewOpener returns an Opener that is safe for concurrent use.
func NewOpener(key PublicKey, contentType string) *Opener {
	return &Opener{key.prepare(), key.ID(), contentType, headers(contentType, key.ID())}
}

// Verify returns ErrSignature if e names the right type and key and is not signed
// by it, and another error if it names something else.
func (o *Opener) Verify(e *Envelope) error {
	if e.ContentType != o.contentType {
		return fmt.Errorf("content type %q, want %q", e.ContentType, o.contentType)
	}
	if e.KeyID != o.id {
		return fmt.Errorf("signed by key %s, want key %s", e.KeyID, o.id)
	}
	message := cose.UntaggedSign1Message{Headers: o.headers, Payload: e.Payload, Signature: e.signature}
	return message.Verify(nil, verifier(o.key))
}

// Open parses and verifies an envelope, and gives its payload.
func (o *Opener) Open(raw []byte) ([]byte, error) {
	envelope, err := ParseEnvelope(raw)
	if err != nil {
		return nil, err
	}
	if err := o.Verify(envelope); err != nil {
		return nil, err
	}
	return envelope.Payload, nil
}

type signer PrivateKey

func (signer) Algorithm() cose.Algorithm { return algorithm }

func (s signer) Sign(_ io.Reader, content []byte) ([]byte, error) {
	return PrivateKey(s).sign(content), nil
}

type verifier preparedKey

func (verifier) Algorithm() cose.Algorithm { return algorithm }

func (v verifier) Verify(content, signature []byte) error {
	if !preparedKey(v).accepts(content, signature) {
		return ErrSignature
	}
	return nil
}

var deterministic = must.Get(cbor.CoreDetEncOptions().EncMode())

// EncodeCBOR gives the deterministic encoding (RFC 8949, 4.2.1) of a payload struct.
func EncodeCBOR[T any](value *T) []byte { return must.Get(deterministic.Marshal(value)) }

// DecodeCBOR accepts only the bytes that EncodeCBOR would write.
func DecodeCBOR[T any](raw []byte, into *T) error {
	if err := cbor.Unmarshal(raw, into); err != nil {
		return err
	}
	if !bytes.Equal(EncodeCBOR(into), raw) {
		return errors.New("not in the one permitted encoding")
	}
	return nil
}
