package acceptance

import (
	"maps"
	"strings"
	"testing"

	"verax/cmd/internal/rig"
)

func requireShown(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func requireHidden(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Errorf("%q is shown in %q", word, text)
		}
	}
}

func requireTally(t *testing.T, flights []*rig.Flight, want map[string]int) {
	t.Helper()
	if got := rig.Tally(flights); !maps.Equal(got, want) {
		t.Fatalf("want the answers %v, got %v", want, got)
	}
}

// report requires that a command could report, whether or not something needs attention.
func report(t *testing.T, result rig.Result) string {
	t.Helper()
	if result.Code != 3 {
		result.Expect(0)
	}
	return result.Stdout
}
