package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"verax/body/operator"
	"verax/checkpoint/must"
)

func TestOfferShowsArgumentsAsWrittenAndEndsWithTheKeyFacts(t *testing.T) {
	var screen strings.Builder
	must.Succeed(t, printVisible(&screen, offerLines(operator.Offer{
		Caller: "agent\x1b[2J", Tool: "spend", Rule: "pay", Spend: &operator.Payment{AmountMinor: 1250, Currency: "USD", Payee: "acme"},
		RuleText:  "Payments wait.\nTool       other",
		Arguments: `{"a":9007199254740993,"b":1.50E+2,"c":"x` + "\u202e\u200b" + `\r\\u200b"}`,
	})...))
	for _, want := range []string{`9007199254740993`, `1.50E+2`, `"x\u202e\u200b\r\\u200b"`, `agent\x1b[2J`, `wait.\nTool`} {
		if !strings.Contains(screen.String(), want) {
			t.Errorf("%s is not in:\n%s", want, &screen)
		}
	}
	lines := strings.Split(strings.TrimSpace(screen.String()), "\n")
	if last := lines[len(lines)-1]; !strings.Contains(last, "calls spend: 12.50 USD to acme") {
		t.Errorf("the last line is %q", last)
	}
}

func TestOnlyAWholeYesConfirms(t *testing.T) {
	for typed, want := range map[string]bool{"y\n": true, "YES \r\n": true, "\n": false, "n\n": false, "yes?\n": false, "y": false, "": false} {
		d := dialog{io.Discard, bufio.NewReader(strings.NewReader(typed))}
		if got, _ := d.confirm(t.Context(), "Go on?"); got != want {
			t.Errorf("%q gives %v", typed, got)
		}
	}
}

func TestInterruptEndsAPrompt(t *testing.T) {
	keyboard, keys := io.Pipe()
	defer keys.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (dialog{io.Discard, bufio.NewReader(keyboard)}).ask(ctx, "Go on?"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
