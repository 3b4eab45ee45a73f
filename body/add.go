package body

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"verax/body/config"
	"verax/body/downstream"
	"verax/policy"
	"verax/policy/userfile"
)

// ReadScope is what the rules of an added server require, unless told otherwise.
const ReadScope = "verax:read"

// An Addition is a request to put servers behind the gate.
type Addition struct {
	Servers []downstream.Spec
	// Conceal moves the literal values of variables and headers into files of their own.
	Conceal bool
	// Installed says that the body runs as a service, which cannot read what its administrator can.
	Installed bool
	// Allow names the tools that run unasked, with or without their prefix; * stands for any text.
	Allow []string
	// HeldScopes are what a call to any other tool requires.
	HeldScopes []string
}

// Added says what an Addition wrote.
type Added struct {
	Allowed     []string `json:"allowed"`
	Held        []string `json:"held"`
	SecretFiles []string `json:"secretFiles"`
	Warnings    []string `json:"warnings"`
}

// An addedRule is a rule as policy.json spells it.
type addedRule struct {
	ID       string      `json:"id"`
	Tool     string      `json:"tool"`
	Requires []string    `json:"requires"`
	Mode     policy.Mode `json:"mode,omitzero"`
	Text     string      `json:"text"`
}

// AddServers starts each server once, as a body would, and writes it and its rules
// to the files that the settings name. After an error they are as they were.
func AddServers(ctx context.Context, settings config.Settings, a Addition, log *slog.Logger) (added Added, err error) {
	if settings.DownstreamFile == "" {
		return added, &SettingsError{fmt.Errorf("no list of servers is set: put [] in %s, name it in VERAX_DOWNSTREAM, and restart the body", settings.StateDir.Downstream())}
	}
	var change fileChange
	defer func() { change.end(err == nil) }()
	// The policy is replaced first, so that no server is reached under rules not written for it.
	rules, rulesErr := change.open(settings.PolicyFile)
	list, listErr := change.open(settings.DownstreamFile)
	old, filesErr := readFiles(settings)
	if err := cmp.Or(rulesErr, listErr, filesErr); err != nil {
		return added, &SettingsError{err}
	}
	for _, spec := range a.Servers {
		if slices.ContainsFunc(old.servers, func(s downstream.Spec) bool { return s.Prefix == spec.Prefix }) {
			return added, fmt.Errorf("%s has a server named %q already; choose another name, or remove that one first", settings.DownstreamFile, spec.Prefix)
		}
		if err := downstream.Check(spec); err != nil {
			return added, err
		}
		if a.Conceal {
			if err := change.conceal(settings, spec); err != nil {
				return added, err
			}
		}
	}
	if err := appendItems(list, "", a.Servers); err != nil {
		return added, err
	}
	specs, err := loadServers(settings, list.draft)
	if err != nil {
		return added, err
	}
	tools, err := listOnce(ctx, specs[len(old.servers):], log)
	if err != nil {
		return added, err
	}
	var copies []string
	if a.Installed {
		// Only now is each secret file known to be an ordinary, small one.
		if copies, err = change.adopt(settings, a.Servers); err != nil {
			return added, err
		}
		if err := appendItems(list, "", a.Servers); err != nil {
			return added, err
		}
	}
	if err := added.sort(tools, a.Allow); err != nil {
		return added, err
	}
	if err := appendItems(rules, "/rules", a.rules(added.Allowed, old.policy)); err != nil {
		return added, err
	}
	if err := checkDraftPolicy(rules.draft); err != nil {
		return added, err
	}
	added.SecretFiles, added.Warnings = slices.Sorted(slices.Values(change.secrets)), slices.Concat(copies, shadows(old.policy, tools))
	return added, change.commit()
}

// checkDraftPolicy leaves out the draft's name and lines, which mean nothing to the operator.
func checkDraftPolicy(draft string) error {
	_, err := config.ParseFile(draft, policy.Parse)
	if mistake, ok := errors.AsType[*userfile.Mistake](err); ok {
		err = fmt.Errorf("a rule for these tools and scopes would not load (%s): %s", mistake.Key, mistake.Problem)
	}
	return err
}

// A StartError says that a server did not come as far as listing its tools.
type StartError struct{ Prefix, Problem string }

func (e *StartError) Error() string { return e.Prefix + " did not list its tools: " + e.Problem }

// listOnce gives the real names of the servers' tools, and stops the servers again.
func listOnce(ctx context.Context, specs []downstream.Spec, log *slog.Logger) (tools []string, err error) {
	pool := downstream.Start(ctx, specs, log, nil)
	defer pool.Close()
	if <-pool.Settled(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, server := range pool.Health() {
		if server.Tools == nil {
			err = errors.Join(err, &StartError{server.Prefix, server.Problem})
		}
		for _, tool := range server.Tools {
			tools = append(tools, tool.Name)
		}
	}
	return tools, err
}

func (added *Added) sort(tools, allow []string) error {
	matches := func(pattern, tool string) bool {
		_, own, _ := strings.Cut(tool, ".")
		// Only a pattern that spells out a dot is tried on the prefix, or "fs*" would allow all of fs.
		return policy.Matches(pattern, own) || strings.Contains(pattern, ".") && policy.Matches(pattern, tool)
	}
	for _, pattern := range allow {
		if !slices.ContainsFunc(tools, func(tool string) bool { return matches(pattern, tool) }) {
			return fmt.Errorf("--allow %q matches no tool; the tools are: %s", pattern, cmp.Or(strings.Join(tools, ", "), "none"))
		}
	}
	for _, tool := range tools {
		// A rule would read a * in the name as a pattern, and let other tools through.
		if !strings.Contains(tool, "*") && slices.ContainsFunc(allow, func(pattern string) bool { return matches(pattern, tool) }) {
			added.Allowed = append(added.Allowed, tool)
		} else {
			added.Held = append(added.Held, tool)
		}
	}
	return nil
}

// rules allows by exact name, so that a tool which appears later is held.
func (a Addition) rules(allowed []string, old *policy.Policy) (rules []addedRule) {
	taken := map[string]bool{}
	newID := func(wish string) string {
		id := wish
		for n := 2; taken[id] || old.Rule(id) != nil; n++ {
			id = fmt.Sprintf("%s-%d", wish, n)
		}
		taken[id] = true
		return id
	}
	for _, tool := range allowed {
		rules = append(rules, addedRule{ID: newID(tool), Tool: tool, Requires: []string{ReadScope}, Text: "This tool may be called."})
	}
	for _, spec := range a.Servers {
		rules = append(rules, addedRule{
			newID(spec.Prefix + "-held"), spec.Prefix + ".*", a.HeldScopes, policy.Approve, "Other tools of " + spec.Prefix + " wait for an operator.",
		})
	}
	return rules
}

// shadows names the old rules that are asked about these tools before the new ones.
func shadows(old *policy.Policy, tools []string) (warnings []string) {
	for _, rule := range old.Unmatched(nil) { // all of them
		matched := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !policy.Matches(rule.Tool, tool) })
		if len(matched) > 0 {
			warnings = append(warnings, fmt.Sprintf("the earlier rule %q (mode %s) comes first, and shadows the new rules in the calls that it matches: %s",
				rule.ID, rule.Mode, strings.Join(matched, ", ")))
		}
	}
	return warnings
}
