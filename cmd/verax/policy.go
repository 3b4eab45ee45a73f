package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/body/gate"
	"verax/cmd/internal/cli"
	"verax/policy"
)

type policyReport struct {
	OK       bool         `json:"ok"`
	File     string       `json:"file"`
	Error    string       `json:"error,omitempty"`
	Warnings []string     `json:"warnings"`
	Call     *trialReport `json:"call,omitzero"`
}

type trialReport struct {
	Verdict policy.Mode   `json:"verdict"`
	Rule    string        `json:"rule,omitempty"`
	Reason  policy.Reason `json:"reason"`
	Why     string        `json:"why,omitempty"`
}

// A trialCall is the call that the flags describe.
type trialCall struct {
	tool, arguments, caller string
	scopes                  []string
}

func policyCommand() *cobra.Command {
	group := &cobra.Command{Use: "policy", Short: "Work with policy files", Example: "  verax policy check policy.json"}
	group.AddCommand(policyCheckCommand())
	return group
}

func policyCheckCommand() *cobra.Command {
	var call trialCall
	var out *reporter
	cmd := &cobra.Command{
		Use:   "check [FILE|DIR]",
		Short: "Validate a policy, and try one call against it",
		Long: `Validate a policy, warn of rules that can never match, and try one call.
Nothing runs and nothing is recorded. What only a running body knows is not
checked: halts, counters, memory items, and which tools and arguments exist.`,
		Example: `  verax policy check policy.json
  verax policy check --tool fs.read_text_file --args '{"path":"/srv/docs/a"}' --scope verax:read`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := call.readFlags(cmd); err != nil {
				return cli.Exit(cli.Usage, err)
			}
			report, err := checkPolicy(optionalArg(args), call)
			if err != nil {
				report.Error = err.Error()
			}
			return errors.Join(err, out.report(report, report.lines()...))
		},
	}
	cmd.Flags().StringVar(&call.tool, "tool", "", "try a call to this tool, spelled prefix.tool")
	cmd.Flags().StringVar(&call.arguments, "args", "{}", "the call's arguments, as JSON")
	cmd.Flags().StringArrayVar(&call.scopes, "scope", nil, "the caller's scopes, with spaces between them")
	cmd.Flags().StringVar(&call.caller, "caller", "", "the caller's name")
	out = newReporter(cmd)
	return cmd
}

func (c *trialCall) readFlags(cmd *cobra.Command) (err error) {
	for _, flag := range []string{"tool", "args", "scope", "caller"} {
		if c.tool == "" && cmd.Flags().Changed(flag) {
			return errors.New("--tool must name the tool to try")
		}
	}
	c.scopes, err = readScopes(c.scopes, 0)
	return err
}

func (c *trialCall) judge(p *policy.Policy) *trialReport {
	verdict := gate.Judge(p, c.tool, c.caller, c.scopes, []byte(c.arguments))
	report := &trialReport{Verdict: verdict.Mode, Reason: verdict.Reason, Why: verdict.Why}
	if verdict.Rule != nil {
		report.Rule = verdict.Rule.ID
	}
	return report
}

func checkPolicy(path string, call trialCall) (policyReport, error) {
	report := policyReport{File: path}
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		dir, err := config.Locate(path)
		if err != nil {
			return report, err
		}
		report.File = dir.Policy()
	}
	raw, err := os.ReadFile(report.File)
	if err != nil {
		return report, fmt.Errorf("cannot read the policy: %w", err)
	}
	p, err := policy.Parse(raw)
	if err != nil {
		return report, fmt.Errorf("%s: %w", report.File, err)
	}
	report.OK, report.Warnings = true, p.Warnings()
	if call.tool != "" {
		report.Call = call.judge(p)
	}
	return report, nil
}

func (r policyReport) lines() (lines []string) {
	if !r.OK {
		return nil
	}
	line := func(label, value string) {
		if value != "" {
			lines = append(lines, fmt.Sprintf("%-8s %s", label+":", value))
		}
	}
	line("valid", r.File)
	for _, warning := range r.Warnings {
		line("warning", warning)
	}
	if r.Call != nil {
		line("verdict", string(r.Call.Verdict))
		line("rule", r.Call.Rule)
		line("reason", string(r.Call.Reason))
		line("why", r.Call.Why)
	}
	return lines
}
