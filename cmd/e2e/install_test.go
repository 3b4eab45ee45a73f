//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"verax/cmd/internal/rig"
)

// A machine is a throw-away Debian under its own systemd, with no network but loopback.
type machine struct{ init string }

func bootMachine(t *testing.T, deb string) machine {
	t.Helper()
	nspawn := installed(t, "systemd-nspawn")
	installed(t, "nsenter")
	if os.Geteuid() != 0 {
		unmet(t, "booting a container needs root")
	}
	root := filepath.Join(t.TempDir(), "root")
	shellIn("../..").ok(t, fmt.Sprintf(`debian=$(.ci/debian-root); cp -aH "$debian" %[1]q; cp %[2]q %[1]q/root/verax.deb
		echo '127.0.0.1 localhost debian' >%[1]q/etc/hosts; echo debian >%[1]q/etc/hostname`, root, deb))
	container := rig.Start(t, exec.Command(nspawn, "--directory", root, "--boot", "--private-network", "--register=no", "--keep-unit",
		"--link-journal=no", "--console=passive", "--machine", fmt.Sprint("verax-", os.Getpid()),
		"--system-call-filter=landlock_create_ruleset landlock_add_rule landlock_restrict_self"))
	t.Cleanup(func() {
		if !container.Exited() {
			container.Signal(syscall.SIGTERM)
			container.Wait()
		}
	})

	var m machine
	rig.WaitFor(t, "the container's systemd", func() bool {
		if container.Exited() {
			unmet(t, "this machine cannot boot a container: %s", container.Stderr())
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", container.PID()))
		for pid := range strings.FieldsSeq(string(children)) {
			// Only the container has this file, so no script can land on the host.
			if _, err := os.Stat("/proc/" + pid + "/root/root/verax.deb"); err == nil {
				m.init = pid
				return m.as("root")("systemctl is-active multi-user.target").Run() == nil
			}
		}
		return false
	})
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.as("root")("journalctl --no-pager -n 60 -u 'verax*'").CombinedOutput()
			t.Logf("the journal:\n%s", journal)
		}
	})
	return m
}

func (m machine) as(account string) shell {
	return func(script string) *exec.Cmd {
		cmd := exec.Command("nsenter", "--target", m.init, "--all", "--root", "--wd", "runuser", "-u", account, "--", "sh", "-ec", script)
		cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
		return cmd
	}
}

// await repeats a script until it succeeds.
func (sh shell) await(t *testing.T, script string) {
	t.Helper()
	rig.WaitFor(t, script, func() bool { return sh(script).Run() == nil })
}

