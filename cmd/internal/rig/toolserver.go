package rig

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"verax/checkpoint/must"
)

// A ToolServer is a real MCP server. Each of its tools answers with the
// arguments that it was given, as text.
type ToolServer struct {
	t     testing.TB
	tools []string

	mu    sync.Mutex
	calls []ToolCall
	hook  func(context.Context, ToolCall) error
}

// A ToolCall is a call as the tool saw it.
type ToolCall struct {
	Tool      string
	Arguments string // byte for byte
}

// NewToolServer offers the named tools. Each declares the arguments text and value.
func NewToolServer(t testing.TB, tools ...string) *ToolServer {
	return &ToolServer{t: t, tools: tools}
}

// OnCall runs hook during each call, on the server's goroutine. An error
// from it becomes the tool's answer, marked isError.
func (s *ToolServer) OnCall(hook func(context.Context, ToolCall) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Pause makes each call wait inside the tool until release is called or the
// test ends.
func (s *ToolServer) Pause() (release func()) {
	released, release := context.WithCancel(s.t.Context())
	s.OnCall(func(context.Context, ToolCall) error {
		<-released.Done()
		return nil
	})
	return release
}

// Calls returns the calls that have arrived, in order.
func (s *ToolServer) Calls() []ToolCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// AwaitCall waits until a call has arrived.
func (s *ToolServer) AwaitCall() {
	s.t.Helper()
	WaitFor(s.t, "a call to reach the tool", func() bool { return len(s.Calls()) > 0 })
}

// HTTP serves the tools over Streamable HTTP on loopback.
func (s *ToolServer) HTTP(prefix string) Downstream {
	url := s.listen(server.NewStreamableHTTPServer(echoServer(s.tools, s.observe)))
	return Downstream{Prefix: prefix, URL: url + "/mcp"}
}

// reportEnv makes the test binary a stdio server that reports to this URL.
const reportEnv = "RIG_REPORT_TO"

// Stdio serves the tools from a child of the body. The child reports each
// call to this process before answering, so OnCall and Calls work as for HTTP.
func (s *ToolServer) Stdio(prefix string) Downstream {
	s.t.Helper()
	self, err := os.Executable()
	must.Succeed(s.t, err)
	url := s.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arguments, err := io.ReadAll(r.Body)
		if err == nil {
			err = s.observe(r.Context(), ToolCall{Tool: r.URL.Path[1:], Arguments: string(arguments)})
		}
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = io.WriteString(w, err.Error())
		}
	}))
	env := map[string]string{reportEnv: url, "GORACE": quickRaceExit}
	return Downstream{Prefix: prefix, Command: self, Args: s.tools, Env: env}
}

// serveStdio is the child's side of Stdio.
func serveStdio(url string, tools []string) error {
	return server.ServeStdio(echoServer(tools, func(ctx context.Context, call ToolCall) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+call.Tool, strings.NewReader(call.Arguments))
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != http.StatusOK {
			err = errors.New(string(text))
		}
		return err
	}))
}

func (s *ToolServer) listen(handler http.Handler) string {
	listener := httptest.NewServer(handler)
	s.t.Cleanup(listener.Close)
	return listener.URL
}

func (s *ToolServer) observe(ctx context.Context, call ToolCall) error {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	hook := s.hook
	s.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(ctx, call)
}

func echoServer(tools []string, observe func(context.Context, ToolCall) error) *server.MCPServer {
	const schema = `{"type":"object","properties":{"text":{"type":"string"},"value":{}}}`
	echo := func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		call := ToolCall{Tool: request.Params.Name, Arguments: string(request.Params.RawArguments)}
		if err := observe(ctx, call); err != nil {
			return mcp.NewToolResultError(err.Error()), nil
		}
		return mcp.NewToolResultText(call.Arguments), nil
	}
	s := server.NewMCPServer("rig", "1")
	for _, name := range tools {
		s.AddTool(mcp.NewToolWithRawSchema(name, "Answers with its arguments.", []byte(schema)), echo)
	}
	return s
}
