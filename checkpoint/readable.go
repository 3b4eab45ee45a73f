package checkpoint

import (
	"bytes"
	"encoding/json/v2"
	"errors"
)

// A Readable is a JSON file that repeats a payload beside its envelope, for people
// and scripts to read. Nobody vouches for Shown until Open has.
type Readable[T any] struct {
	Shown T      `json:",embed"`
	COSE  []byte `json:"cose"`
}

// SignReadable gives the file for a struct, on one line.
func SignReadable[T any](key PrivateKey, contentType string, value *T, options ...json.Options) ([]byte, error) {
	options = append([]json.Options{json.Deterministic(true)}, options...)
	payload, err := json.Marshal(value, options...)
	if err != nil {
		return nil, err
	}
	file, err := json.Marshal(Readable[T]{*value, NewSealer(key, contentType).Seal(payload)}, options...)
	return append(file, '\n'), err
}

// Parse reports whether file has the right form. It checks no signature.
func (r *Readable[T]) Parse(file []byte) bool {
	return json.Unmarshal(file, r, json.RejectUnknownMembers(true)) == nil && r.COSE != nil
}

// Open gives the payload if key has signed just what the file shows.
func (r *Readable[T]) Open(key PublicKey, contentType string) (*T, error) {
	payload, err := NewOpener(key, contentType).Open(r.COSE)
	if err != nil {
		return nil, err
	}
	if shown, err := json.Marshal(&r.Shown, json.Deterministic(true)); err != nil || !bytes.Equal(shown, payload) {
		return nil, errors.New("the file shows something else than was signed")
	}
	// A copy, so that whoever keeps it does not keep the envelope too.
	return new(r.Shown), nil
}
