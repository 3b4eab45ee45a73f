package endpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"verax/body/auth"
	"verax/body/downstream"
	"verax/body/gate"
	"verax/policy/rawjson"
)

// An exchange is one authenticated request and its answer.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	caller *auth.Caller
	message

	size      int    // of the request
	endTurn   func() // lets the tenant's next large request be read
	streaming bool   // the response has begun, as an event stream

	load *load
	held int                       // the size of a large answer, while load counts it
	due  atomic.Pointer[time.Time] // when that is given up; the relay reads it too
}

// modern includes every unknown revision, so that none passes unchecked as an old one.
func (x *exchange) modern() bool {
	return x.version != "" && (mcp.IsModernProtocol(x.version) || !mcp.IsValidProtocolVersion(x.version))
}

func (e *endpoint) serveMCP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r, load: e.load, caller: e.authenticate(w, r), endTurn: func() {}}
	if x.caller == nil {
		return
	}
	defer x.release()
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		turnAway(w, http.StatusMethodNotAllowed, "Only POST is served: there are no sessions and no standing stream.")
		return
	}
	body, err := readBody(r, func(size int64) (err error) {
		x.endTurn, err = e.load.awaitTurn(r.Context(), x.caller.Tenant, size)
		return err
	})
	defer x.endTurn()
	x.size = len(body)
	if errors.Is(err, errTooLarge) {
		turnAway(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("Not read: %v.", err))
		return
	} else if err != nil {
		turnAway(w, http.StatusBadRequest, "The request's body did not arrive whole.")
		return
	}
	var bad *badMessage
	if x.message, bad = parseMessage(body); bad != nil {
		x.fail(http.StatusBadRequest, bad)
		return
	}
	switch x.method {
	case mcp.MethodToolsCall:
		e.serveCall(x)
	case mcp.MethodToolsList:
		e.serveList(x)
	case mcp.MethodNotificationCancelled:
		e.cancels.cancel(x)
		w.WriteHeader(http.StatusAccepted)
	case mcp.MethodInitialize, mcp.MethodPing, mcp.MethodServerDiscover, "":
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del(mcp.HeaderSessionID) // left over from another server, it must not strand the client
		e.handshake.ServeHTTP(w, r)
	default:
		x.refuseMethod()
	}
}

// refuseMethod answers for all that the gate does not guard.
func (x *exchange) refuseMethod() {
	if x.id == nil {
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	status := http.StatusOK // to an older client, 404 says that its session is gone
	if x.modern() {
		status = http.StatusNotFound
	}
	if bad := x.checkRevision(""); bad != nil && !mcp.MethodRequiresNameHeader(x.method) {
		x.fail(http.StatusBadRequest, bad)
		return
	}
	x.fail(status, &badMessage{code: mcp.METHOD_NOT_FOUND, text: "This method is not served: the gateway offers tools only."})
}

// checkRevision applies the rules on headers that the request's revision has.
func (x *exchange) checkRevision(tool string) *badMessage {
	header := x.r.Header.Get(mcp.HeaderProtocolVersion)
	if mcp.IsModernProtocol(header) && x.version == "" {
		return lacksMeta(mcp.MetaKeyProtocolVersion)
	}
	if (x.modern() || mcp.IsModernProtocol(header)) && header != x.version {
		return &badMessage{code: mcp.HEADER_MISMATCH, text: fmt.Sprintf("The %s header and _meta must name the same revision.", mcp.HeaderProtocolVersion)}
	}
	if header != "" && !mcp.IsValidProtocolVersion(header) {
		return unsupportedRevision(header)
	}
	if x.modern() && x.capabilities.Kind() != '{' {
		return lacksMeta(mcp.MetaKeyClientCapabilities)
	}
	err := mcp.ValidateStandardHeadersFunc(x.r.Header.Get, header, x.method, func() (string, bool) { return tool, true })
	if err != nil {
		return &badMessage{code: mcp.HEADER_MISMATCH, text: err.Error()}
	}
	return nil
}

func lacksMeta(key string) *badMessage {
	return &badMessage{code: mcp.INVALID_PARAMS, text: fmt.Sprintf("In this revision, _meta needs a valid %q.", key)}
}

// checkParamHeaders is silent about a tool that the caller is not shown, so as not to tell that it exists.
func (e *endpoint) checkParamHeaders(x *exchange, call *gate.Call) *badMessage {
	if tool, ok := call.Tool.(*remote); ok && x.modern() {
		if err := tool.tool.CheckHeaders(x.r.Header, x.arguments); err != nil && e.Gate.Policy().Offers(call.Name, x.caller.Scopes) {
			return &badMessage{code: mcp.HEADER_MISMATCH, text: err.Error()}
		}
	}
	return nil
}

func (e *endpoint) serveList(x *exchange) {
	if x.id == nil {
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	if bad := x.checkRevision(""); bad != nil {
		x.fail(http.StatusBadRequest, bad)
		return
	}
	list := rawjson.Begin(nil).Add("tools", e.Catalog.list(x.r.Context(), e.Gate.Policy(), x.caller.Scopes))
	if x.modern() {
		// The list depends on the caller's scopes, and on a policy that can change at any time.
		list = list.AddString("resultType", "complete").Add("ttlMs", []byte("0")).AddString("cacheScope", "private")
	}
	x.send(http.StatusOK, x.envelope(len(list)).Add("result", list.End()))
}

// callRelaying takes a call through the gate, and passes on its progress meanwhile.
func (e *endpoint) callRelaying(present context.Context, x *exchange, call gate.Call) (gate.Answer, error) {
	if x.wantsProgress() {
		progress := &relay{x: x}
		defer progress.close()
		call.Running = downstream.WithProgress(call.Running, progress.hear)
	}
	answer, err := e.callGate(present, x, call)
	x.hold(len(answer.Effect.Result) + len(answer.Effect.Error)) // already, as it may wait behind unread progress
	return answer, err
}

func (e *endpoint) serveCall(x *exchange) {
	name, named := rawjson.String(x.name)
	if x.id == nil || !named || name == "" {
		x.fail(http.StatusBadRequest, &badMessage{code: mcp.INVALID_PARAMS, text: "A tools/call needs an id, and the tool's name as text."})
		return
	}
	present, running, done := e.cancels.track(x)
	defer done()
	call := gate.Call{Caller: x.caller, Arguments: x.arguments, Running: running}
	call.Name, call.Tool = e.Catalog.find(present, name)
	at := lane{tenant: x.caller.Tenant}
	if call.Tool != nil {
		at.server, _, _ = strings.Cut(call.Name, ".")
	}
	if e.load.enter(at, x.size) {
		defer e.load.leave(at, x.size)
		x.endTurn()
	} else {
		call.Flaw = tooManyCalls
	}
	bad := x.checkRevision(name)
	if bad == nil {
		bad = e.checkParamHeaders(x, &call)
	}
	if bad != nil {
		call.Flaw = &gate.Refusal{Reason: gate.ReasonRequestInvalid, Why: bad.text}
	} else if x.repeated != "" {
		call.Flaw = &gate.Refusal{Reason: gate.ReasonDuplicateKey, Why: fmt.Sprintf("The parameters have %q twice. Send it once.", x.repeated)}
	}
	answer, err := e.callRelaying(present, x, call)
	switch {
	case errors.Is(err, gate.ErrRevoked), errors.Is(err, gate.ErrTokenExpired):
		e.refuseToken(x.w, x.r, err)
	case err != nil:
		x.unrecorded(err)
	case bad != nil:
		x.fail(http.StatusBadRequest, bad) // recorded, but the protocol says how to answer
	default:
		x.answer(answer)
	}
}
