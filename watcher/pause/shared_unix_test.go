//go:build unix

package pause

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"uuid"

	"verax/checkpoint/durable"
	"verax/checkpoint/must"
)

func TestAnInstallsMissingDirectoryKeepsHalting(t *testing.T) {
	state := t.TempDir()
	dir := filepath.Join(state, "pause")
	must.Succeed(t, os.Chmod(state, fs.ModeSticky|0o771))
	_ = Read(dir)[0].Clear()
	if found := Read(dir); len(found) != 1 || !strings.Contains(found[0].Order.Reason, "verax install") {
		t.Fatalf("%+v", found)
	}
	must.Succeed(t, os.Chmod(state, 0o700))
	must.Succeed(t, Read(dir)[0].Clear())
	if found := Read(dir); len(found) != 0 {
		t.Fatalf("a private state: %+v", found)
	}
}

func TestAnOrderIsNeverWrittenThroughALink(t *testing.T) {
	dir, id, other := t.TempDir(), uuid.New(), filepath.Join(t.TempDir(), "other")
	must.Succeed(t, os.WriteFile(other, []byte("kept"), 0o600))
	must.Succeed(t, os.Symlink(other, orderPath(dir, id)))
	// With the draft's name taken, the empty order is all that is left.
	must.Succeed(t, os.MkdirAll(filepath.Join(dir, durable.DraftName(id.String()+".order"), "full"), 0o700))
	must.Succeed(t, Write(dir, id, []byte("order")))
	if text, _ := os.ReadFile(other); string(text) != "kept" || len(Read(dir)) != 1 {
		t.Errorf("the other file holds %q, and the orders are %+v", text, Read(dir))
	}
}

func TestRootFollowsNoLinkInTheDirectorysPlace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir, other := filepath.Join(t.TempDir(), "pause"), t.TempDir()
	must.Succeed(t, os.Symlink(other, dir))
	if err := Write(dir, uuid.New(), nil); err == nil || len(Read(other)) != 0 {
		t.Errorf("got %v, and wrote %+v", err, Read(other))
	}
}
