package watchtower

import (
	"maps"
	"strings"
	"testing"

	"verax/checkpoint"
	"verax/checkpoint/must"
)

func newKey(name string) string {
	return checkpoint.VerifierKey{Name: name, Key: checkpoint.GenerateKey().Public()}.String()
}

func TestRosterAsPeopleTypeIt(t *testing.T) {
	a, b := newKey("a"), newKey("b")
	for _, end := range []string{"\n", "\r\n", "\r"} {
		roster := must.Get(ParseRoster([]byte(strings.Join([]string{"# fleet", "", " " + a + "\tteam=\"night shift\"\u00a0rack=#4 # old", "\uFEFF" + b, b}, end))))
		if len(roster) != 2 || roster[1].Line != 4 || !maps.Equal(roster[0].Labels, map[string]string{"team": "night shift", "rack": "#4"}) {
			t.Errorf("with %q: %+v", end, roster)
		}
	}
}

func TestRosterNamesItsBadLine(t *testing.T) {
	b := newKey("b")
	for line, want := range map[string]string{
		"b+00+AA": "not a verifier key", newKey("a"): "line 1 too", b + " team": "not a label", b + " team=": "not a label",
		b + " 1x=y": "cannot name", b + " __x=y": "cannot name", b + " origin=y": "alerts use", b + " x=1 x=2": "two values",
		b + ` x="y`: "stray quote", b + " x=\x1b": "not plain text",
	} {
		_, err := ParseRoster([]byte(newKey("a") + "\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
