package cli

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestRun(t *testing.T) {
	joined := errors.Join(errors.New("one\nverax: forged"), errors.New("two"))
	for _, test := range []struct {
		args   string
		err    error
		code   int
		stderr string
	}{
		{"do", nil, OK, ""},
		{"do", errors.New("broke"), Failed, "verax: broke\n"},
		{"do", Exit(Attention, nil), Attention, ""},
		{"do", fmt.Errorf("load: %w", Exit(BadSettings, joined)), BadSettings, "verax: load: one\\nverax: forged\nverax: two\n"},
		{"do", fmt.Errorf("%w: %w", errors.New("a"), errors.New("b")), Failed, "verax: a: b\n"},
		{"do --nope", nil, Usage, "verax: unknown flag: --nope\nverax: see \"verax do --help\"\n"},
		{"do a b", nil, Usage, "verax: accepts at most 1 arg(s), received 2\nverax: see \"verax do --help\"\n"},
		{"verfy", nil, Usage, "verax: unknown command \"verfy\"; did you mean \"verify\"?\nverax: see \"verax --help\"\n"},
		{"group nope", nil, Usage, "verax: unknown command \"nope\"\nverax: see \"verax group --help\"\n"},
		{"verify --nope", nil, Failed, "verax: unknown flag: --nope\nverax: see \"verax verify --help\"\n"},
		{"verify", Exit(BadSettings, nil), Failed, ""},
	} {
		run := func(*cobra.Command, []string) error { return test.err }
		root, group := &cobra.Command{Use: "verax"}, &cobra.Command{Use: "group"}
		group.AddCommand(&cobra.Command{Use: "member", RunE: run})
		root.AddCommand(group,
			&cobra.Command{Use: "do", Args: cobra.MaximumNArgs(1), RunE: run},
			PassOrFail(&cobra.Command{Use: "verify", RunE: run}))
		var stderr strings.Builder
		root.SetErr(&stderr)
		root.SetArgs(strings.Fields(test.args))
		if code := Run(root); code != test.code || stderr.String() != test.stderr {
			t.Errorf("%s: exit %d, %q; want %d, %q", test.args, code, &stderr, test.code, test.stderr)
		}
	}
}

func TestVisible(t *testing.T) {
	for in, want := range map[string]string{
		`C:\é "日本" 🙂`:            `C:\é "日本" 🙂`,
		"a\r\n\x1b[2J\x7f\u009b": `a\r\n\x1b[2J\x7f\u009b`,
		"\u202e\u200b\u2028":     `\u202e\u200b\u2028`,
		"\u3164\ufe0f\u2800":     `\u3164\ufe0f\u2800`,
		"\U000e0041\xff":         `\U000e0041\xff`,
	} {
		if got := Visible(in); got != want {
			t.Errorf("Visible(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestPrintJSONKeepsTheValue(t *testing.T) {
	const text = "é\n\x7f\u202e\U000e0041"
	var out strings.Builder
	if err := PrintJSON(&out, text); err != nil {
		t.Fatal(err)
	}
	if want := `"é\n\u007f\u202e\udb40\udc41"` + "\n"; out.String() != want {
		t.Errorf("printed %q, want %q", &out, want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("read back %q, %v", back, err)
	}
}
