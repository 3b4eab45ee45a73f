package downstream

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"verax/ledger/record"
)

func TestAnswers(t *testing.T) {
	const odd = `{ "content":[{"type":"hologram","t":"\ud83d"}], "n":9007199254740993,"p":12.50,"x":{"isError":true}}`
	for name, c := range map[string]struct {
		status     int
		kind, body string
		outcome    record.Outcome
		text       string
	}{
		"exact bytes":    {200, "", `{"result": ` + odd + ` ,"id":ID}`, record.OK, odd},
		"stream":         {200, eventStream, ": hi\r\nid: 1\r\ndata:\r\n\r\ndata: {\"id\":ID,\r\ndata: \"result\":" + odd + "}\r\n\r\n", record.OK, odd},
		"batch":          {200, "", `[{"method":"x"},{"id":ID,"result":{}}]`, record.OK, "{}"},
		"escaped key":    {200, "", `{"id":ID,"result":{"is\u0045rror":true,"isError":false}}`, record.Failed, "true"},
		"refused early":  {400, "", `{"id":null,"error":{"code":-32600,"message":"bad"}}`, record.Failed, "bad"},
		"a question":     {200, "", `{"id":ID,"result":{"resultType":"input_required","requestState":"x"}}`, record.Unknown, "asked for more input"},
		"a task":         {200, "", `{"id":ID,"result":{"resultType":"task","taskId":"1"}}`, record.Unknown, "started a task"},
		"an older task":  {200, "", `{"id":ID,"result":{"task":{"taskId":"1"}}}`, record.Unknown, "started a task"},
		"not an object":  {200, "", `{"id":ID,"result":"fine"}`, record.Unknown, "not a valid"},
		"both members":   {200, "", `{"id":ID,"result":{},"error":{}}`, record.Unknown, "not a valid"},
		"another id":     {200, "", `{"id":999,"result":{}}`, record.Unknown, "not a valid"},
		"cut":            {200, "", `{"id":ID,"result":{}`, record.Unknown, "not a valid"},
		"broken event":   {200, eventStream, "data: {\"result\":{\"n\":NaN},\"id\":ID}\n\n", record.Unknown, "not a valid"},
		"empty stream":   {200, eventStream, ": bye\n\n", record.Unknown, "without an answer"},
		"a proxy's page": {502, "", `<html>`, record.Unknown, "HTTP 502"},
		"redirect":       {307, "", ``, record.Unknown, "redirect"},
		"hang-up":        {0, "", ``, record.Unknown, "dropped the connection"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			f := start(t, httpSpec(t, intercept(func(w http.ResponseWriter, _ *http.Request, id string) {
				calls.Add(1)
				if c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Content-Type", c.kind)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.status)
				fmt.Fprint(w, strings.ReplaceAll(c.body, "ID", id))
			})))
			reply := f.expect("echo", `{}`, c.outcome, c.text)
			if c.outcome == record.OK && string(reply.Result) != c.text {
				t.Errorf("got %s", reply.Result)
			}
			if calls.Load() != 1 {
				t.Errorf("the call was sent %d times", calls.Load())
			}
		})
	}
}

func TestStreamIsResumedWithoutResending(t *testing.T) {
	f := start(t, httpSpec(t, intercept(func(w http.ResponseWriter, r *http.Request, id string) {
		w.Header().Set("Content-Type", eventStream)
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, "id: %s\nretry: 1\ndata:\n\n", id)
		} else {
			fmt.Fprintf(w, "data: {\"id\":%s,\"result\":{\"resumed\":1}}\n\n", r.Header.Get("Last-Event-ID"))
		}
	})))
	f.expect("echo", `{}`, record.OK, "resumed")
}

func TestForgottenSession(t *testing.T) {
	var current atomic.Value
	current.Store(newHandler())
	f := start(t, httpSpec(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current.Load().(http.Handler).ServeHTTP(w, r)
	})))
	current.Store(newHandler())
	f.expect("echo", `{}`, record.OK, "{}")
}

func TestRefusedSessionIsTriedTwiceAtMost(t *testing.T) {
	var calls atomic.Int32
	f := start(t, httpSpec(t, intercept(func(w http.ResponseWriter, r *http.Request, _ string) {
		calls.Add(1)
		http.NotFound(w, r)
	})))
	f.expect("echo", `{}`, record.NotRun, "session")
	if calls.Load() != 2 {
		t.Errorf("the call was sent %d times", calls.Load())
	}
}

func TestOutageKeepsToolsAndSecrets(t *testing.T) {
	first := httptest.NewServer(newHandler())
	address := first.Listener.Addr().String()
	f := start(t, Spec{Prefix: "s", URL: "http://me:hunter2@" + address + "/mcp?key=hunter2"})
	_ = first.Config.Close()
	eventually(t, "the server is down", func() bool { return strings.Contains(f.log.String(), "is down") })
	reply := f.expect("echo", `{}`, record.NotRun, "did not run")
	if text := reply.Problem + f.log.String(); strings.Contains(text, "hunter2") {
		t.Errorf("credentials in %s", text)
	}

	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	second := &http.Server{Handler: newHandler()}
	go func() { _ = second.Serve(listener) }()
	defer second.Close()
	f.expect("echo", `{}`, record.OK, "{}")
}

func TestHeadersAndNotices(t *testing.T) {
	var seen logBuffer
	next := intercept(func(_ http.ResponseWriter, r *http.Request, _ string) { <-r.Context().Done() })
	spec := httpSpec(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		fmt.Fprintln(&seen, r.Method, r.Header.Get("X-Key"), r.Header.Get(versionHeader), r.Header["Accept-Encoding"], string(body))
		next.ServeHTTP(w, r)
	}))
	spec.Headers, spec.TimeoutMs = map[string]Value{"x-key": {Text: "k"}}, new(int64(500))
	f := start(t, spec)
	f.expect("echo", `{}`, record.Unknown, "in time")
	eventually(t, "the call is cancelled", func() bool {
		return strings.Contains(seen.String(), `POST k 2025-11-25 [] {"jsonrpc":"2.0","method":"notifications/cancelled"`)
	})
	f.Close()
	if !strings.Contains(seen.String(), "DELETE k") {
		t.Errorf("the session was left open:\n%s", seen.String())
	}
}

func TestADeclaredLengthIsNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := ReadClaimed(strings.NewReader("{"), maxAnswer)
	if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > maxAnswer/8 {
		t.Errorf("one byte took %d, and gave %v", after.TotalAlloc-before.TotalAlloc, err)
	}
	whole := strings.Repeat("0123456", 1<<17)
	if read, err := ReadClaimed(strings.NewReader(whole+"more"), len(whole)); string(read) != whole || err != nil {
		t.Errorf("read %d bytes of %d: %v", len(read), len(whole), err)
	}
}
