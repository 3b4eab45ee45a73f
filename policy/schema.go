package policy

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A Schema holds the keys that a tool's input schema lists. It checks no values.
type Schema struct {
	closed     bool // only the listed properties may appear
	properties map[string]*Schema
	others     *Schema   // additionalProperties
	items      []*Schema // items and prefixItems
	branches   []*Schema // $ref, allOf, anyOf, oneOf, then and else
	alone      shape     // this schema by itself, to spare each call an allocation
}

// ParseSchema reads a tool's JSON Schema. An absent one leaves every key free,
// and one that is not JSON declares no key.
func ParseSchema(inputSchema []byte) *Schema {
	if len(inputSchema) == 0 {
		return nil
	}
	r := schemaReader{targets: map[string]*Schema{}}
	if json.Unmarshal(inputSchema, &r.root, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		unreadable := newSchema()
		unreadable.closed = true
		return unreadable
	}
	return r.target("")
}

func newSchema() *Schema {
	s := &Schema{properties: map[string]*Schema{}}
	s.alone = shape{s}
	return s
}

type schemaReader struct {
	root    any
	targets map[string]*Schema // by JSON pointer; a schema may refer to itself
}

func (r *schemaReader) target(pointer string) *Schema {
	if known := r.targets[pointer]; known != nil {
		return known
	}
	value := r.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[token]
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(list) {
			value = list[i]
		}
	}
	s := newSchema()
	r.targets[pointer] = s
	return r.fill(s, value)
}

func (r *schemaReader) fill(s *Schema, value any) *Schema {
	keywords, _ := value.(map[string]any)
	properties, _ := keywords["properties"].(map[string]any)
	s.closed = len(properties) > 0
	for key, property := range properties {
		s.properties[key] = r.fill(newSchema(), property)
	}
	if others, ok := keywords["additionalProperties"].(map[string]any); ok {
		s.others = r.fill(newSchema(), others)
	}
	s.items = r.subschemas(keywords, "items", "prefixItems")
	s.branches = r.subschemas(keywords, "allOf", "anyOf", "oneOf", "then", "else")
	if reference, _ := keywords["$ref"].(string); strings.HasPrefix(reference, "#") {
		if pointer, err := url.PathUnescape(reference[1:]); err == nil {
			s.branches = append(s.branches, r.target(pointer))
		}
	}
	return s
}

func (r *schemaReader) subschemas(keywords map[string]any, names ...string) []*Schema {
	var found []*Schema
	for _, name := range names {
		switch value := keywords[name].(type) {
		case map[string]any:
			found = append(found, r.fill(newSchema(), value))
		case []any:
			for _, one := range value {
				found = append(found, r.fill(newSchema(), one))
			}
		}
	}
	return found
}

// A shape is all the schemas that describe one value.
type shape []*Schema

func (sh shape) with(s *Schema) shape {
	if s == nil || slices.Contains(sh, s) {
		return sh
	}
	if sh == nil {
		sh = s.alone // full, so an append copies it
	} else {
		sh = append(sh, s)
	}
	for _, branch := range s.branches {
		sh = sh.with(branch)
	}
	return sh
}

// member returns the shape of a key's value, and whether the key may appear.
func (sh shape) member(key string) (inner shape, ok bool) {
	listed, closed := false, false
	for _, s := range sh {
		closed = closed || s.closed
		if property := s.properties[key]; property != nil {
			listed, inner = true, inner.with(property)
		} else {
			inner = inner.with(s.others)
		}
	}
	return inner, listed || !closed
}

func (sh shape) items() (inner shape) {
	for _, s := range sh {
		for _, item := range s.items {
			inner = inner.with(item)
		}
	}
	return inner
}
