//go:build e2e

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// inNamespaceEnv tells a test that it has been started again in namespaces of its own.
const inNamespaceEnv = "E2E_IN_NAMESPACE"

// onSmallDisk runs test on a tmpfs with a little more room than the default policy keeps free.
// Without the right to mount one, it runs the whole test again where it has that right.
func onSmallDisk(t *testing.T, test func(dir string)) {
	t.Helper()
	dir := rig.TempDir(t)
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=96m,mode=0700")
	switch {
	case err == nil:
		t.Cleanup(func() {
			if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
				t.Error(err)
			}
		})
		test(dir)
	case os.Getenv(inNamespaceEnv) == "":
		rerunInNamespace(t)
	default:
		cannotMount(t, err)
	}
}

func rerunInNamespace(t *testing.T) {
	t.Helper()
	again := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), inNamespaceEnv+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := again.CombinedOutput()
	switch {
	case again.ProcessState == nil:
		cannotMount(t, err)
	case strings.Contains(string(out), "--- SKIP: "+t.Name()):
		t.Skipf("in a namespace:\n%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("in a namespace: %v\n%s", err, out)
	}
}

func cannotMount(t *testing.T, cause error) {
	t.Helper()
	unmet(t, "this test mounts a tmpfs, which takes root or unprivileged user namespaces: %v", cause)
}

// fill takes every byte that is free on dir's disk, and returns the file that holds them.
func fill(t *testing.T, dir string) string {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must.Succeed(t, err)
	defer file.Close()
	for _, size := range []int{1 << 20, 1} {
		chunk := make([]byte, size)
		for err = nil; err == nil; {
			_, err = file.Write(chunk)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
	}
	return file.Name()
}
