package main

import (
	"errors"
	"fmt"
	"strings"
	"uuid"

	"github.com/spf13/cobra"

	"verax/ledger/audit"
)

func explainCommand() *cobra.Command {
	var out *reporter
	cmd := &cobra.Command{
		Use:   "explain [DIR] REF",
		Short: "Show why one call was decided as it was, and what came of it",
		Long: `Show one decision with its rule, its kept arguments, its hold and its outcome,
from a bundle or a state directory. It checks the entries that it shows, and
exits 1 if one is wrong. "verax verify" checks the history around them.`,
		Example: `  verax explain 019b7a3c-51e0-7c2a-9f41-6d0e8b1c2a57`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			last := len(args) - 1
			x, err := explain(optionalArg(args[:last]), args[last])
			if err != nil {
				return err
			}
			err = out.report(x, explanationLines(x)...)
			if err == nil && len(x.Findings) > 0 {
				return errors.New(`the ledger does not bear this record out; "verax verify" says more`)
			}
			return err
		},
	}
	out = newReporter(cmd)
	return cmd
}

func unknownRef(text string) error {
	return fmt.Errorf(`no decision has the ref %.80q; "verax log" lists them`, text)
}

func explain(path, refText string) (*audit.Explanation, error) {
	unknown := unknownRef(refText)
	ref, err := uuid.Parse(strings.TrimSpace(refText))
	if err != nil {
		return nil, unknown
	}
	source, err := openSource(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	x, err := source.Explain(ref)
	if errors.Is(err, audit.ErrNotFound) {
		return nil, unknown
	}
	return x, err
}

func explanationLines(x *audit.Explanation) (lines []string) {
	line := func(name, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("%-10s %s", name, fmt.Sprintf(format, args...)))
	}
	line("ref", "%s", x.Ref)
	line("decision", "%s (%s) at %s", x.Record.Decision, x.Record.ReasonCode, timeText(x.Record.TimestampMs))
	line("tool", "%s", x.Record.Subject)
	if c := x.Context; c != nil {
		line("caller", "%s with token %s and scopes %q", cell(c.Caller), cell(c.TokenID), c.Scopes)
		line("tenant", "%s", c.Tenant)
		if x.Arguments != nil {
			line("arguments", "%s", []byte(x.Arguments))
		} else {
			line("arguments", "only their hash: %s", c.ArgumentsHash)
		}
		if c.CallerRef != "" {
			line("_ref", "%s", c.CallerRef)
		}
		for _, input := range c.Inputs {
			line("input", "%s, version %s", cell(input.ID), input.VersionHash)
		}
	}
	if x.Rule != nil {
		line("rule", "%s: %s", x.Rule.ID, x.Rule.Text)
	}
	if x.Hold != nil {
		for _, e := range x.Hold.Events {
			if e.Ref != "" {
				line("hold", "%s %s (%s) %s", timeText(e.AtMs), e.What, e.Reason, e.Ref)
			} else {
				line("hold", "%s %s by %s via %s", timeText(e.AtMs), e.What, cell(e.By), e.Via)
			}
		}
		if x.Hold.MoreRefusals > 0 {
			line("hold", "denials left out: %d", x.Hold.MoreRefusals)
		}
	}
	if e := x.Effect; e != nil && e.Outcome == audit.InFlight {
		line("effect", "%s", e.Outcome)
	} else if e != nil {
		line("effect", "%s at %s, in entry %d; witness class %s", e.Outcome, timeText(e.AtMs), e.Entry, x.WitnessClass)
	}
	line("record", "entry %d, hash %s", x.Entry, x.RecordHash)
	line("origin", "%s", x.TrustRoot.Origin)
	line("keys", "record %s, effect %s", x.TrustRoot.RecordKey, x.TrustRoot.EffectKey)
	if key := x.TrustRoot.WitnessKey; key != "" {
		line("", "witness %s", key)
	}
	line("", "from %s", x.TrustRoot.Source)
	for _, finding := range x.Findings {
		line("FINDING", "%s", finding)
	}
	if len(x.Findings) == 0 {
		line("findings", "none")
	}
	return lines
}
