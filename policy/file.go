package policy

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// policyFile and the types below it are the document as written. A pointer
// tells a key that is absent from one that is empty.
type policyFile struct {
	Version       int        `json:"version"`
	Default       string     `json:"default"`
	Egress        []string   `json:"egress"`
	ApprovalTTLMs *int64     `json:"approvalTtlMs"`
	Limits        limitsFile `json:"limits"`
	RequireInputs bool       `json:"requireInputs"`
	Rules         []ruleFile `json:"rules"`
}

type ruleFile struct {
	ID            string         `json:"id"`
	Tool          string         `json:"tool"`
	Requires      []string       `json:"requires"`
	When          *string        `json:"when"`
	Mode          *Mode          `json:"mode"`
	ApproveWith   *string        `json:"approveWith"`
	Keep          *string        `json:"keep"`
	Text          string         `json:"text"`
	Limits        limitsFile     `json:"limits"`
	RequireInputs *bool          `json:"requireInputs"`
	Egress        jsontext.Value `json:"egress"`
	Spend         *spendFile     `json:"spend"`
}

type limitsFile struct {
	RatePerMinute *int64 `json:"ratePerMinute"`
	DailyMax      *int64 `json:"dailyMax"`
	DiskFreeBytes *int64 `json:"diskFreeBytes"`
}

// maxWhole is the largest integer that every reader of JSON holds exactly.
const maxWhole = 1<<53 - 1

const maxApprovalTTLMs = 366 * 24 * 60 * 60 * 1000

var errNotPositive = errors.New("write a whole number from 1 to 2^53-1, or leave the key out")

func badBound(n *int64) bool { return n != nil && (*n < 1 || *n > maxWhole) }

func valueOr[T any](written *T, otherwise T) T {
	if written == nil {
		return otherwise
	}
	return *written
}

// Each check returns what is wrong, and under which key.

func (f policyFile) check() (key string, err error) {
	switch {
	case f.Version != 1:
		return "version", errors.New(`a policy must say "version": 1`)
	case f.Default != string(Deny):
		return "default", errors.New(`a policy must say "default": "deny"; add rules for what is allowed`)
	case f.Rules == nil:
		return "rules", errors.New(`a policy must list its rules; "rules": [] refuses every call`)
	case badBound(f.ApprovalTTLMs) || valueOr(f.ApprovalTTLMs, 0) > maxApprovalTTLMs:
		return "approvalTtlMs", fmt.Errorf("write milliseconds from 1 to %d (366 days), or leave the key out for 24 hours", int64(maxApprovalTTLMs))
	}
	return f.Limits.check()
}

func (l limitsFile) check() (key string, err error) {
	switch {
	case badBound(l.RatePerMinute):
		return "limits/ratePerMinute", errNotPositive
	case badBound(l.DailyMax):
		return "limits/dailyMax", errNotPositive
	case badBound(l.DiskFreeBytes):
		return "limits/diskFreeBytes", errNotPositive
	}
	return "", nil
}

func (l limitsFile) counts() Limits {
	return Limits{RatePerMinute: valueOr(l.RatePerMinute, 0), DailyMax: valueOr(l.DailyMax, 0)}
}

func (r ruleFile) mode() Mode { return valueOr(r.Mode, Allow) }

func (r ruleFile) holds() bool {
	return r.mode() == Approve || r.mode() == Allow && r.Tool == spendTool
}

func (r ruleFile) check() (key string, err error) {
	switch mode := r.mode(); {
	case strings.TrimSpace(r.ID) == "":
		return "id", errors.New("a rule needs an id, by which the ledger names it")
	case !isWord(r.Tool):
		return "tool", errors.New(`a rule needs one tool's name with no spaces or commas, such as "fs.read_file" or "fs.*"`)
	case mode != Allow && mode != Approve && mode != Deny:
		return "mode", fmt.Errorf(`%q is not a mode; write "allow", "approve" or "deny"`, mode)
	case (r.Keep != nil || mode != Allow || r.bound() != "") && listedSpelling.MatchString(r.Tool):
		return "tool", fmt.Errorf("%q is how clients spell a tool, and this rule would never match; write %q", r.Tool, strings.Replace(r.Tool, "_", ".", 1))
	case r.Keep != nil && *r.Keep != "hash":
		return "keep", errors.New(`the only value is "hash"; leave the key out to keep the arguments`)
	case mode == Deny && r.bound() != "":
		return r.bound(), errors.New("a deny rule lets no call through, so this would have no effect; remove it, or change the mode")
	case r.ApproveWith != nil && *r.ApproveWith != "passkey":
		return "approveWith", errors.New(`the only value is "passkey"; leave the key out to take any approval`)
	case r.ApproveWith != nil && !r.holds():
		return "approveWith", errors.New(`only a rule that holds its calls takes this key; write "mode": "approve", or remove it`)
	case r.Keep != nil && r.holds():
		return "keep", errors.New("this rule holds calls, and the operator must see their arguments; remove the key")
	case r.Spend != nil && r.Tool != spendTool:
		return "spend", errors.New(`only a rule with "tool": "spend" takes this key; bound another tool's arguments with "when"`)
	case r.Limits.DiskFreeBytes != nil:
		return "limits/diskFreeBytes", errors.New(`all rules share one disk; move this key to the top-level "limits"`)
	}
	for i, scope := range r.Requires {
		if !isWord(scope) {
			return "requires/" + strconv.Itoa(i), fmt.Errorf("%q is not one scope; list each in its own quotes, with no spaces", scope)
		}
	}
	return r.Limits.check()
}

// bound names a key by which the rule bounds the calls that it lets through, if it has one.
func (r ruleFile) bound() string {
	switch {
	case r.Limits != limitsFile{}:
		return "limits"
	case r.Egress != nil && r.Egress.Kind() != 'f':
		return "egress"
	case r.Spend != nil:
		return "spend"
	case valueOr(r.RequireInputs, false):
		return "requireInputs"
	}
	return ""
}

// listedSpelling is prefix_tool. Written in a rule that restricts, it would let
// calls fall through to a wider rule.
var listedSpelling = regexp.MustCompile(`^[^.*]+_[^.]*$`)

// isWord catches lists and pasted invisible characters, with which a rule
// would load and never match.
func isWord(s string) bool { return isPhrase(s) && !strings.ContainsAny(s, " ,") }

// isPhrase is isWord for names that may have spaces and commas inside.
func isPhrase(s string) bool {
	return s != "" && s == strings.TrimSpace(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}
