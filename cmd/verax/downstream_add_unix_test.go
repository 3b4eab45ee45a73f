//go:build unix

package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
)

func serveOneTool(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID jsontext.Value `json:"id"`
	}
	if json.UnmarshalRead(r.Body, &request) != nil || request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},
		"tools":[{"name":"find","inputSchema":{"type":"object"}}]}}`, []byte(request.ID))
}

func TestAddingToAnInstalledBody(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	crm := httptest.NewServer(http.HandlerFunc(serveOneTool))
	defer crm.Close()
	dir, token := config.Dir(filepath.Join(t.TempDir(), "s")), filepath.Join(t.TempDir(), "crm.token")
	check(body.InitLocal(dir, 8787))
	check(os.Remove(dir.AgentToken()))
	check(os.Chmod(string(dir), fs.ModeSticky|0o700))
	check(os.WriteFile(token, []byte("sesame\r\n"), 0o600))
	settings, err := config.Load(nil, dir.EnvFile())
	check(err)
	add := func(name, file string, allow ...string) (string, error) {
		flags := addFlags{url: crm.URL, bearerFile: file, allow: allow, scopes: []string{body.ReadScope}}
		source, err := flags.servers(name, settings)
		check(err)
		cmd := operatorCommand(&cobra.Command{}, onlyDir, func(op *operation, _ string) error {
			return op.addServers(settings, &flags, source, true)
		})
		var out strings.Builder
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs([]string{string(dir)})
		err = cmd.ExecuteContext(t.Context())
		return out.String(), err
	}

	copied := filepath.Join(dir.Secrets(), "crm.Authorization")
	if _, err := add("crm", token, "absent"); err == nil {
		t.Fatal("a tool that is not there was allowed")
	}
	out, err := add("crm", token)
	check(err)
	if !strings.Contains(out, token+" is copied to "+copied+",") || strings.Contains(out, "agent.token") {
		t.Error(out)
	}
	secret, err := os.ReadFile(copied)
	check(err)
	if info, _ := os.Stat(copied); string(secret) != "sesame\r\n" || info.Mode() != 0o640 {
		t.Errorf("the copy holds %q, with mode %v", secret, info.Mode())
	}
	if list, _ := os.ReadFile(dir.Downstream()); !strings.Contains(string(list), `{"file": "secrets/crm.Authorization", "prefix": "Bearer "}`) {
		t.Errorf("the list is %s", list)
	}
	if drafts, _ := filepath.Glob(filepath.Join(string(dir), ".*.draft")); len(drafts) > 0 {
		t.Errorf("%v are left", drafts)
	}
	if out, err := add("other", copied); err != nil || strings.Contains(out, "copied") {
		t.Errorf("a file of secrets/ gave %v: %s", err, out)
	}
}
