//go:build e2e && unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// A desk is a body with the filesystem server behind it, and an operator who has signed in.
type desk struct {
	*browser
	state              *rig.State
	body               *rig.Body
	agent              *rig.Client
	origin, root, wire string
}

func newDesk(t *testing.T) *desk {
	t.Helper()
	address := rig.FreeAddress(t)
	d := &desk{browser: startBrowser(t), root: filepath.ToSlash(rig.TempDir(t))}
	d.origin = "http://" + strings.Replace(address, "127.0.0.1", "localhost", 1)
	d.state, d.wire = newFilesystemState(t, d.root)
	d.state.Set("VERAX_OPERATOR_BIND", address)
	d.state.Set("VERAX_HEARTBEAT_EVERY_MS", "1000")
	d.state.Set("VERAX_HOLD_WAIT_MS", "600000")
	d.state.SetRules(
		`{"id": "list", "tool": "fs.list_directory", "text": "Directories may be listed."}`,
		`{"id": "write", "tool": "fs.write_file", "mode": "approve", "approveWith": "passkey", "text": "Writes wait for an operator."}`,
		`{"id": "pay", "tool": "spend", "mode": "approve", "text": "Payments wait for an operator.",
			"spend": {"maxAmountMinor": 20000, "currency": "USD", "payees": ["acme"], "dailyMaxMinor": 50000}}`)
	d.body = d.state.Serve()
	d.agent = d.body.Client(d.state.Token("agent", "verax:read", "verax:act", "verax:pay"))

	link := regexp.MustCompile(`http://localhost\S+`).FindString(d.operator("enroll", "--name", "laptop"))
	d.do("open", link)
	d.do("offers", "Register passkey")
	d.picture("enrol")
	d.do("press", "Register passkey")
	d.do("press", "Sign out")
	d.do("offers", "Sign in")
	d.picture("sign-in")
	d.do("press", "Sign in")
	d.shows(nothingWaits)
	return d
}

// restart starts the stopped body, and opens the page once the status names it.
func (d *desk) restart() {
	d.t.Helper()
	d.body = d.state.Serve()
	rig.WaitFor(d.t, "the page's address in the status", func() bool {
		return strings.Contains(rig.Verax(d.t, "status", d.state.Dir).Stdout, d.origin)
	})
	d.do("open", d.origin)
}

const nothingWaits = "Nothing waits"

func (d *desk) operator(command string, args ...string) string {
	d.t.Helper()
	return rig.Verax(d.t, append([]string{"operator", command, d.state.Dir}, args...)...).Expect(0).Stdout
}

// write begins a call that is held, and waits until the page shows it.
func (d *desk) write(name, content string) *rig.Flight {
	d.t.Helper()
	flight := d.agent.Begin("fs.write_file", fmt.Sprintf(`{"path": %q, "content": %q}`, d.root+"/"+name, content))
	d.shows(name, "fs.write_file", "Writes wait for an operator.")
	return flight
}

func (d *desk) list() rig.Answer {
	d.t.Helper()
	return d.agent.Call("fs.list_directory", fmt.Sprintf(`{"path": %q}`, d.root))
}

func (d *desk) requireSent(want int) {
	d.t.Helper()
	heldWrite{wire: d.wire}.requireSent(d.t, want)
}

func (d *desk) requireNothingWaits() {
	d.t.Helper()
	d.do("follow", "Waiting")
	d.shows(nothingWaits)
}

// pauseByWatchdog freezes the body until a real watchdog orders a pause.
func (d *desk) pauseByWatchdog() {
	d.t.Helper()
	d.body.Signal(syscall.SIGSTOP)
	watchdog := d.state.Watchdog("--max-silence=2s")
	rig.WaitFor(d.t, "a pause order", func() bool {
		orders, err := filepath.Glob(d.state.Path("pause/[^.]*"))
		must.Succeed(d.t, err)
		return len(orders) > 0
	})
	d.body.Signal(syscall.SIGCONT)
	d.list().Denied("halted")
	d.state.AwaitBeat()
	watchdog.Stop() // On a busy machine it might pause again.
}

// requireQuiet requires that the page logged no error and asked no other host for anything.
func (d *desk) requireQuiet() {
	d.t.Helper()
	d.require("", "errors")
	d.require(d.origin, "origins")
}

