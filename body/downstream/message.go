package downstream

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"

	"verax/policy/rawjson"
)

// asSent reads what servers really send, such as a string cut inside a
// surrogate pair. Such bytes are passed on, not judged.
var asSent = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A message is anything that a server sends. Its values point into the bytes read.
type message struct {
	id, result, failure jsontext.Value
	params              jsontext.Value
	resultType          jsontext.Value
	hasTask, hasContent bool
	method              string
	isError             bool
	unusable            error // why only the outline could be read
}

// answers gives the id of the request that m answers, or 0.
func (m *message) answers() uint64 {
	if m.method != "" || m.result == nil && m.failure == nil {
		return 0
	}
	return ownID(m.id)
}

// ownID reads an id of ours, which some servers send back as a string. It is 0 for any other.
func ownID(value jsontext.Value) uint64 {
	id, err := strconv.ParseUint(string(bytes.Trim(value, `"`)), 10, 64)
	if err != nil {
		return 0
	}
	return id
}

// checked returns m if it has either a result or an error, and that is an object.
func (m *message) checked() (message, error) {
	switch {
	case m.unusable != nil:
		return message{}, m.unusable
	case m.failure == nil && m.result.Kind() == '{':
		return *m, nil
	case m.failure.Kind() == '{' && (m.result == nil || m.result.Kind() == 'n'):
		return message{failure: m.failure}, nil
	}
	return message{}, errMalformed
}

// unfinished gives an error for a result that is a step on the way to the tool's own.
func (m *message) unfinished(modern bool) error {
	var kind []byte
	if m.resultType.Kind() == '"' {
		kind, _ = rawjson.Unquote(m.resultType)
	}
	switch {
	case string(kind) == string(mcp.ResultTypeInputRequired):
		return errInputRequired
	case string(kind) == "task", m.hasTask && !m.hasContent:
		return errTask
	case modern && kind != nil && string(kind) != string(mcp.ResultTypeComplete):
		return errMalformed
	}
	return nil
}

// hear deals with a message that answers nothing. A question is answered at
// once, since the server may be holding a call until it is.
func (s *server) hear(l link, m *message) {
	switch {
	case m.method == "":
	case m.id == nil:
		switch m.method {
		// A subscription says nothing of the changes before it began.
		case string(mcp.MethodNotificationToolsListChanged), string(mcp.MethodNotificationSubscriptionsAcknowledged):
			signal(s.stale)
		case string(mcp.MethodNotificationProgress):
			s.relayProgress(m.params)
		}
	case len(m.id) > maxOutline:
	case m.method == string(mcp.MethodPing):
		l.post(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{}}`+"\n", []byte(m.id)))
	default:
		const refusal = `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"Verax relays no requests from servers"}}`
		l.post(fmt.Appendf(nil, refusal+"\n", []byte(m.id), mcp.METHOD_NOT_FOUND))
	}
}

// parse appends the message in data, or those of a batch, to messages.
func parse(messages []message, data jsontext.Value) ([]message, error) {
	if rawjson.Check(data) != nil {
		return nil, errMalformed
	}
	if data.Kind() != '[' {
		return appendMessage(messages, data)
	}
	batch := rawjson.Walk(data)
	var err error
	for batch.Token(); batch.More() && err == nil; {
		messages, err = appendMessage(messages, batch.Value())
	}
	return messages, err
}

func appendMessage(messages []message, object jsontext.Value) ([]message, error) {
	if object.Kind() != '{' {
		return nil, errMalformed
	}
	var m message
	for name, value := range rawjson.Members(object) {
		switch kind := value.Kind(); {
		case string(name) == "id" && (kind == '"' || kind == '0'):
			m.id = value
		case string(name) == "method" && kind == '"':
			m.method, _ = rawjson.String(value) // bad Unicode is replaced
		case string(name) == "params":
			m.params = value
		case string(name) == "result":
			m.takeResult(value)
		case string(name) == "error" && kind != 'n':
			m.failure = value
		}
	}
	if m.id == nil && m.method == "" && m.failure == nil {
		return messages, nil
	}
	return append(messages, m), nil
}

func (m *message) takeResult(result jsontext.Value) {
	m.result = result
	for name, value := range rawjson.Members(result) {
		switch kind := value.Kind(); string(name) {
		case "isError":
			m.isError = m.isError || kind != 'f' && kind != 'n'
		case "resultType":
			m.resultType = value
		case "task":
			m.hasTask = kind == '{'
		case "content":
			m.hasContent = kind == '[' && len(value) > len("[]")
		}
	}
}
