// Package rig drives the real programs from a test.
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestRefusal(t *testing.T) {
//		state := rig.NewState(t)
//		answer := state.Serve().Client(state.AgentToken()).Call("no.such", `{}`)
//		ref := answer.Denied("no-rule")
//		...
//	}
//
// Whatever a test starts or makes here ends with that test. Functions that
// return no error fail the test instead, so call them on its own goroutine.
package rig

import (
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"verax/checkpoint/must"
)

// patience bounds every wait. It ends a hung test; it measures nothing.
const patience = time.Minute

// quickRaceExit stops a program built with -race from sleeping a second as it ends.
const quickRaceExit = "atexit_sleep_ms=0"

// binDir holds the programs while Main runs.
var binDir string

// Main is the whole TestMain of a package that uses the rig.
func Main(m *testing.M) {
	var err error
	if url := os.Getenv(reportEnv); url != "" {
		err = serveStdio(url, os.Args[1:])
	} else if binDir, err = os.MkdirTemp("", "verax-bin"); err == nil {
		m.Run()
		err = os.RemoveAll(binDir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
}

// Program returns the path of a program under cmd, building them all once.
func Program(t testing.TB, name string) string {
	t.Helper()
	if binDir == "" {
		t.Fatal("the package's TestMain must call rig.Main")
	}
	must.Succeed(t, buildOnce())
	path, err := exec.LookPath(filepath.Join(binDir, name))
	must.Succeed(t, err)
	return path
}

var buildOnce = sync.OnceValue(func() error {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	if err := dependOnSources(root); err != nil {
		return err
	}
	flag, cgo := "-race=false", "CGO_ENABLED=0"
	if raceEnabled() {
		flag, cgo = "-race", "CGO_ENABLED=1"
	}
	build := exec.Command("go", "build", flag, "-buildvcs=false", "-o", binDir, "./cmd/verax...")
	build.Dir, build.Env = root, append(os.Environ(), cgo)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return nil
})

// dependOnSources lists every source directory. "go test" notes what a test
// opens; without this it would replay a cached pass after the programs changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return filepath.SkipDir
		}
		return err
	})
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// TempDir is t.TempDir with a path short enough to hold a Unix socket.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "vx")
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	must.Succeed(t, err)
	return dir
}

// WaitFor polls until done reports true.
func WaitFor(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// WriteFile writes a private file, and any directory above it.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must.Succeed(t, err)
	return string(data)
}

// Decode reads JSON text.
func Decode[T any, Text ~string | ~[]byte](t testing.TB, text Text) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.1000s", err, text)
	}
	return value
}

// writeJSON replaces a file with a value.
func writeJSON[T any](t testing.TB, path string, value T) {
	t.Helper()
	text, err := json.Marshal(value)
	must.Succeed(t, err)
	WriteFile(t, path, string(text))
}
