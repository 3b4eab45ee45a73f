package downstream

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"

	"verax/ledger/record"
)

// A Tool is one tool of one server. It never changes, and stays callable
// across reconnections.
type Tool struct {
	Name        string         // prefix.tool
	Definition  jsontext.Value // as listed, so with the server's own name in it
	InputSchema jsontext.Value // nil if the definition has none

	server     *server
	among      *[]*Tool // the list that it came in
	paramsHead []byte   // a call's params, up to its arguments
	nameHeader []string
	mirrored   []mcp.ParamHeaderBinding // the arguments that headers repeat
}

// A Reply is how a call ended. Exactly one of Result, Error and Problem is set.
//
// Result and Error are JSON objects in the server's own bytes. They may hold
// line breaks, repeated keys and text that is not valid Unicode.
type Reply struct {
	Outcome       record.Outcome
	Result, Error jsontext.Value
	Problem       string // a sentence for the agent, with no secret, URL or argument
}

// Call runs the tool at most once. arguments is a valid JSON object on one line.
func (t *Tool) Call(ctx context.Context, arguments []byte) Reply {
	s := t.server
	s.calls.Add(1) // before the look at retired, so that no call begins unseen
	if s.retired.Load() {
		s.endCall()
		return t.callSuccessor(ctx, arguments)
	}
	defer s.endCall()
	ctx, cancel := context.WithTimeout(ctx, s.spec.timeout())
	defer cancel()

	// A line break would let the arguments end the message and start another.
	if len(arguments) == 0 || bytes.IndexByte(arguments, '\n') >= 0 || bytes.IndexByte(arguments, '\r') >= 0 {
		return s.replyTo(unsent(&failure{what: "takes arguments only as one line of JSON"}))
	}
	answer, err := s.call(ctx, t, arguments)
	switch {
	case err != nil:
		return s.replyTo(err)
	case answer.failure != nil:
		return Reply{Outcome: record.Failed, Error: answer.failure}
	case answer.isError:
		return Reply{Outcome: record.Failed, Result: answer.result}
	}
	return Reply{Outcome: record.OK, Result: answer.result}
}

// callOn makes the request here, since the next link may be of another era.
func (t *Tool) callOn(ctx context.Context, l link, arguments []byte) (message, error) {
	s := t.server
	listener, listens := ctx.Value(listenerKey{}).(Listener)
	req := s.newRequest(head{method: mcp.MethodToolsCall, modern: l.modern(), progress: listens, tool: t, arguments: arguments}, t.paramsHead, arguments)
	if listens {
		s.listeners.Store(req.id, listener)
		defer s.listeners.Delete(req.id)
	}
	answer, err := l.exchange(ctx, req)
	if err == nil {
		return answer, answer.unfinished(req.modern)
	}
	if ctx.Err() != nil && !errors.Is(err, errUnsent) {
		l.cancel(req.id)
	}
	return message{}, err
}

// replyTo words an error for the agent. Causes stay out: they can name hosts and paths.
func (s *server) replyTo(err error) Reply {
	what := "failed"
	if f, ok := errors.AsType[*failure](err); ok {
		what = f.what
	} else if errors.Is(err, context.DeadlineExceeded) {
		what = "did not answer in time"
	} else if errors.Is(err, context.Canceled) {
		what = "had not answered when the call was cancelled"
	}
	outcome, advice := record.Unknown, "The call may have run; check before repeating it."
	if errors.Is(err, errUnsent) {
		outcome, advice = record.NotRun, "The call did not run."
	}
	return Reply{Outcome: outcome, Problem: fmt.Sprintf("The server %q %s. %s", s.spec.Prefix, what, advice)}
}
