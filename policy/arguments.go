package policy

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"golang.org/x/text/cases"

	"verax/policy/rawjson"
)

// An argumentReader decodes arguments for conditions, and refuses the keys
// under which a tool might read something that a condition did not.
type argumentReader struct {
	rawjson.Walker
	refused *refusal
}

func decodeArguments(arguments []byte, schema *Schema) (map[string]any, *refusal) {
	if len(arguments) == 0 {
		return nil, nil
	}
	r := argumentReader{Walker: rawjson.Walk(arguments)}
	members, ok := r.value(shape(nil).with(schema)).(map[string]any)
	if !ok && r.refused == nil {
		return nil, conditionError("the arguments are not a JSON object")
	}
	return members, r.refused
}

func unquoted(quoted []byte) string {
	text, _ := rawjson.Unquote(quoted) // arguments are valid Unicode
	return string(text)
}

func (r *argumentReader) value(declared shape) any {
	switch token := r.Token(); token.Kind() {
	case '{':
		return r.object(declared)
	case '[':
		return r.array(declared.items())
	case '"':
		return types.String(unquoted(token))
	case '0':
		return decodeNumber(string(token))
	case 't', 'f':
		return types.Bool(token.Kind() == 't')
	}
	return types.NullValue
}

func (r *argumentReader) array(declared shape) []any {
	var items []any
	for r.refused == nil && r.More() {
		items = append(items, r.value(declared))
	}
	r.Token()
	return items
}

func (r *argumentReader) object(declared shape) map[string]any {
	members, spellings := map[string]any{}, map[string]string{}
	var undeclared *refusal // waits, since "PATH" beside "path" is better called ambiguous
	for r.refused == nil && r.More() {
		key := unquoted(r.Token())
		folded := foldCase(key)
		if other, seen := spellings[folded]; seen {
			r.refused = &refusal{ReasonArgumentAmbiguous, fmt.Sprintf("The keys %.64q and %.64q differ only in case, so the tool might read either; send only one.", other, key)}
			break
		}
		spellings[folded] = key
		inner, ok := declared.member(key)
		if !ok && undeclared == nil {
			undeclared = &refusal{ReasonArgumentUndeclared, fmt.Sprintf("The tool's input schema does not list the key %.64q; send only the keys that it lists.", key)}
		}
		members[key] = r.value(inner)
	}
	if r.Token(); r.refused == nil {
		r.refused = undeclared
	}
	return members
}

// foldCase gives one spelling to all that some program takes for the same
// text. Unicode folding alone leaves the Turkish ı and İ apart from i.
func foldCase(s string) string {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return cases.Fold().String(strings.ToLower(strings.ToUpper(s)))
		}
	}
	return strings.ToLower(s)
}
