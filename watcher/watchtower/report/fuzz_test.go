package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/watcher/watchtower/fleet"
)

func FuzzReport(f *testing.F) {
	key := checkpoint.GenerateKey()
	var seed checkpoint.Readable[Report]
	seed.Parse(Sign(key, "tower", &fleet.Body{
		Key: checkpoint.VerifierKey{Name: "o", Key: checkpoint.PublicKey{1}}, Labels: map[string]string{"a": "1", "b": "2"},
		Troubles: []fleet.Trouble{{Kind: fleet.Rollback, Summary: "went back", Evidence: []string{"one\n"}}},
	}, nil, time.UnixMilli(5)))
	payload, err := checkpoint.NewOpener(key.Public(), contentType).Open(seed.COSE)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		envelope := base64.StdEncoding.EncodeToString(checkpoint.NewSealer(key, contentType).Seal(append([]byte{}, payload...)))
		file := fmt.Appendf(nil, `%s,"cose":%q}`+"\n", bytes.TrimSuffix(payload, []byte("}")), envelope)
		if report, err := Open(file, key.Public()); err == nil {
			if again, err := checkpoint.SignReadable(key, contentType, report); err != nil || !bytes.Equal(again, file) {
				t.Fatalf("accepted a second spelling of %s: %v", again, err)
			}
		}
	})
}
