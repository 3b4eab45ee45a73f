package endpoint

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"verax/body/downstream"
	"verax/policy/rawjson"
)

const (
	maxRequestBytes = 8 << 20
	// A client that is cut off while it sends sees a reset and not the reason.
	maxDrainedBytes = 4 * maxRequestBytes
)

var errTooLarge = fmt.Errorf("the request is larger than %d MiB", maxRequestBytes>>20)

// readBody calls awaitTurn before it holds more than a small request.
func readBody(r *http.Request, awaitTurn func(size int64) error) ([]byte, error) {
	if size := r.ContentLength; size >= 0 && size <= maxRequestBytes {
		if size > smallRequest {
			if err := awaitTurn(size); err != nil {
				return nil, err
			}
		}
		return downstream.ReadClaimed(r.Body, int(size))
	}
	if r.ContentLength < 0 {
		body, err := io.ReadAll(io.LimitReader(r.Body, smallRequest+1))
		if err != nil || len(body) <= smallRequest {
			return body, err
		}
		if err := awaitTurn(maxRequestBytes); err != nil {
			return nil, err
		}
		if body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), r.Body), maxRequestBytes+1)); len(body) <= maxRequestBytes {
			return body, err
		}
	}
	if r.ContentLength <= maxDrainedBytes && r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, maxDrainedBytes)
	}
	return nil, errTooLarge
}

// A message is as much of a JSON-RPC message as routing and judging need.
type message struct {
	id     jsontext.Value // nil in a notification
	method mcp.MCPMethod

	name, arguments jsontext.Value
	// cancelled is the id that a cancellation names.
	cancelled jsontext.Value
	// version is the revision that the message's own _meta names, as from 2026-07-28.
	version string
	// These are all else that is read of _meta. None of it is judged, so none goes to a tool.
	capabilities, progressToken jsontext.Value
	// repeated is a key of the parameters that appears twice.
	repeated string
}

// A field is a member to look for, and where to put its value.
type field struct {
	name string
	into *jsontext.Value
}

// read collects members of a well-formed object. It gives the first field that
// comes twice, since readers disagree on which value counts.
func read(object []byte, fields ...field) (repeated string) {
	first := len(fields)
	for name, value := range rawjson.Members(object) {
		for i, f := range fields {
			if f.name == string(name) && *f.into == nil {
				*f.into = value
			} else if f.name == string(name) && i < first {
				first, repeated = i, f.name
			}
		}
	}
	return repeated
}

func parseMessage(body jsontext.Value) (m message, bad *badMessage) {
	if err := rawjson.Check(body); err != nil {
		return message{}, &badMessage{code: mcp.PARSE_ERROR, text: "The request is not valid JSON: " + syntaxProblem(err)}
	}
	var version, method, params, meta jsontext.Value
	repeated := read(body, field{"jsonrpc", &version}, field{"id", &m.id}, field{"method", &method}, field{"params", &params})
	switch {
	case body.Kind() != '{':
		return message{}, &badMessage{code: mcp.INVALID_REQUEST, text: "Send one JSON-RPC object; batches are not served."}
	case m.id != nil && m.id.Kind() != '"' && m.id.Kind() != '0':
		return message{}, &badMessage{code: mcp.INVALID_REQUEST, text: "The id must be a string or a number."}
	case repeated != "":
		return message{}, &badMessage{code: mcp.INVALID_REQUEST, text: "The request has a duplicate key."}
	case string(version) != `"2.0"`:
		return m, &badMessage{code: mcp.INVALID_REQUEST, text: `The request lacks "jsonrpc": "2.0".`}
	}
	text, _ := rawjson.String(method)
	m.method = mcp.MCPMethod(text)
	m.repeated = read(params, field{"name", &m.name}, field{"arguments", &m.arguments}, field{"requestId", &m.cancelled}, field{"_meta", &meta})
	if m.repeated == "name" {
		return m, &badMessage{code: mcp.INVALID_PARAMS, text: `The parameters have a duplicate key, "name".`}
	}
	if meta != nil {
		version = nil
		read(meta, field{mcp.MetaKeyProtocolVersion, &version}, field{mcp.MetaKeyClientCapabilities, &m.capabilities}, field{"progressToken", &m.progressToken})
		m.version, _ = rawjson.String(version)
	}
	return m, nil
}

func syntaxProblem(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v at byte %d.", syntax.Err, syntax.ByteOffset)
	}
	if errors.Is(err, io.EOF) {
		return "it is empty."
	}
	return err.Error() + "."
}
