//go:build e2e && unix

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"verax/cmd/internal/rig"
)

// startAlertmanager returns the URL of one that has no peers and notifies nobody.
func startAlertmanager(t *testing.T) string {
	t.Helper()
	dir, address := rig.TempDir(t), rig.FreeAddress(t)
	config := filepath.Join(dir, "alertmanager.yml")
	rig.WriteFile(t, config, "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
	rig.Start(t, exec.Command(installed(t, "prometheus-alertmanager"),
		"--config.file="+config, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address=",
	)).AwaitURL("http://" + address + "/-/ready")
	return "http://" + address
}

type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// awaitFiring waits until exactly count alerts fire.
func awaitFiring(t *testing.T, alertmanager string, count int) (alerts []alert) {
	t.Helper()
	rig.WaitFor(t, "the alerts to change", func() bool {
		alerts = rig.Decode[[]alert](t, rig.Fetch(t, alertmanager+"/api/v2/alerts"))
		return len(alerts) == count
	})
	return alerts
}

func TestAFrozenBodyFiresInAlertmanagerAndRecovers(t *testing.T) {
	t.Parallel()
	alertmanager, tower := startAlertmanager(t), rig.NewWatchtower(t)
	state := newBeatingState(t, tower.Watcher())
	tower.Enroll(state)
	tower.Serve("--max-silence=4s", "--alertmanager", alertmanager)
	body := state.Serve()
	tower.AwaitState(state, "live")

	body.Signal(syscall.SIGSTOP)
	tower.AwaitState(state, "silent")
	fired := awaitFiring(t, alertmanager, 1)[0]
	if fired.Labels["alertname"] != "VeraxSilent" || fired.Labels["origin"] != state.Origin() {
		t.Errorf("the alert is %+v", fired)
	}
	body.Signal(syscall.SIGCONT)
	requireServed(state, body)
	tower.AwaitState(state, "live")
	awaitFiring(t, alertmanager, 0)

	state.Run("halt").Expect(0)
	fired = awaitFiring(t, alertmanager, 1)[0]
	if fired.Labels["alertname"] != "VeraxHalted" || !strings.Contains(fired.Annotations["description"], "verax resume") {
		t.Errorf("the alert is %+v", fired)
	}
	state.Run("resume", "--from-script").Expect(0)
	awaitFiring(t, alertmanager, 0)
	state.Verify("--watcher-key", tower.KeyFile())
}
