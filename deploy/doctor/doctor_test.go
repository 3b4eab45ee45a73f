//go:build unix

package doctor

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"verax/body"
	"verax/body/config"
	"verax/checkpoint/must"
	"verax/deploy"
)

// The rest is tested through the command, in cmd/acceptance, where no install can be laid out.
func TestAnInstalledBody(t *testing.T) {
	root := t.TempDir()
	layout := deploy.Layout{OS: "linux", Programs: root, Manifest: root + "/MANIFEST", State: root + "/state"}
	dir, agent := config.Dir(layout.State), deploy.Invoker{Home: root}
	must.Succeed(t, body.InitLocal(dir, 0))
	must.Succeed(t, os.Chmod(layout.State, fs.ModeSticky|0o771))
	must.Succeed(t, os.Chmod(dir.Ledger(), 0o700))
	token := deploy.TokenPath(layout, agent)
	must.Succeed(t, os.Mkdir(filepath.Dir(token), 0o700))
	must.Succeed(t, os.Rename(dir.AgentToken(), token))
	var manifest []byte
	for _, name := range layout.ProgramNames() {
		must.Succeed(t, os.WriteFile(filepath.Join(root, name), []byte(name), 0o600))
		manifest = fmt.Appendf(manifest, "%x  %s\n", sha256.Sum256([]byte(name)), name)
	}
	must.Succeed(t, os.WriteFile(layout.Manifest, manifest, 0o600))

	expect := func(wanted ...Check) {
		t.Helper()
		report, err := Run(t.Context(), Options{Dir: layout.State, Layout: layout, Agent: &agent})
		must.Succeed(t, err)
		for _, want := range wanted {
			if !slices.ContainsFunc(report.Checks, func(c Check) bool {
				return c.ID == want.ID && c.Level == want.Level && strings.Contains(c.Detail, want.Detail)
			}) {
				t.Errorf("no %+v in %+v", want, report.Checks)
			}
		}
	}
	expect(Check{"manifest", OK, "match", ""}, Check{"permissions", OK, "", ""}, Check{"token", OK, "valid", ""}, Check{"heartbeat", Fail, "stopped", ""})

	must.Succeed(t, os.WriteFile(layout.WatchdogProgram(), []byte("another"), 0o600))
	must.Succeed(t, os.Chmod(layout.State, 0o771))
	must.Succeed(t, os.Remove(token))
	must.Succeed(t, syscall.Mkfifo(token, 0o600))
	expect(Check{"manifest", Fail, "verax-watchdog", ""}, Check{"permissions", Fail, "0771", ""}, Check{"token", Warn, "ordinary", ""})
}
