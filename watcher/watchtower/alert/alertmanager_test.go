//go:build e2e

package alert

import (
	"encoding/json/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"verax/checkpoint/must"
)

func TestARealAlertmanagerFiresAndResolves(t *testing.T) {
	dir, port := t.TempDir(), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	address, config := port.Addr().String(), filepath.Join(dir, "config.yml")
	port.Close()
	if err := os.WriteFile(config, []byte("route: {receiver: none}\nreceivers: [{name: none}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), "prometheus-alertmanager",
		"--config.file="+config, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address=")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	await := func(want string) {
		t.Helper()
		got := "no answer"
		for deadline := time.Now().Add(time.Minute); got != want; time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("firing: %q, want %q", got, want)
			}
			if response, err := http.Get("http://" + address + alertsPath); err == nil {
				var alerts []postable
				if json.UnmarshalRead(response.Body, &alerts) == nil {
					got = ""
					for _, a := range alerts {
						got = strings.TrimSpace(got + " " + a.Labels["alertname"] + " " + a.Annotations.Cause)
					}
				}
				response.Body.Close()
			}
		}
	}
	s := newScene(t)
	s.run(Options{Alertmanagers: []string{"http://" + address + "/"}})
	s.fallSilent()
	await("VeraxSilent")
	s.beat(paused)
	await("VeraxHalted `halted by watchdog: no heartbeat`")
	s.beat(nil)
	await("")
}
