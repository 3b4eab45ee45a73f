package jsonl

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/passkey"
	"verax/ledger/record"
	"verax/ledger/verify"
)

type object = map[string]any

func hashOf(value object) record.Hash { return record.Sum(canonical(value)) }

func plainSign(key checkpoint.PrivateKey, message []byte) []byte {
	block, _ := pem.Decode(key.PEM())
	return must.Get(must.Get(x509.ParsePKCS8PrivateKey(block.Bytes)).(ed25519.PrivateKey).Sign(nil, message, &ed25519.Options{}))
}

// A book writes a JSONL ledger.
type book struct {
	record, witness, operator checkpoint.PrivateKey

	files          map[string]string
	piece          string
	options        verify.Options
	now            int64
	last, lastSeal record.Hash
}

// newBook holds an allow with its row, under ref "first", at time 1.
func newBook() *book {
	b := &book{record: checkpoint.GenerateKey(), witness: checkpoint.GenerateKey(), operator: checkpoint.GenerateKey(), files: map[string]string{}}
	public := b.operator.Public()
	b.options = verify.Options{Witness: b.witness.Public(), Operators: []passkey.Credential{
		{ID: []byte("id"), Operator: "operator", PublicKey: must.Get(cbor.Marshal(map[int]any{1: 1, 3: -8, -1: 6, -2: public[:]}))},
	}}
	b.options.Pins.Record = b.record.Public()
	b.decide(record.Allow, "read", "first", nil)
	b.row("first", "read", effectOf("read"), verify.SameOrg, b.witness)
	return b
}

func effectOf(tool string) record.Hash { return hashOf(object{"tool": tool}) }

func (b *book) write(name string, value object) { b.files[name] += string(canonical(value)) + "\n" }

func (b *book) seal(name string, key checkpoint.PrivateKey, contentType string, payload []byte, claims any) record.Hash {
	signed := checkpoint.NewSealer(key, contentType).Seal(payload)
	b.write(name, object{"claims": claims, "coseHex": hex.EncodeToString(signed), "encoding": "cose", "publicKeyPem": string(key.Public().PEM())})
	return record.Sum(signed)
}

func (b *book) decide(verdict record.Verdict, tool, ref string, inputs object) record.Hash {
	if b.now++; inputs == nil {
		inputs = object{"unknown": "<\u2028é>", "number": 1e21}
	}
	d := record.Decision{
		Decider: record.Decider, Tool: tool, RequestHash: hashOf(object{"name": tool}), PolicyHash: hashOf(object{}), InputsHash: hashOf(inputs),
		Verdict: verdict, Reason: "reason", Ref: ref, AtMs: b.now, Nonce: ref, Prev: b.last, EffectClass: tool,
	}
	if verdict == record.Allow {
		d.EffectHash = effectOf(tool)
	}
	if strings.HasPrefix(tool, "verax.") {
		d.EffectClass = controlClass
	}
	b.write(b.piece+"inputs.jsonl", object{"ref": ref, "inputs": inputs})
	b.last = b.seal(b.piece+decisionsName, b.record, record.DecisionType, must.Get(d.Payload()), d.Claims())
	b.write("index.jsonl", object{"ref": ref, "kind": verdict})
	return b.last
}

func (b *book) row(ref, class string, hash record.Hash, witness verify.Class, key checkpoint.PrivateKey) {
	row := object{"ref": ref, "effectHash": hash, "effectClass": class, "timestampMs": b.now}
	body := object{"deciderId": "verax-proxy", "channelId": "verax-body", "windowStartMs": b.now, "windowEndMs": b.now + 1, "effects": []object{row}}
	written := object{"row": row, "witnessClass": witness, "receipt": object{
		"body": body, "publicKeyPem": string(key.Public().PEM()), "signature": plainSign(key, canonical(body)),
	}}
	if witness != thirdParty {
		payload := canonical(object{"effectHash": hash, "ref": ref, "resultHash": nil, "witnessClass": witness})
		written["attestation"] = object{"coseHex": hex.EncodeToString(checkpoint.NewSealer(key, attestationType).Seal(payload))}
	}
	b.write(b.piece+"effects.jsonl", written)
}

func (b *book) checkpoint(startMs, count int64, totals map[record.Verdict]string) {
	claims := checkpointClaims{StartMs: startMs, EndMs: b.now + 1, Count: count, Head: new(b.last.String()), Totals: totals}
	if !b.lastSeal.IsZero() {
		claims.Prev = new(b.lastSeal.String())
	}
	b.lastSeal = b.seal("checkpoints.jsonl", b.witness, checkpointType, checkpoint.EncodeCBOR(&claims), claims)
}

func (b *book) emptyWindow(startMs, endMs int64) {
	claims := checkpointClaims{StartMs: startMs, EndMs: endMs, Totals: map[record.Verdict]string{record.Allow: "0", record.Deny: "0", record.Defer: "0"}}
	b.seal("checkpoints.jsonl", b.witness, checkpointType, checkpoint.EncodeCBOR(&claims), claims)
}

func (b *book) assertion(statement object) *signature {
	challenge, party := hashOf(statement), record.Sum([]byte("localhost"))
	client := canonical(object{"type": "webauthn.get", "challenge": passkey.Bytes(challenge[:])})
	data, clientHash := slices.Concat(party[:], []byte{5, 0, 0, 0, 1}), record.Sum(client)
	return &signature{Operator: "operator", RPID: "localhost", Assertion: passkey.Assertion{
		CredentialID: []byte("id"), AuthenticatorData: data, ClientDataJSON: client, Signature: plainSign(b.operator, slices.Concat(data, clientHash[:])),
	}}
}

// hold defers a write, and gives the inputs of its signed approval.
func (b *book) hold() object {
	hash := b.decide(record.Defer, "write", "held", nil)
	s := b.assertion(object{"v": 1, "purpose": "verax.approve", "ref": "held", "requestHash": hashOf(object{"name": "write"}), "deferRecordHash": hash})
	s.Defer = hash
	return object{"approver": object{"resolves": "held", "signature": s}}
}

// pause halts, and resumes with an assertion that names prev as the line before.
func (b *book) pause(prev record.Hash, purpose string) {
	b.decide(record.Allow, haltSubject, "halt", object{"control": object{"action": "halt", "line": 0, "lineHash": effectOf("halt")}})
	s := b.assertion(object{"v": 1, "purpose": purpose, "prev": prev})
	s.Prev = &prev
	b.decide(record.Allow, resumeSubject, "resume", object{"control": object{"action": "resume", "line": 1, "lineHash": effectOf("resume"), "signature": s}})
}

func (b *book) rotate() {
	b.piece = "pieces/2026-01-a/"
	entry := func(dir string) object {
		return object{"decisions": dir + decisionsName, "effects": dir + "effects.jsonl", "inputs": dir + "inputs.jsonl", "n": 1}
	}
	b.write(manifestName, object{"version": 1, "pieces": []object{entry(""), entry(b.piece)}})
	b.decide(record.Deny, "read", "second", nil)
}

func (b *book) edit(name, old, with string) {
	b.files[name] = strings.Replace(b.files[name], old, with, 1)
}

func (b *book) save(t testing.TB) string {
	dir := t.TempDir()
	for name, text := range b.files {
		path := filepath.Join(dir, name)
		must.Get(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must.Get(0, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}
