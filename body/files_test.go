package body

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"verax/body/config"
)

func TestAListThatNoSettingNamesStopsTheStart(t *testing.T) {
	dir := config.Dir(t.TempDir())
	if err := InitLocal(dir, 0); err != nil {
		t.Fatal(err)
	}
	settings, err := config.Load(nil, dir.EnvFile())
	if err != nil || settings.WatchersFile != dir.Watchers() {
		t.Fatalf("init named %q: %v", settings.WatchersFile, err)
	}
	settings.WatchersFile, settings.DownstreamFile = "", ""
	for setting, list := range map[string]string{"VERAX_WATCHERS": dir.Watchers(), "VERAX_DOWNSTREAM": dir.Downstream()} {
		written := os.WriteFile(list, []byte(`[{"url":"http://127.0.0.1:1"}]`), 0o600)
		_, err := Start(settings, "test", slog.New(slog.DiscardHandler))
		if _, bad := errors.AsType[*SettingsError](err); written != nil || !bad || !strings.Contains(err.Error(), setting) {
			t.Fatalf("%s: %v, %v", list, written, err)
		}
		written = os.WriteFile(list, []byte("\ufeff[\r\n]\r\n"), 0o600)
		if _, err := readFiles(settings); written != nil || err != nil {
			t.Errorf("an empty %s: %v, %v", list, written, err)
		}
	}
}
