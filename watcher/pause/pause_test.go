package pause

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
)

func TestSignedOrder(t *testing.T) {
	dir, key, order := t.TempDir(), checkpoint.GenerateKey(), NewOrder(time.Now(), "silent")
	signed, err := order.Sign("body", key)
	must.Succeed(t, err)
	must.Succeed(t, Ensure(dir, order.ID, signed))
	must.Succeed(t, Ensure(dir, order.ID, []byte("not written")))
	order.Origin, order.Key = "body", key.Public()
	found := Read(dir)
	if len(found) != 1 || found[0].Order != order {
		t.Fatalf("%+v", found)
	}
	must.Succeed(t, found[0].Clear())
	if left := Read(dir); len(left) != 0 {
		t.Fatalf("%+v", left)
	}
	unsigned, err := order.Plain()
	must.Succeed(t, err)
	for _, forged := range [][]byte{unsigned, bytes.Replace(signed, []byte("silent"), []byte("asleep"), 1)} {
		if _, err := Parse(forged); err == nil {
			t.Errorf("accepted %q", forged)
		}
	}
}

func TestWhatIsNoOrderHaltsToo(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "large"), make([]byte, maxOrderBytes+1), 0o600))
	must.Succeed(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	found := append(Read(dir), Read(filepath.Join(dir, "missing"))...)
	if len(found) != 4 {
		t.Fatalf("%+v", found)
	}
	for _, f := range found {
		if f.Readable || f.Order.Reason == "" {
			t.Errorf("%+v", f)
		}
	}
}

func TestPresence(t *testing.T) {
	dir, key, now := t.TempDir(), checkpoint.GenerateKey(), time.Now()
	must.Succeed(t, WritePresence(dir, "body", key, now))
	if p := ReadPresence(dir, "body", now); p == nil || *p != (Presence{"body", now.UnixMilli(), key.Public()}) {
		t.Errorf("got %+v", p)
	}
	if len(Read(dir)) > 0 {
		t.Error("a presence halts")
	}
	if ReadPresence(dir, "other", now) != nil || ReadPresence(dir, "body", now.Add(-time.Hour)) != nil {
		t.Error("accepted a presence for another body, or from the future")
	}
}
