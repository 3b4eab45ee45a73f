package main

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verax/checkpoint/must"
)

// The public vectors are test-vectors/v1 of github.com/verax-ai/verax.
func TestPublicVectors(t *testing.T) {
	dir := os.Getenv("VECTORS_DIR")
	if dir == "" {
		t.Skip("VECTORS_DIR is not set")
	}
	files, err := filepath.Glob(filepath.Join(dir, "*", "expected.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no vectors in %s: %v", dir, err)
	}
	for _, file := range files {
		v := filepath.Dir(file)
		t.Run(filepath.Base(v), func(t *testing.T) {
			var want struct {
				Result  string `json:"expected_result"`
				Stage   string `json:"first_failing_stage"`
				Records int    `json:"records"`
				Effects int    `json:"effects"`
			}
			var got struct {
				OK        bool   `json:"ok"`
				Stage     string `json:"firstFailure"`
				Decisions int    `json:"decisions"`
				Effects   int    `json:"effects"`
			}
			text, err := os.ReadFile(file)
			must.Succeed(t, err)
			must.Succeed(t, json.Unmarshal(text, &want))
			code, out := runVerax("verify", v+"/ledger", "--json", "--key", v+"/pins/record-key.pem",
				"--witness-key", v+"/pins/witness-key.pem", "--checkpoint-key", v+"/pins/witness-key.pem",
				"--operator-credentials", v+"/pins/operator-credentials.json")
			report, _, _ := strings.Cut(out, "\n")
			must.Succeed(t, json.Unmarshal([]byte(report), &got))
			valid := want.Result == "VALID"
			if got.OK != valid || (code == 0) != valid || got.Stage != want.Stage || got.Decisions != want.Records || got.Effects != want.Effects {
				t.Errorf("want %+v, got exit %d:\n%s", want, code, out)
			}
		})
	}
}
