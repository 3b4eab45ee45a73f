package downstream

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// ask makes a request of our own, and returns the size of its result.
func (s *server) ask(ctx context.Context, l link, req request, result any) (int, error) {
	answer, err := l.exchange(ctx, req)
	switch {
	case err != nil:
	case answer.failure != nil && s.output.sawCall.Load():
		err = errRefusalWithheld
	case answer.failure != nil:
		err = fmt.Errorf("the server refused: %.300s", s.output.maskJSON(answer.failure))
	default:
		err = json.Unmarshal(answer.result, result, asSent)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", req.method, err)
	}
	return len(answer.result), nil
}

// refresh reads the tool list, and announces it if it differs from the last.
func (s *server) refresh(ctx context.Context, l link) error {
	ctx, cancel := context.WithTimeout(ctx, s.spec.setupTimeout())
	defer cancel()
	definitions, err := s.list(ctx, l)
	if err != nil {
		return err
	}
	if s.listed != nil && slices.EqualFunc(definitions, s.listed, sameBytes) {
		return nil
	}
	s.listed = definitions
	tools := s.offered(definitions)
	if last := *s.tools.Load(); last != nil && slices.EqualFunc(tools, last, func(a, b *Tool) bool { return sameBytes(a.Definition, b.Definition) }) {
		return nil
	}
	for _, tool := range tools {
		tool.among = &tools
	}
	s.tools.Store(&tools)
	if s.pool.changed != nil {
		s.pool.changed()
	}
	return nil
}

func sameBytes(a, b jsontext.Value) bool { return bytes.Equal(a, b) }

func (s *server) list(ctx context.Context, l link) ([]jsontext.Value, error) {
	definitions := []jsontext.Value{}
	params, total, lifetime := []byte(nil), 0, maxListLife
	for range maxPages {
		var page struct {
			Tools      []jsontext.Value `json:"tools"`
			NextCursor jsontext.Value   `json:"nextCursor"`
			TTLMs      jsontext.Value   `json:"ttlMs"`
		}
		size, err := s.ask(ctx, l, s.newRequest(head{method: mcp.MethodToolsList, modern: l.modern()}, params), &page)
		if err != nil {
			return nil, err
		}
		definitions, lifetime = append(definitions, page.Tools...), min(lifetime, listLife(page.TTLMs))
		if total += size; total > maxAnswer || len(definitions) > maxTools {
			break
		}
		if page.NextCursor.Kind() != '"' || string(page.NextCursor) == `""` {
			if s.expired = nil; l.modern() {
				s.expired = time.After(lifetime)
			}
			return definitions, nil
		}
		params = fmt.Appendf(nil, `"cursor":%s`, []byte(page.NextCursor))
	}
	return nil, fmt.Errorf("the tool list is longer than %d tools, %d pages or %d MiB", maxTools, maxPages, maxAnswer>>20)
}

// listLife is how long a list is kept. Many servers leave ttlMs at 0, which would mean no rest.
func listLife(ttlMs jsontext.Value) time.Duration {
	var ms float64
	if json.Unmarshal(ttlMs, &ms) != nil || ms <= 0 {
		return usualListLife
	}
	return max(minListLife, time.Duration(min(ms, float64(maxListLife.Milliseconds())))*time.Millisecond)
}

// offered makes tools of the definitions that the spec lets through. One bad
// definition costs only that tool.
func (s *server) offered(definitions []jsontext.Value) []*Tool {
	tools := []*Tool{} // not nil: an empty list is a list
	seen := make(map[string]bool)
	for i, definition := range definitions {
		var head struct {
			Name        jsontext.Value `json:"name"`
			InputSchema jsontext.Value `json:"inputSchema"`
		}
		var name string
		// Repeated keys could show the gate one schema and the agent another.
		if json.Unmarshal(definition, &head, jsontext.AllowInvalidUTF8(true)) != nil || json.Unmarshal(head.Name, &name) != nil || name == "" {
			s.log.Warn("left out a tool whose definition has no name or repeats a key", "position", i+1)
			continue
		}
		if s.spec.Tools != nil && !slices.Contains(s.spec.Tools, name) {
			continue
		}
		if seen[name] {
			s.log.Warn("left out a second tool of the same name", "tool", s.output.mask(name))
			continue
		}
		seen[name] = true
		nameHeader, _ := mcp.EncodeHeaderValue(name) // takes any string
		tool := &Tool{
			Name:        s.spec.Prefix + "." + name,
			Definition:  definition,
			InputSchema: head.InputSchema,
			server:      s,
			paramsHead:  fmt.Appendf(nil, `"name":%s,"arguments":`, []byte(head.Name)),
			nameHeader:  []string{nameHeader},
		}
		tool.mirrored = mcp.ExtractParamHeaderBindings(tool.typed())
		if oddity := tool.oddity(); oddity != "" {
			s.log.Warn(`some clients refuse this tool, or a list that holds it; "tools" can leave it out`, "tool", s.output.mask(tool.Name), "why", s.output.mask(oddity))
		}
		tools = append(tools, tool)
	}
	for _, name := range s.spec.Tools {
		if !seen[name] {
			s.log.Warn(`"tools" names a tool that the server does not list`, "tool", name)
		}
	}
	return tools
}
