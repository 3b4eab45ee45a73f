//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// A host is a network namespace. It has no name, so it goes with the test and its programs.
type host struct {
	t         *testing.T
	namespace *os.File
}

func currentNamespace(t *testing.T) *os.File {
	t.Helper()
	namespace, err := os.Open("/proc/thread-self/ns/net")
	must.Succeed(t, err)
	return namespace
}

// andReturn lets fn move the thread to another namespace.
func andReturn(t *testing.T, fn func()) {
	t.Helper()
	runtime.LockOSThread()
	home := currentNamespace(t)
	defer home.Close()
	defer func() {
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil { // Else the thread ends with the test.
			runtime.UnlockOSThread()
		}
	}()
	fn()
}

func newHost(t *testing.T) host {
	t.Helper()
	h := host{t: t}
	andReturn(t, func() {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			unmet(t, "this test makes network namespaces, which takes root: %v", err)
		}
		h.namespace = currentNamespace(t)
	})
	t.Cleanup(func() { _ = h.namespace.Close() })
	h.ip("link set lo up")
	return h
}

// do runs fn on the host: what it starts or dials on this goroutine is there.
func (h host) do(fn func()) {
	h.t.Helper()
	andReturn(h.t, func() {
		must.Succeed(h.t, unix.Setns(int(h.namespace.Fd()), unix.CLONE_NEWNET))
		fn()
	})
}

func (h host) ip(args string) {
	h.t.Helper()
	h.do(func() { rig.Start(h.t, exec.Command(installed(h.t, "ip"), strings.Fields(args)...)).Wait().Expect(0) })
}

// join gives each host an end of one cable, called wire.
func join(a host, addressA string, b host, addressB string) {
	a.ip(fmt.Sprintf("link add wire type veth peer name wire netns /proc/%d/fd/%d", os.Getpid(), b.namespace.Fd()))
	for h, address := range map[host]string{a: addressA, b: addressB} {
		h.ip("address add " + address + "/24 dev wire")
		h.ip("link set wire up")
	}
}

func TestAPartitionIsReportedAndHeals(t *testing.T) {
	t.Parallel()
	const bodyIP, towerIP = "192.0.2.1", "192.0.2.2"
	tower := rig.NewWatchtower(t)
	tower.Listen, tower.TLS = towerIP+":8443", rig.NewCertificate(t, towerIP)
	state := newBeatingState(t, tower.Watcher())
	tower.Enroll(state)
	bodyHost, towerHost := newHost(t), newHost(t)
	join(bodyHost, bodyIP, towerHost, towerIP)

	var hook *rig.Webhook
	var body *rig.Body
	towerHost.do(func() {
		hook = rig.NewWebhook(t)
		tower.Serve("--max-silence=4s", "--webhook", hook.URL)
	})
	bodyHost.do(func() { body = state.Serve() })
	state.AwaitCosigned()
	towerHost.do(func() { tower.AwaitState(state, "live") })

	towerHost.ip("link set wire down")
	towerHost.do(func() { tower.AwaitState(state, "silent") })
	bodyHost.do(func() { requireServed(state, body) })

	towerHost.ip("link set wire up")
	state.AwaitCosigned()
	hook.Require("silent began", "silent recovered")
	towerHost.do(func() {
		tower.AwaitState(state, "live")
		state.Verify("--checkpoint", tower.Head(state), "--watcher-key", tower.KeyFile())
	})
}
