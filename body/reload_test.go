package body

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"verax/body/config"
	"verax/ledger/audit"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// logLines takes a log a line at a time, and drops what nobody has room for.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestReload(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	tools := mcpserver.NewMCPServer("test", "1")
	tools.AddTool(mcp.NewTool("echo"), nil)
	server := httptest.NewServer(mcpserver.NewStreamableHTTPServer(tools))
	defer server.Close()

	dir := config.Dir(t.TempDir())
	check(InitLocal(dir, config.DefaultPort))
	settings, err := config.Load(nil, dir.EnvFile())
	check(err)
	settings.Bind = "127.0.0.1:0"
	log := make(logLines, 1000)
	b, err := Start(settings, "test", slog.New(slog.NewTextHandler(log, nil)))
	check(err)

	operator := record.Actor{By: "operator", Via: "test"}
	policyFor := func(tool string) string {
		return fmt.Sprintf(`{"version":1,"default":"deny","rules":[{"id":"r","tool":%q,"requires":["s"],"text":"Yes."}]}`, tool)
	}
	listOf := func(prefix string) string { return fmt.Sprintf(`[{"prefix":%q,"url":%q}]`, prefix, server.URL) }
	for _, step := range []struct{ policy, list, says, allowed, listed string }{
		{policyFor("a.echo"), listOf("a"), "<nil>", "a.echo", "a.echo"},
		{"{", listOf("b"), "list is reloaded, but the old policy stays in force: " + dir.Policy(), "a.echo", "b.echo"},
		{"{", "[{}]", "; the old downstream list stays in force: " + dir.Downstream(), "a.echo", "b.echo"},
		{policyFor("b.ehco"), "[{}]", "policy is reloaded, but the old downstream list stays in force: " + dir.Downstream(), "b.ehco", "b.echo"},
	} {
		check(os.WriteFile(dir.Policy(), []byte(step.policy), 0o600))
		check(os.WriteFile(dir.Downstream(), []byte(step.list), 0o600))
		if err := b.Reload(operator); !strings.Contains(fmt.Sprint(err), step.says) {
			t.Errorf("got %v, want %s", err, step.says)
		}
		if !b.gate.Policy().Offers(step.allowed, []string{"s"}) || !slices.Contains(b.catalog.Names(), step.listed) {
			t.Errorf("want a rule for %s and the tool %s; the tools are %q", step.allowed, step.listed, b.catalog.Names())
		}
	}
	for line := ""; !strings.Contains(line, "tool=b.ehco"); {
		line = <-log
	}

	check(os.WriteFile(dir.Downstream(), []byte(listOf("c")), 0o600))
	var racing sync.WaitGroup
	for range 4 {
		racing.Go(func() {
			var err error
			for err == nil {
				err = b.Reload(record.Body())
			}
			if !strings.Contains(err.Error(), "is stopping") {
				t.Errorf("a reload that met the stop: %v", err)
			}
		})
	}
	ended, end := context.WithCancel(t.Context())
	end()
	check(b.Wait(ended))
	racing.Wait()

	report, err := audit.Verify(t.Context(), string(dir), verify.Options{})
	if err != nil || !report.OK {
		t.Errorf("%v, %+v", err, report)
	}
	source, err := audit.Open(string(dir))
	check(err)
	defer source.Close()
	var controls string
	for line, err := range source.Log(audit.Query{}) {
		check(err)
		controls += strings.TrimSuffix(line.Action.Control+":"+line.Action.By, ":verax") + " "
	}
	const want = "genesis start policy downstreams policy:operator downstreams:operator pin downstreams:operator pin policy:operator "
	if !strings.HasPrefix(controls, want) || !strings.HasSuffix(controls, " stop ") {
		t.Errorf("recorded: %s", controls)
	}
}
