//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

const (
	legacyRevision = "2025-11-25"
	modernRevision = "2026-07-28"
)

// A scenario with a tool must leave that tool's allow in the ledger, since
// some pass against a server that refuses every call.
type scenario struct {
	name, tool string
	only       string   // a revision, if not both
	excused    []string // checks that docs/conformance.md explains
}

var scenarios = []scenario{
	{name: "server-initialize", only: legacyRevision},
	{name: "ping", only: legacyRevision},
	{name: "server-stateless", only: modernRevision, tool: "test_logging_tool", excused: []string{
		"sep-2575-server-sends-subscription-ack",
		"sep-2575-server-tags-subscription-id",
		"sep-2575-server-honors-notification-filter",
		"sep-2575-server-sends-prompts-list-changed-on-subscription",
		"sep-2575-server-sends-tools-list-changed-on-subscription",
	}},
	{name: "caching", only: modernRevision, excused: []string{
		"sep-2549-prompts-list-caching-hints",
		"sep-2549-resources-list-caching-hints",
		"sep-2549-resources-templates-list-caching-hints",
		"sep-2549-resources-read-caching-hints",
	}},
	{name: "http-header-validation", only: modernRevision},
	{name: "http-custom-header-server-validation", only: modernRevision, tool: "test_header_parameter"},
	{name: "dns-rebinding-protection"},
	{name: "tools-list"},
	{name: "json-schema-2020-12"},
	{name: "tools-call-simple-text", tool: "test_simple_text"},
	{name: "tools-call-image", tool: "test_image_content"},
	{name: "tools-call-audio", tool: "test_audio_content"},
	{name: "tools-call-embedded-resource", tool: "test_embedded_resource"},
	{name: "tools-call-mixed-content", tool: "test_multiple_content_types"},
	{name: "tools-call-error", tool: "test_error_handling"},
	{name: "tools-call-with-progress", tool: "test_tool_with_progress"},
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for revision, suite := range map[string]string{legacyRevision: "@modelcontextprotocol/conformance", modernRevision: "conformance-2026"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			state, gateway := serveAll(t, rig.Downstream{Prefix: "fix", Command: "node", Args: []string{script(t, "fixture.js")}})
			proxy := startFixtureProxy(t, gateway)
			for _, s := range scenarios {
				if s.only != "" && s.only != revision {
					continue
				}
				before := len(state.Log())
				s.run(t, script(t, "node_modules/"+suite+"/dist/index.js"), revision, proxy)
				added := state.Log()[before:]
				if s.tool != "" && !slices.ContainsFunc(added, s.ran) {
					t.Errorf("%s left no allow for %s, but %+v", s.name, s.tool, added)
				}
			}
			state.Verify()
		})
	}
}

func (s scenario) ran(line rig.LogLine) bool {
	outcome := "ok"
	if s.tool == "test_error_handling" {
		outcome = "error"
	}
	return line.Tool == "fix."+s.tool && line.Decision == "allow" && line.Outcome == outcome
}

func (s scenario) run(t *testing.T, program, revision, url string) {
	t.Helper()
	dir := rig.TempDir(t)
	result := rig.Start(t, exec.Command("node", program, "server", "--url", url, "--scenario", s.name, "--spec-version", revision, "--output-dir", dir)).Wait()
	reports, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
	if len(reports) != 1 {
		t.Fatalf("%s left no report:\n%s%s", s.name, result.Stdout, result.Stderr)
	}
	type check struct {
		ID     string `json:"id"`
		Status string `json:"status"`
		Error  string `json:"errorMessage"`
	}
	statuses := map[string]int{}
	for _, c := range rig.Decode[[]check](t, rig.ReadFile(t, reports[0])) {
		statuses[c.Status]++
		switch passed, excused := c.Status == "SUCCESS" || c.Status == "INFO", slices.Contains(s.excused, c.ID); {
		case passed && excused:
			t.Errorf("%s: %s passes, and needs no excuse", s.name, c.ID)
		case !passed && !excused:
			t.Errorf("%s: %s is %s: %s", s.name, c.ID, c.Status, c.Error)
		}
	}
	t.Logf("%s: %v", s.name, statuses)
	if statuses["SUCCESS"] == 0 {
		t.Errorf("%s passed no check", s.name)
	}
}

var fixtureName = regexp.MustCompile(`(^|"name":\s*")(test_|json_schema_2020_12_tool)`)

// startFixtureProxy adds what the suite cannot: the token, and the prefix of the
// fixture's tools. It takes the prefix off again in a list.
func startFixtureProxy(t *testing.T, gateway target) string {
	t.Helper()
	address, err := url.Parse(gateway.URL)
	must.Succeed(t, err)
	const prefixed = "${1}fix_${2}"
	server := httptest.NewServer(&httputil.ReverseProxy{
		// Host and Origin go on as they came, for the body to judge.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = address
			r.Out.Header.Set("Authorization", "Bearer "+gateway.Token)
			for i, name := range r.Out.Header["Mcp-Name"] {
				r.Out.Header["Mcp-Name"][i] = fixtureName.ReplaceAllString(name, prefixed)
			}
			message, _ := io.ReadAll(r.In.Body) // The body refuses one that is cut short.
			message = fixtureName.ReplaceAll(message, []byte(prefixed))
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(message)), int64(len(message))
		},
		ModifyResponse: func(r *http.Response) error {
			if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
				return nil
			}
			defer r.Body.Close()
			message, err := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(message, []byte(`"name":"fix_`), []byte(`"name":"`))))
			r.Header.Del("Content-Length")
			return err
		},
	})
	t.Cleanup(server.Close)
	return server.URL + address.Path
}
