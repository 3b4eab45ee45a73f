package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verax/checkpoint"
)

func TestWatchersList(t *testing.T) {
	private := checkpoint.GenerateKey()
	fill := strings.NewReplacer(
		"COSIGNER", checkpoint.VerifierKey{Name: "tower", Key: private.Public(), Cosigner: true}.String(),
		"BODY", checkpoint.VerifierKey{Name: "body", Key: private.Public()}.String()).Replace
	read := func(text string) ([]Watcher, error) {
		file := filepath.Join(t.TempDir(), "watchers.json")
		if err := os.WriteFile(file, []byte(fill(text)), 0o600); err != nil {
			t.Fatal(err)
		}
		var s Settings
		err := s.storeWatchers(value{text: file})
		return s.Watchers, err
	}

	replicas, err := read("\ufeff" + `[{"url":" https://u:p@A.example:443/w/ ","key":"COSIGNER\n"},{"url":"http://[::1]:1","key":"COSIGNER"}]`)
	if err != nil || len(replicas) != 2 || replicas[0].URL.String() != "https://u:p@a.example/w" || replicas[1].Key.Key != private.Public() {
		t.Fatalf("got %v, %v", replicas, err)
	}

	for entry, want := range map[string]string{
		`"key":"COSIGNER"`: `url": not a URL`,
		`"url":"http://u:hunter2@b.example","key":"COSIGNER"`:             `url": b.example is not loopback`,
		`"url":"https://u:hunter2@b.example:x","key":"COSIGNER"`:          `url": not a URL`,
		`"url":"https://b.example?hunter2","key":"COSIGNER"`:              `url": the URL must have no ?query`,
		`"url":"https://b.example/heartbeat","key":"COSIGNER"`:            `url": the body adds /heartbeat`,
		`"url":"https://a.example/","key":"COSIGNER"`:                     `url": an earlier watcher`,
		`"url":"https://b.example","key":"hunter2"`:                       `key": not a whole verifier key`,
		`"url":"https://b.example","key":"BODY"`:                          `key": this is the key of a body`,
		`"url":"http://localhost","key":"COSIGNER","ca":"a.pem"`:          `ca": applies only to an https URL`,
		`"url":"https://b.example","key":"COSIGNER","ca":""`:              `ca": name a PEM file`,
		`"url":"https://b.example","key":"COSIGNER","ca":"watchers.json"`: `holds no PEM certificate`,
		`"url":"https://b.example","key":"COSIGNER","CA":"a.pem"`:         `did you mean "ca"`,
	} {
		_, err := read(`[{"url":"https://a.example","key":"COSIGNER"},` + "\n{" + entry + "}]")
		if err == nil || !strings.Contains(err.Error(), `watchers.json: line 2, key "[1].`) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}
