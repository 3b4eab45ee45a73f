package acceptance

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"verax/cmd/internal/rig"
)

func TestAddWarnsOfSecretsLeftInTheClientsFile(t *testing.T) {
	t.Parallel()
	url, file := rig.NewToolServer(t, "echo").HTTP("").URL, filepath.Join(t.TempDir(), "mcp.json")
	rig.WriteFile(t, file, `{"servers": {"a": {"url": "`+url+`", "headers": {"X-Key": "open-sesame"}}}}`)
	requireShown(t, runDownstream(t, newGuarded(t).state, "add", "--from", file).Expect(0).Stdout, file+" still holds")
}

func TestAFailedAddPrintsTheCrashOnce(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	run := runDownstream(t, newGuarded(t).state, "add", "a", "--trust", "same-user", "--", "sh", "-c", "echo kaboom >&2; exit 7").Expect(1)
	if strings.Count(run.Stderr, "kaboom") != 1 || strings.Count(run.Stderr, "exit status 7") != 1 {
		t.Error(run.Stderr)
	}
}
