package checkpoint

import (
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// Signing is a seventh of a call's work and checking most of a verification, so both use
// curve25519-voi, which needs two thirds of the standard library's time on x86-64. It makes
// the same signatures, and with these options accepts the same.
var asStandard = &voi.Options{Verify: voi.VerifyOptionsStdLib}

func (k PrivateKey) sign(message []byte) []byte { return voi.Sign(voi.PrivateKey(k.key), message) }

// Verify reports whether signature is k's plain Ed25519 signature of message.
func (k PublicKey) Verify(message, signature []byte) bool {
	return k.prepare().accepts(message, signature)
}

// A preparedKey has done once what every check would begin with. The zero value accepts nothing.
type preparedKey struct{ expanded *voi.ExpandedPublicKey }

func (k PublicKey) prepare() preparedKey {
	expanded, err := voi.NewExpandedPublicKey(k[:])
	// The zero key is a point of small order, under which signatures can be forged.
	if err != nil || k.IsZero() {
		return preparedKey{}
	}
	return preparedKey{expanded}
}

func (k preparedKey) accepts(message, signature []byte) bool {
	return k.expanded != nil && voi.VerifyExpandedWithOptions(k.expanded, message, signature, asStandard)
}
