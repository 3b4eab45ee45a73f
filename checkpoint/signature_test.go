package checkpoint

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"
	"testing"
)

func TestSignaturesAreTheStandardLibrarys(t *testing.T) {
	for n := range 512 {
		seed := sha256.Sum256(fmt.Append(nil, n))
		key, message := PrivateKey{ed25519.NewKeyFromSeed(seed[:])}, bytes.Repeat(seed[:1], n)
		signature := key.sign(message)
		if !bytes.Equal(signature, ed25519.Sign(key.key, message)) || !key.Public().Verify(message, signature) {
			t.Fatalf("key %d signs %x", n, signature)
		}
		if signature[n/8] ^= 1 << (n % 8); key.Public().Verify(message, signature) {
			t.Fatalf("a signature verifies with bit %d flipped", n)
		}
	}
}

// Ed25519 libraries differ on points of small order, and on second spellings of points and scalars.
func TestOddSignaturesGetTheStandardLibrarysVerdict(t *testing.T) {
	spell := func(n *big.Int) []byte {
		spelled := n.FillBytes(make([]byte, 32))
		slices.Reverse(spelled)
		return spelled
	}
	one := big.NewInt(1)
	prime := new(big.Int).Sub(new(big.Int).Lsh(one, 255), big.NewInt(19))
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	var points [][]byte
	for _, y := range []*big.Int{one, new(big.Int).Sub(prime, one), prime, new(big.Int).Add(prime, one), big.NewInt(2)} {
		points = append(points, spell(y), spell(new(big.Int).SetBit(y, 255, 1)))
	}
	verdicts := map[bool]int{}
	for _, key := range points {
		for _, r := range points {
			for n, s := range []*big.Int{new(big.Int), new(big.Int), new(big.Int), order} {
				message, signature := []byte{byte(n)}, slices.Concat(r, spell(s))
				want := ed25519.Verify(key, message, signature)
				if verdicts[want]++; PublicKey(key).Verify(message, signature) != want {
					t.Errorf("key %x, signature %x: want %t", key, signature, want)
				}
			}
		}
	}
	if len(verdicts) != 2 {
		t.Errorf("the cases all have one verdict: %v", verdicts)
	}
}
