package pause

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
)

// sealed signs a payload in which KEY stands for the signer's key.
func sealed(key checkpoint.PrivateKey, contentType string, payload []byte) []byte {
	public, _ := json.Marshal(key.Public())
	return checkpoint.NewSealer(key, contentType).Seal(append([]byte{}, bytes.ReplaceAll(payload, []byte("KEY"), public)...))
}

func FuzzOrder(f *testing.F) {
	const start = `{"id":"0a000000-0000-4000-8000-000000000001","atMs":5,"reason":"r"`
	for _, end := range []string{`}`, `,"origin":"o","key":KEY}`, `, "key":KEY}`} {
		f.Add([]byte(start + end))
	}
	key := checkpoint.GenerateKey()
	f.Fuzz(func(t *testing.T, payload []byte) {
		if plain, err := Parse(payload); err == nil {
			written, _ := plain.Plain()
			if back, err := Parse(written); err != nil || back != plain || !plain.Key.IsZero() {
				t.Fatalf("%+v reads back as %+v: %v", plain, back, err)
			}
		}
		signed := sealed(key, contentType, payload)
		if order, err := Parse(signed); err == nil {
			if again, err := order.Sign(order.Origin, key); err != nil || !bytes.Equal(again, signed) {
				t.Fatalf("accepted a second spelling of %+v: %v", order, err)
			}
		}
	})
}

func FuzzPresence(f *testing.F) {
	f.Add([]byte(`{"origin":"o","atMs":5,"key":KEY}`))
	f.Add([]byte(`{"origin":"o","key":KEY,"more":1}`))
	key, dir := checkpoint.GenerateKey(), f.TempDir()
	f.Fuzz(func(t *testing.T, payload []byte) {
		path, signed := filepath.Join(dir, presenceName), sealed(key, presenceType, payload)
		must.Succeed(t, os.WriteFile(path, signed, 0o600))
		p := ReadPresence(dir, "o", time.UnixMilli(1000))
		if p == nil {
			return
		}
		must.Succeed(t, WritePresence(dir, "o", key, time.UnixMilli(p.AtMs)))
		if again, err := os.ReadFile(path); err != nil || !bytes.Equal(again, signed) {
			t.Fatalf("accepted a second spelling of %+v: %v", p, err)
		}
	})
}
