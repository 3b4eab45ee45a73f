package endpoint

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"

	"verax/body/gate"
	"verax/ledger/record"
	"verax/policy/rawjson"
)

// refKey is where an answer names its decision, in _meta.
const refKey = "verax/ref"

func (x *exchange) answer(a gate.Answer) {
	ref := a.Ref.String()
	result := a.Effect.Result
	switch {
	case a.Refusal.Result != nil:
		result = a.Refusal.Result
	case a.Verdict == record.Deny:
		result = ownResult("denied:"+string(a.Refusal.Reason)+":"+ref, a.Refusal.Why, true)
	case a.Verdict == record.Defer:
		result = ownResult("deferred:"+string(a.Refusal.Reason)+":"+ref, a.Refusal.Why, true)
	case a.Effect.Error != nil:
		x.send(x.statusOf(a.Effect.Error), x.envelope(len(a.Effect.Error)).Add("error", a.Effect.Error))
		return
	case result == nil:
		result = ownResult(string(a.Effect.Outcome)+":"+ref, a.Effect.Problem, a.Effect.Outcome != record.OK)
	}
	x.sendResult(result, ref)
}

// statusOf gives the HTTP status under which a tool's JSON-RPC error is passed on.
func (x *exchange) statusOf(failure []byte) int {
	for name, value := range rawjson.Members(failure) {
		if x.modern() && string(name) == "code" && string(value) == strconv.Itoa(mcp.MISSING_REQUIRED_CLIENT_CAPABILITY) {
			return http.StatusBadRequest
		}
	}
	return http.StatusOK
}

// unrecorded answers a call that the gate has turned away, or could not record.
func (x *exchange) unrecorded(err error) {
	status, text := http.StatusServiceUnavailable, "The gateway cannot record now, so it does not answer calls."
	switch {
	case errors.Is(err, gate.ErrDiskLow):
		status, text = http.StatusInsufficientStorage, fmt.Sprintf("This request ran nothing: %v. Ask the operator.", err)
	case errors.Is(err, gate.ErrThrottled):
		x.w.Header().Set("Retry-After", strconv.Itoa(int(gate.RetryAfter.Seconds())))
		status, text = http.StatusTooManyRequests, fmt.Sprintf("This request ran nothing: %v. Stop repeating calls that are refused.", err)
	case errors.Is(err, context.Canceled):
		x.fail(http.StatusOK, &badMessage{code: mcp.REQUEST_INTERRUPTED, text: "This request was cancelled, and ran nothing. It can be sent again as it is."})
		return
	}
	x.fail(status, &badMessage{code: mcp.INTERNAL_ERROR, text: text})
}

// ownResult has a code for programs, then a sentence for a model.
func ownResult(code, sentence string, isError bool) []byte {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s},{"type":"text","text":%s}],"isError":%t}`,
		rawjson.AppendString(nil, code), rawjson.AppendString(nil, sentence), isError)
}

// sendResult passes on a result, which is a well-formed object, and adds the ref.
// A tool cannot set that itself. Large values are sent from where they lie.
func (x *exchange) sendResult(result []byte, ref string) {
	out, meta := rawjson.Begin(x.envelope(min(len(result), smallAnswer)).Name("result")), rawjson.Begin(make([]byte, 0, 64))
	pieces, done := make([][]byte, 0, 3), 0
	for name, value := range rawjson.Members(result) {
		switch {
		case string(name) == "resultType" && x.modern():
			// Only finished results come here, whatever an older server meant by this key.
		case string(name) == "_meta":
			for name, value := range rawjson.Members(value) {
				if string(name) != refKey {
					meta = meta.Add(string(name), value)
				}
			}
		case len(value) > smallAnswer:
			out = out.Name(string(name))
			pieces, done = append(pieces, out[done:], value), len(out)
		default:
			out = out.Add(string(name), value)
		}
	}
	if x.modern() {
		out = out.AddString("resultType", "complete")
	}
	response := rawjson.Object(out.Add("_meta", meta.AddString(refKey, ref).End()).End()).End()
	x.sendPieces(http.StatusOK, append(pieces, response[done:])...)
}

// envelope begins a response with room for so many more bytes.
func (x *exchange) envelope(room int) rawjson.Object {
	id := []byte(x.id)
	if id == nil {
		id = []byte("null")
	}
	return rawjson.Begin(make([]byte, 0, room+len(id)+128)).AddString("jsonrpc", mcp.JSONRPC_VERSION).Add("id", id)
}

func (x *exchange) send(status int, response rawjson.Object) { x.sendPieces(status, response.End()) }

func (x *exchange) sendPieces(status int, body ...[]byte) {
	size := 0
	for _, piece := range body {
		size += len(piece)
	}
	x.hold(size)
	if x.streaming {
		x.sendEvent(slices.Concat(body...))
		return
	}
	header := x.w.Header()
	header["Content-Type"] = jsonType
	header["Content-Length"] = []string{strconv.Itoa(size)}
	x.w.WriteHeader(status)
	for _, piece := range body {
		_, _ = x.w.Write(piece) // the ledger has the outcome, whether or not the caller hears it
	}
}

var jsonType = []string{"application/json"}

// A badMessage is a JSON-RPC error of the gateway's own.
type badMessage struct {
	code int
	text string
	data []byte
}

func unsupportedRevision(requested string) *badMessage {
	data, _ := json.Marshal(mcp.ValidProtocolVersions) // a list of strings
	return &badMessage{
		mcp.UNSUPPORTED_PROTOCOL_VERSION, "This protocol revision is not supported.",
		rawjson.Begin(nil).Add("supported", data).AddString("requested", requested).End(),
	}
}

func (x *exchange) fail(status int, bad *badMessage) {
	failure := rawjson.Begin(nil).Add("code", strconv.AppendInt(nil, int64(bad.code), 10)).AddString("message", bad.text)
	if bad.data != nil {
		failure = failure.Add("data", bad.data)
	}
	x.send(status, x.envelope(len(failure)).Add("error", failure.End()))
}

// turnAway answers a request whose message has not been read.
func turnAway(w http.ResponseWriter, status int, why string) {
	(&exchange{w: w}).fail(status, &badMessage{code: mcp.INVALID_REQUEST, text: why})
}
