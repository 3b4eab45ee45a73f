package downstream

import (
	"encoding/json/jsontext"
	"slices"

	"verax/ledger/record"
)

// Normalize spells a definition one way, whatever its spacing and the order of its keys.
func Normalize(definition []byte) []byte {
	if exact, err := record.Exact(definition); err == nil {
		return exact
	}
	// Text that is not Unicode has no one spelling, so it stays as it came.
	loose, err := jsontext.AppendFormat(nil, definition,
		jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return definition
	}
	return loose
}

// Hash identifies the tool's definition.
func (t *Tool) Hash() record.Hash { return record.Sum(Normalize(t.Definition)) }

var errRedefined = &failure{what: "changed this tool's definition while the call waited"}

// current reports whether the server still lists the tool as it was judged. One
// that has restarted while a call waited for it may not.
func (t *Tool) current() bool {
	tools := t.server.tools.Load()
	return tools == t.among || slices.ContainsFunc(*tools, t.sameAs)
}

func (t *Tool) sameAs(other *Tool) bool { return t.Name == other.Name && t.Hash() == other.Hash() }
