package witness

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
)

func TestEachRefusalHasItsOwnAdvice(t *testing.T) {
	key := checkpoint.GenerateKey()
	head := func(origin string, size int64, root byte) checkpoint.Head {
		return checkpoint.Head{Origin: origin, Size: size, Root: tlog.Hash{root}}
	}
	compare := "verax verify 'my state' --checkpoint '" + filepath.Join("my keys", "checkpoint") + "'"
	for _, c := range []struct {
		head  checkpoint.Head
		key   checkpoint.PrivateKey
		cause Cause
		step  string
	}{
		{head("other", 5, 1), key, OtherOrigin, "--new-origin"},
		{head(origin, 5, 1), checkpoint.GenerateKey(), OtherKey, "verax keys 'my state'"},
		{head(origin, 4, 1), key, Shorter, compare},
		{head(origin, 5, 2), key, Different, compare},
		{head(origin, 6, 2), key, Different, compare},
	} {
		w := witness{held: &state{Body: checkpoint.VerifierKey{Name: origin, Key: key.Public()}, Head: head(origin, 5, 1)}}
		_, err := w.cosign(Offer{Checkpoint: must.Get(c.head.Sign(c.key))}, nil)
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok {
			t.Fatal(err)
		}
		advice := refusal.Advice("my state", "my keys")
		if refusal.Cause != c.cause || !strings.Contains(advice, c.step) || strings.Contains(advice, "--new-origin") != (c.cause == OtherOrigin) {
			t.Errorf("want %s, got %s: %s", c.cause, refusal.Cause, advice)
		}
	}
	if advice := (&Refusal{Cause: BadEntries}).Advice("my state", "my keys"); !strings.Contains(advice, "verax halt 'my state'") {
		t.Errorf("it could halt another body: %s", advice)
	}
}
