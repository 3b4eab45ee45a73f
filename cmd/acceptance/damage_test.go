package acceptance

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestDamageIsNamedByEveryCommand(t *testing.T) {
	t.Parallel()
	flip := func(content string) string { return string([]byte{content[0] ^ 1}) + content[1:] }
	for _, test := range []struct {
		name, files string
		change      func(string) string // nil deletes
	}{
		{"cut log", "ledger/*.log", func(string) string { return "" }},
		{"missing log", "ledger/*.log", nil},
		{"flipped table", "ledger/*.sst", flip},
		{"missing table", "ledger/*.sst", nil},
		{"flipped manifest", "ledger/MANIFEST-*", flip},
		{"missing marker", "ledger/marker.manifest.*", nil},
		{"flipped checkpoint", "public/checkpoint", flip},
		{"missing checkpoint", "public/checkpoint", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			state := rig.NewState(t)
			state.Serve().Kill()
			paths, _ := filepath.Glob(state.Path(test.files))
			for _, path := range paths {
				if test.change != nil {
					rig.WriteFile(t, path, test.change(rig.ReadFile(t, path)))
				} else if err := os.Remove(path); err != nil {
					t.Fatal(err)
				}
			}
			requireNamedDamage(t, state, "damaged")
		})
	}
}

func TestAStoreAndCheckpointPutBackAreRefused(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	store, checkpoint := filesUnder(t, state.Path("ledger")), rig.ReadFile(t, state.Path("public/checkpoint"))
	state.Serve().Stop()
	must.Succeed(t, os.RemoveAll(state.Path("ledger")))
	writeFiles(t, state.Path("ledger"), store)
	rig.WriteFile(t, state.Path("public/checkpoint"), checkpoint)
	requireNamedDamage(t, state, "its last heartbeat signed")
}

func requireNamedDamage(t *testing.T, state *rig.State, words string) {
	t.Helper()
	before := filesUnder(t, state.Path("ledger"))
	state.StartServe().Wait().Expect(1, words)
	state.Run("log").Expect(1, words)
	if result := state.Run("verify").Expect(1); strings.Contains(result.Stderr, "goroutine ") {
		t.Errorf("verify crashed: %s", result.Stderr)
	}
	if !maps.Equal(before, filesUnder(t, state.Path("ledger"))) {
		t.Error("a refused ledger was changed")
	}
}
