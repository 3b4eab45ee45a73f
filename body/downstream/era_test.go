package downstream

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"verax/ledger/record"
)

const eraVariable = "DOWNSTREAM_TEST_ERA"

// serveStdio is a real server behind a filter that leaves it one era.
func serveStdio(era string) {
	in, feed := io.Pipe()
	go func() {
		defer feed.Close()
		for lines, first := bufio.NewReader(os.Stdin), true; ; first = false {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			foreign := "server/discover"
			if strings.HasSuffix(era, "modern") {
				foreign = "initialize"
			}
			messages, _ := parse(nil, line)
			switch {
			case era == "late modern" && first:
			case len(messages) != 1 || messages[0].method != foreign:
				_, _ = feed.Write(line)
			case era == "dies":
				os.Exit(1)
			case era != "ignores":
				fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}`+"\n", []byte(messages[0].id))
			}
		}
	}()
	_ = mcpserver.NewStdioServer(newToolServer(brokenList())).Listen(context.Background(), in, os.Stdout)
}

func childOfEra(era string) Spec {
	spec := childSpec()
	spec.Env[eraVariable] = Value{Text: era}
	return spec
}

func newModernHandler(s *mcpserver.MCPServer) http.Handler {
	next := mcpserver.NewStreamableHTTPServer(s)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(versionHeader) != modernRevision {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestEraIsFoundBeforeTheServerCountsAsSettled(t *testing.T) {
	t.Parallel()
	for era, modern := range map[string]bool{"refuses": false, "ignores": false, "dies": false, "modern": true, "late modern": true} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			start(t, childOfEra(era)).expect("era", `{}`, record.OK, fmt.Sprint("modern=", modern))
		})
	}
}

func TestServerThatChangesEraIsFoundAgain(t *testing.T) {
	var current atomic.Pointer[http.Handler]
	current.Store(new(newHandler()))
	f := start(t, httpSpec(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) })))
	for _, next := range []struct {
		http.Handler
		says string
	}{{newModernHandler(newToolServer()), "modern=true"}, {newHandler(), "modern=false"}} {
		current.Store(&next.Handler)
		eventually(t, next.says, func() bool {
			return strings.Contains(string(find(f.Pool, "s.era").Call(t.Context(), []byte("{}")).Result), next.says)
		})
	}
}

func TestEachCallerHearsItsOwnProgress(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		var callers sync.WaitGroup
		for i := range 4 {
			callers.Go(func() {
				text := fmt.Sprintf(`"caller %d"`, i)
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				listen := func(params jsontext.Value) { cancel(fmt.Errorf("%s", params)) }
				find(f.Pool, "s.progress").Call(WithProgress(ctx, listen), []byte(`{"text":`+text+`}`))
				if heard := fmt.Sprint(context.Cause(ctx)); !strings.Contains(heard, text) {
					t.Errorf("%s heard %s", text, heard)
				}
			})
		}
		callers.Wait()
	})
}

func addTool(s *mcpserver.MCPServer, name, schema string) {
	s.AddTool(mcp.NewToolWithRawSchema(name, "", []byte(schema)), func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(req.Header.Get("Mcp-Param-Region")), nil
	})
}

func TestHeadersRepeatTheNameAndArguments(t *testing.T) {
	s := newToolServer()
	addTool(s, "größe", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	f := start(t, httpSpec(t, newModernHandler(s)))
	f.expect("größe", `{"region":"eu"}`, record.OK, `"eu"`)
	f.expect("größe", `{"region":"a\r\nb"}`, record.OK, "=?base64?YQ0KYg==?=")
}

func TestListIsReadAgainAfterItsLifetime(t *testing.T) {
	t.Parallel()
	s := mcpserver.NewMCPServer("test", "1", mcpserver.WithToolCapabilities(false), mcpserver.WithCacheHints(1, mcp.CacheScopePrivate))
	f := start(t, httpSpec(t, newModernHandler(s)))
	addTool(s, "late", `{"type":"object"}`)
	eventually(t, "the tool is listed", func() bool { return find(f.Pool, "s.late") != nil })
}

func TestOddSchemaIsPassedOnAndNamed(t *testing.T) {
	schemas := map[string]string{
		"bare":    `{"type":"object","properties":{"a":{"type":"array"}}}`,
		"nested":  `{"type":"object","$defs":{"a":{"anyOf":[true,{"type":["array","null"]}]}}}`,
		"untyped": `{}`,
		"choice":  `{"type":"object","oneOf":[{}]}`,
		"fine":    `{"type":"object","properties":{"type":{"type":"array","items":{},"default":{"type":"array"}}}}`,
	}
	s := newToolServer()
	for name, schema := range schemas {
		addTool(s, name, schema)
	}
	f := start(t, httpSpec(t, newModernHandler(s)))
	for name, schema := range schemas {
		if got := string(find(f.Pool, "s."+name).InputSchema); got != schema {
			t.Errorf("%s became %s", schema, got)
		}
		if warned := strings.Contains(f.log.String(), "tool=s."+name); warned != (name != "fine") {
			t.Errorf("%s: warned is %t", name, warned)
		}
	}
}
