// Package policy parses a policy and judges one call by it, with no I/O.
//
// The first rule whose tool and condition match a call decides it. A call that
// no rule matches is refused, and so is one whose condition cannot be evaluated.
package policy

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"

	"verax/policy/userfile"
)

// A Mode is what happens to a call.
type Mode string

// The modes, as a policy spells them.
const (
	Allow   Mode = "allow"
	Approve Mode = "approve" // hold the call for an operator
	Deny    Mode = "deny"
)

const (
	defaultApprovalTTL   = 24 * time.Hour
	defaultDiskFreeBytes = 64 << 20
)

// A Policy is a list of rules. It never changes, and is safe for concurrent use.
type Policy struct {
	document   []byte
	inOrder    []*Rule
	byID       map[string]*Rule
	rules      index
	hashing    index // the rules that keep only a hash
	hasSecrets bool

	hosts         hostList
	limits        Limits
	approvalTTL   time.Duration
	diskFreeBytes int64
	requireInputs bool
}

// Limits bound one tenant's calls; 0 is no bound. The gate does the counting.
type Limits struct{ RatePerMinute, DailyMax int64 }

// A Rule is one rule of a Policy. Callers must not change it.
type Rule struct {
	ID       string
	Tool     string   // a tool's name, in which * stands for any text
	Requires []string // scopes, all needed
	Text     string
	Mode     Mode       // as written: a spend is held even under Allow
	KeepHash bool       // the arguments must not be stored
	Limits   Limits     // on top of the policy's
	Spend    *SpendRule // nil if the rule lets no spend through
	// NeedsPasskey means that only an approval with a passkey lets its calls run.
	NeedsPasskey bool

	position      int
	pattern       pattern
	when          cel.Program // nil if the rule has no condition
	egress        []string    // the arguments that hold destinations
	requireInputs bool
}

// Parse reads the bytes of a policy file. What is wrong with them is reported
// as a *userfile.Mistake.
func Parse(raw []byte) (*Policy, error) {
	text, err := userfile.Text(raw)
	if err != nil {
		return nil, err
	}
	var file policyFile
	if err := userfile.DecodeJSON(text, &file); err != nil {
		return nil, err
	}
	env, err := conditionEnv()
	if err != nil {
		return nil, fmt.Errorf("set up conditions: %w", err)
	}
	p := new(Policy)
	if key, err := p.fill(env, file); err != nil {
		return nil, userfile.At(text, jsontext.Pointer("/"+key), "%v", err)
	}
	document := jsontext.Value(text)
	if err := document.Compact(); err != nil {
		return nil, fmt.Errorf("compact the policy: %w", err)
	}
	p.document = document
	return p, nil
}

// fill takes in the whole file, or returns what is wrong with it and under which key.
func (p *Policy) fill(env *cel.Env, file policyFile) (key string, err error) {
	if key, err := file.check(); err != nil {
		return key, err
	}
	*p = Policy{
		byID: make(map[string]*Rule, len(file.Rules)), hosts: hostList{},
		limits: file.Limits.counts(), requireInputs: file.RequireInputs,
		approvalTTL:   time.Duration(valueOr(file.ApprovalTTLMs, defaultApprovalTTL.Milliseconds())) * time.Millisecond,
		diskFreeBytes: valueOr(file.Limits.DiskFreeBytes, defaultDiskFreeBytes),
	}
	for i, entry := range file.Egress {
		if err := p.hosts.add(entry); err != nil {
			return fmt.Sprintf("egress/%d", i), err
		}
	}
	for i, written := range file.Rules {
		if key, err := p.add(env, written); err != nil {
			return fmt.Sprintf("rules/%d/%s", i, key), err
		}
	}
	if len(p.hosts) > 0 && !slices.ContainsFunc(p.inOrder, func(r *Rule) bool { return r.egress != nil }) {
		return "egress", errors.New(`no rule uses this list, so it would restrict nothing; add "egress": true to the rules that it should bind, or remove it`)
	}
	return "", nil
}

func (p *Policy) add(env *cel.Env, written ruleFile) (key string, err error) {
	if key, err := written.check(); err != nil {
		return key, err
	}
	if earlier := p.byID[written.ID]; earlier != nil {
		return "id", fmt.Errorf("rules[%d] already has the id %q; give each rule its own", earlier.position, written.ID)
	}
	rule := &Rule{
		ID: written.ID, Tool: written.Tool, Requires: written.Requires, Text: written.Text,
		Mode: written.mode(), KeepHash: written.Keep != nil, Limits: written.Limits.counts(), NeedsPasskey: written.ApproveWith != nil,
		position: len(p.inOrder), pattern: strings.Split(written.Tool, "*"),
		requireInputs: valueOr(written.RequireInputs, p.requireInputs),
	}
	if p.requireInputs && !rule.requireInputs {
		return "requireInputs", errors.New("a rule cannot lift the top-level requireInputs; set it on the rules that need it instead")
	}
	if written.When != nil {
		if rule.when, err = compile(env, *written.When); err != nil {
			return "when", err
		}
	}
	if rule.egress, err = egressArguments(written.Egress); err != nil {
		return "egress", err
	}
	if written.Spend != nil {
		if rule.Spend, key, err = written.Spend.rule(); err != nil {
			return "spend/" + key, err
		}
	}
	p.inOrder = append(p.inOrder, rule)
	p.byID[rule.ID] = rule
	p.rules.add(rule)
	if rule.KeepHash {
		p.hashing.add(rule)
		p.hasSecrets = true
	}
	return "", nil
}

// ApprovalTTL is how long a hold lasts.
func (p *Policy) ApprovalTTL() time.Duration { return p.approvalTTL }

// DiskFreeBytes is the free space below which no call is admitted.
func (p *Policy) DiskFreeBytes() int64 { return p.diskFreeBytes }

// Limits returns the bounds on a tenant's calls under all rules together.
func (p *Policy) Limits() Limits { return p.limits }

// Document returns the policy as UTF-8 JSON, with no defaults filled in and no
// white space, so that how the file was saved makes no difference.
func (p *Policy) Document() []byte { return bytes.Clone(p.document) }

// Rule returns the rule with that id, or nil.
func (p *Policy) Rule(id string) *Rule { return p.byID[id] }

// Scopes lists, sorted, every scope that some rule requires.
func (p *Policy) Scopes() []string {
	var scopes []string
	for _, rule := range p.byID {
		scopes = append(scopes, rule.Requires...)
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}
