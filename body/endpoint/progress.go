package endpoint

import (
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"verax/policy/rawjson"
)

const (
	eventStream = "text/event-stream"
	// maxBacklog is how many progress notices wait for a slow client. The oldest make room.
	maxBacklog = 64
	// Each notice repeats the client's token.
	maxProgressToken = 1024
)

// wantsProgress reports whether the client asked for progress, and can read it.
func (x *exchange) wantsProgress() bool {
	kind := x.progressToken.Kind()
	return (kind == '"' || kind == '0') && len(x.progressToken) <= maxProgressToken &&
		slices.ContainsFunc(x.r.Header.Values("Accept"), func(accept string) bool {
			return strings.Contains(strings.ToLower(accept), eventStream) || strings.Contains(accept, "*/*")
		})
}

// A relay takes a call's progress to its client without making the server wait.
type relay struct {
	x      *exchange
	writer sync.WaitGroup

	mu      sync.Mutex
	backlog chan jsontext.Value // nil until there is progress
	closed  bool
}

func (r *relay) hear(params jsontext.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.backlog == nil {
		r.backlog = make(chan jsontext.Value, maxBacklog)
		r.writer.Go(r.write)
	}
	if len(r.backlog) == maxBacklog {
		select {
		case <-r.backlog:
		default: // the writer has caught up
		}
	}
	r.backlog <- params
}

func (r *relay) write() {
	for params := range r.backlog {
		notice := rawjson.Begin(nil).AddString("jsonrpc", mcp.JSONRPC_VERSION).AddString("method", string(mcp.MethodNotificationProgress))
		r.x.sendEvent(notice.Add("params", rawjson.Replace(params, "progressToken", r.x.progressToken)).End())
	}
}

// close hands the response back, so that the answer comes last.
func (r *relay) close() {
	r.mu.Lock()
	if r.closed = true; r.backlog != nil {
		close(r.backlog)
	}
	r.mu.Unlock()
	r.writer.Wait()
}

// sendEvent makes the response an event stream, if it is not one yet. It changes message.
func (x *exchange) sendEvent(message []byte) {
	if !x.streaming {
		x.streaming = true
		header := x.w.Header()
		header.Set("Content-Type", eventStream)
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Accel-Buffering", "no") // or nginx holds progress back
	}
	for i, c := range message {
		if c == '\n' || c == '\r' { // mere spacing in JSON, but the end of the data here
			message[i] = ' '
		}
	}
	// After a failed write the rest fail at once, and the ledger has the outcome.
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(x.writeDeadline())
	for _, piece := range [][]byte{[]byte("event: message\ndata: "), message, []byte("\n\n")} {
		_, _ = x.w.Write(piece)
	}
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{}) // the tool may be silent for longer
}