func TestAnOperatorDecidesAndResumesWithAPasskey(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for _, section := range []string{"Activity", "Health", "Waiting"} {
		d.do("follow", section)
		d.picture(strings.ToLower(section) + "-empty")
	}
	d.state.Witness()

	note := d.root + "/note.txt"
	writer := startAgent(t, d.body, d.state.AgentToken(), []call{{"fs_write_file", map[string]string{"path": note, "content": "approved words"}}})
	d.shows(note, "approved words", "Writes wait for an operator.")
	d.do("verifyUser", "false")
	d.do("press", "Approve")
	d.shows("The passkey was not used")
	d.requireSent(0)
	d.do("verifyUser", "true")
	d.do("press", "Approve")
	written := sessionOf(t, writer).Results[0]
	if written.IsError || !strings.Contains(written.Text, note) || rig.ReadFile(t, note) != "approved words" {
		t.Errorf("want the server's own answer and the file, got %+v", written)
	}
	d.requireNothingWaits()

	unwanted := d.write("unwanted.txt", "rejected words")
	d.do("press", "Reject")
	unwanted.Wait().Denied("rejected")
	d.requireNothingWaits()
	d.requireSent(1)

	payment := d.agent.Begin("spend", `{"amountMinor": 12550, "currency": "USD", "payee": "acme", "reference": "invoice-2041"}`)
	d.shows("125.50", "acme")
	d.picture("waiting-full")
	d.do("tabTo", "amount")
	d.do("type", "125.50")
	d.do("tabTo", "Approve")
	d.do("type", "\n")
	payment.Wait().Allowed()
	d.requireNothingWaits()

	d.pauseByWatchdog()
	d.do("follow", "Health")
	d.shows("No heartbeat for")
	d.picture("health-paused")
	d.do("press", "Resume")
	d.do("awaitGone", "Resume")
	d.list().Allowed()
	d.state.AwaitCosigned()
	d.do("follow", "Health")
	d.picture("health-full")

	d.do("follow", "Activity")
	d.shows("fs.write_file", "spend", "fs.list_directory")
	d.picture("activity-full")
	d.do("open", strings.TrimSuffix(d.do("url"), "activity")+"call/"+written.Ref)
	d.shows("Writes wait for an operator.", "passkey")
	d.picture("call")
	d.require("4", "assertions") // One sign-in, two approvals and one resume.
	d.requireQuiet()

	credentials := filepath.Join(rig.TempDir(t), "operators.json")
	rig.WriteFile(t, credentials, d.operator("list", "--json"))
	d.body.Stop()
	d.state.Verify()
	report := d.state.Verify("--operator-credentials", credentials, "--watchdog-key", d.state.WatcherPath("watchdog", "watchdog.public.pem"))
	if !strings.Contains(fmt.Sprint(report.Checks), "3 signed by a passkey, 0 unsigned") {
		t.Errorf("want two approvals and a resume, each signed, got %+v", report)
	}
}

func TestMarkupStaysTextOnTheOperatorsPage(t *testing.T) {
	t.Parallel()
	const markup = `</pre><img src=x onerror=alert(1)><b id=planted>bold</b>`
	d := newDesk(t)
	requireText := func() {
		t.Helper()
		d.shows(markup)
		d.require("0", "count", "img, #planted")
	}
	held := d.write("markup.txt", markup)
	requireText()
	d.picture("waiting-markup")
	d.do("press", "Reject")
	held.Wait().Denied("rejected")

	ref := d.agent.Call(markup, `{}`).Denied("no-rule")
	d.do("follow", "Activity")
	requireText()
	d.do("open", strings.TrimSuffix(d.do("url"), "activity")+"call/"+ref)
	requireText()
	d.requireQuiet()
}

func TestAnotherOriginCannotFrameThePageOrPostToIt(t *testing.T) {
	t.Parallel()
	const words = "Verax stands in here"
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><body>"+words)
	}))
	defer other.Close()
	d := newDesk(t)
	d.do("follow", "Health")
	health, halt := d.do("url"), d.do("nextPost", "Halt")

	// Another port of localhost is the same site, so its requests carry the session's cookie.
	for _, from := range []string{other.URL, strings.Replace(other.URL, "127.0.0.1", "localhost", 1)} {
		d.require(words, "frame", from, other.URL)
		for _, url := range []string{d.origin, health} {
			if text := d.do("frame", from, url); strings.Contains(text, "Verax") {
				t.Errorf("%s frames %s:\n%s", from, url, text)
			}
		}
		d.require("403", "post", from, halt)
	}
	d.list().Allowed()

	// The same request from the page's own origin does halt.
	d.require("200", "post", health, halt)
	d.list().Denied("halted")
}

func TestAnUnspentApprovalCanBeTakenBack(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.body.Stop()
	d.state.Set("VERAX_HOLD_WAIT_MS", "0")
	d.restart()
	d.agent = d.body.Client(d.state.Token("agent", "verax:read", "verax:act"))
	d.do("press", "Sign in")
	d.shows(nothingWaits)
	d.write("later.txt", "words").Wait()
	d.do("press", "Approve")
	d.shows("Approved. It may run once.")
	d.do("press", "Reject")
	d.shows("Rejected.")
	d.requireNothingWaits()
}
