//go:build e2e && unix

package e2e

import (
	"bufio"
	"encoding/json/v2"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

var screenshots = flag.String("screenshots", "", "save pictures of the operator's page, light and dark, in this `directory`")

// A browser is Chromium with a virtual authenticator.
type browser struct {
	t       *testing.T
	steps   io.Writer
	answers *bufio.Reader
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	driver := exec.Command("node", script(t, "browser.js"), installed(t, "chromium"))
	driver.Stderr = os.Stderr
	steps, err := driver.StdinPipe()
	must.Succeed(t, err)
	answers, err := driver.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, driver.Start())
	t.Cleanup(func() {
		must.Succeed(t, steps.Close()) // A kill would leave Chromium's profile behind.
		must.Succeed(t, driver.Wait())
	})
	return &browser{t, steps, bufio.NewReader(answers)}
}

// do runs one of the steps in testdata/browser.js, and returns its value.
func (b *browser) do(step ...string) string {
	b.t.Helper()
	request, err := json.Marshal(step)
	must.Succeed(b.t, err)
	_, err = b.steps.Write(append(request, '\n'))
	must.Succeed(b.t, err)
	line, err := b.answers.ReadBytes('\n')
	must.Succeed(b.t, err)
	answer := rig.Decode[struct {
		Value string `json:"value"`
		Error string `json:"error"`
	}](b.t, line)
	if answer.Error != "" {
		b.t.Fatalf("%q: %s", step, answer.Error)
	}
	return answer.Value
}

// require runs a step, and compares its value.
func (b *browser) require(want string, step ...string) {
	b.t.Helper()
	if got := b.do(step...); got != want {
		b.t.Errorf("%q gives %q, want %q", step, got, want)
	}
}

// shows waits until the page shows each of texts.
func (b *browser) shows(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.do("shows", text)
	}
}

func (b *browser) picture(name string) {
	b.t.Helper()
	if *screenshots != "" {
		b.do("screenshot", filepath.Join(*screenshots, name))
	}
}
