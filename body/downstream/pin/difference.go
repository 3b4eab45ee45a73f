package pin

import (
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"

	"verax/body/downstream"
	"verax/ledger/record"
	"verax/policy/rawjson"
)

// maxPath ends the descent into a definition, so that repeating paths cannot multiply its size.
const maxPath = 200

// A Difference is all that keeps one server's tools withheld.
type Difference struct {
	Prefix  string   `json:"prefix"`
	Changes []Change `json:"changes"`
	// Digest covers both sides of every change.
	Digest record.Hash `json:"digest"`
}

// A Change is a tool that does not match its pin, or has none.
type Change struct {
	Tool   string  `json:"tool"`
	New    bool    `json:"new"`
	Fields []Field `json:"fields"`
}

// A Field is one part of a definition that differs. Was and Now are JSON, or empty where it is absent.
type Field struct {
	Path string `json:"path"`
	Was  string `json:"was,omitzero"`
	Now  string `json:"now,omitzero"`
}

// Compare tells how a server's tools differ from their pins.
func (b *Board) Compare(server downstream.Health) Difference {
	d, set := Difference{Prefix: server.Prefix}, b.sets[server.Prefix]
	var hashes []string
	for _, tool := range server.Tools {
		if was, known := set[tool.Name]; was.Hash != tool.Hash() {
			d.Changes = append(d.Changes, Change{tool.Name, !known, differing(was.Definition, tool.Definition)})
			hashes = append(hashes, was.Hash.String()+tool.Hash().String())
		}
	}
	slices.Sort(hashes)
	d.Digest = record.Sum([]byte(strings.Join(hashes, "\n")))
	return d
}

func differing(pinned, present []byte) (fields []Field) {
	was, now := map[string]string{}, map[string]string{}
	if pinned != nil {
		flatten(was, "", downstream.Normalize(pinned))
	}
	flatten(now, "", downstream.Normalize(present))
	both := maps.Clone(was)
	maps.Copy(both, now)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if was[path] != now[path] {
			fields = append(fields, Field{printable(path), printable(was[path]), printable(now[path])})
		}
	}
	return fields
}

func printable(text string) string { return strings.ToValidUTF8(text, `\ufffd`) }

func flatten(into map[string]string, path jsontext.Pointer, value jsontext.Value) {
	if value.Kind() != '{' || string(value) == "{}" || len(path) > maxPath {
		into[string(path)] = string(value)
		return
	}
	for name, inner := range rawjson.Members(value) {
		flatten(into, path.AppendToken(string(name)), inner)
	}
}
