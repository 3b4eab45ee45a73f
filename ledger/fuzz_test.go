package ledger

import (
	"bytes"
	"testing"

	"verax/ledger/record"
)

func FuzzStoredValue(f *testing.F) {
	f.Add(encodeEntry(nil, record.Stored{Signed: []byte("signed"), Context: []byte("{}"), Arguments: []byte("[]")}))
	f.Add(encodePosition(record.Position{Decision: 300, Effects: -1}))
	f.Add([]byte{0x80, 0, 0}) // a zero in two bytes
	f.Fuzz(func(t *testing.T, value []byte) {
		if e, err := decodeEntry(0, value); err == nil && !bytes.Equal(encodeEntry(nil, e), value) {
			t.Errorf("accepted a second spelling of the entry %+v", e)
		}
		if p, err := decodePosition(value); err == nil && !bytes.Equal(encodePosition(p), value) {
			t.Errorf("accepted a second spelling of the position %+v", p)
		}
	})
}
