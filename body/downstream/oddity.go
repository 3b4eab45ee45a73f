package downstream

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// A schema is any part of a JSON Schema, in which a keyword may hold any kind of value.
type schema = map[string]any

var combiners = []string{"allOf", "anyOf", "oneOf"}

// oddity names something in a tool's input schema for which clients are known
// to drop the tool, or the whole list. It is empty for an ordinary schema.
func (t *Tool) oddity() string {
	var root schema
	if json.Unmarshal(t.InputSchema, &root, jsontext.AllowInvalidUTF8(true)) != nil || root["type"] != "object" {
		return `its inputSchema is missing or lacks "type": "object"`
	}
	for _, keyword := range combiners {
		if root[keyword] != nil {
			return "its inputSchema has " + keyword + " at the top"
		}
	}
	if hasBareArray(root) {
		return `its inputSchema has an array with no "items"`
	}
	if mcp.ValidateParamHeaderAnnotations(t.typed()) != nil {
		return "its inputSchema has an x-mcp-header that is not valid"
	}
	return ""
}

// hasBareArray searches a schema, or a list of them.
func hasBareArray(value any) bool {
	if list, ok := value.([]any); ok {
		return slices.ContainsFunc(list, hasBareArray)
	}
	s, _ := value.(schema)
	types, _ := s["type"].([]any)
	if (s["type"] == "array" || slices.Contains(types, "array")) && s["items"] == nil {
		return true
	}
	for keyword, inner := range s {
		switch keyword {
		case "properties", "patternProperties", "$defs", "definitions":
			named, _ := inner.(schema)
			inner = slices.Collect(maps.Values(named))
		case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "then", "else":
		default:
			continue
		}
		if hasBareArray(inner) {
			return true
		}
	}
	return false
}
