package downstream

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"verax/body/config"
)

const listWithSecret = `[{"prefix":"a","url":"https://example.com","headers":{"A":{"file":"token","prefix":"Bearer "},"B":""}}]`

func TestValuesMarshalBackAsWritten(t *testing.T) {
	specs, err := ParseList([]byte(listWithSecret))
	again, _ := json.Marshal(specs, json.Deterministic(true))
	if err != nil || string(again) != listWithSecret {
		t.Errorf("got %s, %v", again, err)
	}
	for value, want := range map[string]string{
		`{}`: "name the file", `{"path":"x"}`: "file, prefix", `5`: "text in double quotes", `null`: "null is not",
		`{"file":"x","prefix":"\n"}`: "line break",
	} {
		_, err := ParseList([]byte(`[{"prefix":"a","url":"https://example.com","headers":{"A":` + value + `}}]`))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "headers.A") {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func TestSecretFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	prepare := func(content string) Spec {
		specs, _ := ParseList([]byte(listWithSecret))
		if err := os.WriteFile(filepath.Join(dir, "token"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		Prepare(specs, config.Settings{DownstreamFile: filepath.Join(dir, "downstream.json")})
		return specs[0]
	}
	clean := prepare("zq")
	for _, content := range []string{"zq\n", "\ufeffzq\r\n\r\n", "\xff\xfez\x00q\x00\r\x00\n\x00"} {
		spec := prepare(content)
		if values, err := spec.values(); values["A"] != "Bearer zq" || !reflect.DeepEqual(spec, clean) {
			t.Errorf("%q gave %q, %v", content, values, err)
		}
	}
	if reflect.DeepEqual(prepare("other"), clean) {
		t.Error("a new secret does not count as a change")
	}
	for content, want := range map[string]string{
		"\n": "is empty", "zq\nzq": "line break", "zq\xff": "UTF-8", strings.Repeat("zq", maxSecret): "at most 65536 bytes",
	} {
		spec := prepare(content)
		if _, err := spec.values(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "zq") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