func testInstall(t *testing.T, deb string) {
	const (
		state    = "/var/lib/verax"
		services = "verax verax-watchdog verax-witness"
		denied   = "ermission denied"
		served   = `"text":"[]"`
		callTool = `curl -sS http://127.0.0.1:8787/mcp -H "Authorization: Bearer $(cat ~/.verax/agent.token)" \
			-H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
			-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"message.read","arguments":{}}}'`
	)
	m := bootMachine(t, deb)
	root, user, body, watchdog := m.as("root"), m.as("agent"), m.as("verax"), m.as("verax-watchdog")
	// The user may use sudo only for the length of one step.
	withSudo := func(step func()) {
		root.ok(t, `echo 'agent ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent`)
		defer root.ok(t, "rm /etc/sudoers.d/agent")
		step()
	}
	// unreadable finds the files as root, so that a wrong path cannot pass.
	unreadable := func(t *testing.T, sh shell, patterns string) {
		t.Helper()
		for path := range strings.FieldsSeq(root.ok(t, "ls -d "+patterns)) {
			sh.fails(t, "cat "+path+" >/dev/null", denied)
		}
	}
	const bodySecrets = state + "/keys/*.private.pem " + state + "/local-issuer/key.pem "
	const ledger = state + "/ledger/MANIFEST-* " + state + "/ledger/OPTIONS-* "
	const watcherKeys = "/var/lib/verax-watchdog/*private* /var/lib/verax-witness/*private* "
	root.ok(t, "dpkg -i /root/verax.deb; useradd -m agent")

	t.Run("demo from the package", func(t *testing.T) { user.ok(t, "cd; verax demo", demoVerified) })
	t.Run("the watchtower's unit", func(t *testing.T) {
		root.ok(t, `systemd-sysusers; install -d -o verax-watchtower -m 700 /var/lib/verax-watchtower
			runuser -u verax-watchtower verax-watchtower init /var/lib/verax-watchtower; systemctl enable --now verax-watchtower`)
		root.await(t, "curl -fsS http://127.0.0.1:8791/healthz")
		root.ok(t, `test -z "$(systemd-analyze verify --man=no verax-watchtower.service 2>&1 | tee /dev/stderr)"; systemctl disable --now verax-watchtower`)
	})
	t.Run("a copy that the user owns is refused", func(t *testing.T) {
		withSudo(func() { user.fails(t, "cp -r /usr/lib/verax ~/copy; sudo ~/copy/verax install", "/home/agent") })
		root.ok(t, "test ! -e /opt/verax")
	})
	t.Run("a changed program is refused", func(t *testing.T) {
		root.fails(t, "cp -r /usr/lib/verax /root/changed; echo >>/root/changed/verax-watchdog; /root/changed/verax install", "not the file that was signed")
		root.ok(t, "test ! -e /opt/verax")
	})
	t.Run("a failed install undoes itself", func(t *testing.T) {
		const traces = "find /opt /var/lib /etc/systemd/system /usr/local/bin -maxdepth 2 -name 'verax*' | sort; cat /etc/passwd /etc/group"
		root.ok(t, `cd /etc/systemd/system; mkdir verax-watchdog.service.d; printf '[Service]\nExecStartPre=/bin/false\n' >verax-watchdog.service.d/fail.conf`)
		defer root.ok(t, "rm -r /etc/systemd/system/verax-watchdog.service.d; systemctl daemon-reload")
		before := root.ok(t, traces)
		withSudo(func() { user.fails(t, "sudo verax install", "verax-watchdog") })
		if after := root.ok(t, traces); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		root.fails(t, "systemctl is-active "+services)
	})

	withSudo(func() { user.ok(t, "sudo verax install") })
	user.ok(t, callTool, served)
	root.await(t, "ls "+watcherKeys)

	t.Run("the units verify", func(t *testing.T) {
		root.ok(t, `test -z "$(systemd-analyze verify --man=no /etc/systemd/system/verax*.service 2>&1 | tee /dev/stderr)"`)
	})
	t.Run("doctor", func(t *testing.T) {
		root.await(t, `grep -q '"watchdogSeenAtMs": *[1-9]' `+state+"/public/heartbeat.json")
		root.ok(t, "verax doctor")
	})
	t.Run("the user is kept out", func(t *testing.T) {
		unreadable(t, user, bodySecrets+ledger+watcherKeys)
		for _, path := range []string{state + "/policy.json", state + "/verax.env", "/opt/verax/bin/verax", "/etc/systemd/system/verax.service"} {
			root.ok(t, "test -f "+path)
			user.fails(t, "test -w "+path)
			user.fails(t, "mv "+path+" "+path+".old", denied)
		}
	})
	t.Run("the accounts are kept apart", func(t *testing.T) {
		unreadable(t, body, watcherKeys)
		unreadable(t, watchdog, bodySecrets+ledger+"/var/lib/verax-witness/*private*")
		unreadable(t, m.as("verax-witness"), bodySecrets+ledger+"/var/lib/verax-watchdog/*private*")
	})
	t.Run("a repeated install causes no pause", func(t *testing.T) {
		const identity = "cat " + state + "/public/body.vkey"
		key, process := root.ok(t, identity), root.ok(t, "systemctl show -p MainPID verax")
		withSudo(func() { user.ok(t, "sudo /usr/bin/verax install") })
		if root.ok(t, identity) != key || root.ok(t, "systemctl show -p MainPID verax") == process {
			t.Error("want the same key in a new process")
		}
		user.ok(t, callTool, served)
		root.ok(t, "for s in "+services+"; do systemctl is-active $s; done")
		if log := root.ok(t, "verax log --json", "message.read"); strings.Contains(log, `"halt"`) {
			t.Errorf("paused:\n%s", log)
		}
	})
	t.Run("the watchdog pauses, and only root resumes", func(t *testing.T) {
		root.ok(t, "systemctl kill --signal=STOP verax")
		root.await(t, "journalctl -u verax-watchdog -o cat | grep -i '\"event\":\"silen'")
		root.ok(t, "systemctl kill --signal=CONT verax")
		user.await(t, callTool+" | grep denied:halted")
		user.fails(t, "verax resume "+state+" --from-script", denied)
		watchdog.fails(t, "verax resume "+state+" --from-script", denied)
		watchdog.ok(t, "rm -f "+state+"/pause/* || true")
		user.ok(t, callTool, "denied:halted")
		root.ok(t, "verax resume --from-script")
		user.ok(t, callTool, served)
	})
	t.Run("only root approves", func(t *testing.T) {
		const policy = `{"version": 1, "default": "deny", "rules": [
			{"id": "ask", "tool": "message.read", "requires": ["verax:read"], "mode": "approve", "text": "Reading waits."}]}`
		root.ok(t, "echo '"+policy+"' >"+state+"/policy.json; systemctl reload verax")
		root.await(t, "verax doctor | grep 'policy.json is valid'")
		agent := rig.Start(t, user(callTool))
		const heldRef = "verax pending --json | grep -Eom1 '[0-9a-f]{8}-[0-9a-f-]{27}'"
		root.await(t, heldRef)
		approve := "verax approve " + state + " " + strings.Fields(root.ok(t, heldRef))[0] + " --from-script"
		user.fails(t, approve, denied)
		watchdog.fails(t, approve, denied)
		root.ok(t, approve)
		if answer := agent.Wait().Expect(0).Stdout; !strings.Contains(answer, served) {
			t.Errorf("the approved call got %s", answer)
		}
	})
	t.Run("uninstall keeps the ledger", func(t *testing.T) {
		root.ok(t, "verax uninstall; test ! -e /opt/verax; test ! -e /etc/systemd/system/verax.service")
		root.fails(t, "systemctl is-active "+services)
		root.ok(t, "/usr/bin/verax verify "+state+"; /usr/bin/verax log "+state, "message.read")
		unreadable(t, user, bodySecrets+ledger)
	})
}
