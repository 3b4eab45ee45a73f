package policy

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
)

// egressArguments reads a rule's egress key. It returns nil for a rule that checks none.
func egressArguments(written jsontext.Value) ([]string, error) {
	if written == nil || written.Kind() == 'f' {
		return nil, nil
	}
	if written.Kind() == 't' {
		return []string{"to", "url", "host"}, nil
	}
	var names []string
	if json.Unmarshal(written, &names) != nil || len(names) == 0 {
		return nil, errors.New(`write true, or list the arguments that hold a URL or an address, as in ["to", "cc"]`)
	}
	for _, name := range names {
		// Beside a name that is present, one that never is would go unnoticed.
		if !isWord(name) || strings.ContainsAny(name, ".*/[") {
			return nil, fmt.Errorf(`%q is not the name of a top-level argument; hosts go in the "egress" list at the top of the policy`, name)
		}
	}
	return names, nil
}

// A hostList holds hosts as normalHost spells them, and ".domain" for each "*.domain".
type hostList map[string]bool

func (l hostList) add(entry string) error {
	name, wildcard := strings.CutPrefix(entry, "*.")
	host, isIP := normalHost(name)
	if host == "" || wildcard && isIP || !isWord(entry) {
		return fmt.Errorf(`%q is not one host; write "example.com", "*.example.com" or an IP address, with no scheme, port, path or final dot`, entry)
	}
	if wildcard {
		host = "." + host
	}
	l[host] = true
	return nil
}

func (l hostList) has(host string) bool {
	for i := range len(host) {
		if (i == 0 || host[i] == '.') && l[host[i:]] {
			return true
		}
	}
	return false
}

// refuses returns why the destinations in the named arguments may not be reached, or nil.
func (l hostList) refuses(names []string, call *evaluation) *refusal {
	if call.decode(); call.refused != nil {
		return call.refused
	}
	if refused := misspelled(names, call.members); refused != nil {
		return refused
	}
	found := false
	for _, name := range names {
		for _, value := range oneOrMany(call.members[name]) {
			text, _ := value.(types.String)
			host := destinationHost(string(text), name == "url")
			if host == "" {
				return &refusal{ReasonEgressBlocked, fmt.Sprintf("The policy cannot tell where %q leads; give one plain http or https URL (with any @ as %%40), e-mail address or host, and nothing around it.", name)}
			}
			if !l.has(host) {
				return &refusal{ReasonEgressBlocked, fmt.Sprintf("The policy does not list the host %q; do not try to reach it another way, and ask the operator if you need it.", host)}
			}
			found = true
		}
	}
	if !found {
		return &refusal{ReasonEgressHostMissing, "The policy must check where this call goes; name the destination in " + strings.Join(names, " or ") + "."}
	}
	return nil
}

// misspelled refuses "URL" where the rule checks "url": many tools read either.
func misspelled(names []string, members map[string]any) *refusal {
	for key := range members {
		if slices.Contains(names, key) {
			continue
		}
		folded := foldCase(key)
		for _, name := range names {
			if folded == foldCase(name) {
				return &refusal{ReasonArgumentAmbiguous, fmt.Sprintf("The tool might read the key %.64q as %q, which the policy checks; spell it that way.", key, name)}
			}
		}
	}
	return nil
}

func oneOrMany(value any) []any {
	switch value := value.(type) {
	case nil, types.Null:
		return nil
	case []any:
		return value
	}
	return []any{value}
}
