package watchtower

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/watcher/watchtower/fleet"
)

func TestMovingTheStoreKeepsItsHeads(t *testing.T) {
	dir := Dir(filepath.Join(t.TempDir(), "tower"))
	must.Get(dir.Init(""))
	own := must.Get(dir.OpenStore(t.Context(), ""))
	s := newScene(t, own)
	s.post("/add-checkpoint", "old 0\n\n"+signed(s.key, origin, 1, firstLeaf), 200)
	shared := &flakyStore{clock: 1e15}
	if err := own.Close(); err != nil {
		t.Fatal(err)
	}
	if err := dir.moveTo(t.Context(), shared, "id"); err != nil {
		t.Fatal(err)
	}
	if body := shared.body; body.Head.Root != firstLeaf || body.Pulse.Since != shared.clock || body.State() != fleet.New {
		t.Fatalf("moved %+v", body)
	}
	if _, err := dir.OpenStore(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "--postgres") {
		t.Fatalf("opening the stale store: %v", err)
	}
}

func TestMergingRefusesConflictsAndKeepsAlarms(t *testing.T) {
	key := checkpoint.VerifierKey{Name: origin, Key: checkpoint.GenerateKey().Public()}
	body := func(size int64, evidence ...string) fleet.Body {
		b := fleet.Body{Key: key, Head: checkpoint.Head{Origin: origin, Size: size}}
		if evidence != nil {
			b.Troubles = []fleet.Trouble{{Kind: fleet.Rollback, Evidence: evidence}}
		}
		return b
	}
	stranger, fork, retired, acknowledged := body(1), body(2), body(2), body(2)
	stranger.Key.Key, fork.Head.Root, retired.Retired, acknowledged.Acknowledged = checkpoint.GenerateKey().Public(), firstLeaf, true, body(2, "a").Troubles
	for name, c := range map[string]struct {
		own, shared fleet.Body
		refusal     string
		evidence    []string
	}{
		"keys":         {own: stranger, shared: body(2), refusal: "another key"},
		"roots":        {own: fork, shared: body(2), refusal: "another root"},
		"own alarm":    {own: body(1, "a"), shared: body(2), evidence: []string{"a"}},
		"shared alarm": {own: body(2), shared: body(1, "b"), evidence: []string{"b"}},
		"both":         {own: body(2, "a", "b"), shared: body(2, "b"), evidence: []string{"b", "a"}},
		"retired":      {own: body(2, "a"), shared: retired, evidence: []string{"a"}},
		"acknowledged": {own: body(2, "a"), shared: acknowledged},
	} {
		shared := &flakyStore{body: c.shared}
		err := merge(t.Context(), shared, &flakyStore{body: c.own})
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: %v", name, err)
		}
		var evidence []string
		if shared.body.State() == fleet.State(fleet.Rollback) {
			evidence = shared.body.Troubles[0].Evidence
		}
		if shared.body.Head != body(2).Head || !slices.Equal(evidence, c.evidence) {
			t.Errorf("%s: %+v", name, shared.body)
		}
	}
}
