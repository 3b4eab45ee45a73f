package report

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/watcher/watchtower/fleet"
)

func TestAReportOpensOnlyAsItWasSigned(t *testing.T) {
	key := checkpoint.GenerateKey()
	body := &fleet.Body{
		Key:      checkpoint.VerifierKey{Name: "o", Key: checkpoint.GenerateKey().Public()},
		Labels:   map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"},
		Head:     checkpoint.Head{Origin: "o", Size: 7},
		Troubles: []fleet.Trouble{{Kind: fleet.Rollback, Summary: "went back", Evidence: []string{"one\n", "two\n"}}},
	}
	file := Sign(key, "tower\xff", body, nil, time.UnixMilli(5))
	got, err := Open(file, key.Public())
	if err != nil || got.State != "rollback" || got.AtMs != 5 || got.Head != body.Head || !reflect.DeepEqual(got.Troubles, body.Troubles) {
		t.Fatalf("%+v, %v", got, err)
	}
	if _, err := Open(file, body.Key.Key); err == nil {
		t.Error("opened under another key")
	}
	for _, shown := range []string{`"state":"live"`, `"state":"rollback","extra":1`} {
		if _, err := Open(bytes.Replace(file, []byte(`"state":"rollback"`), []byte(shown), 1), key.Public()); err == nil {
			t.Errorf("opened with %s", shown)
		}
	}
}

func TestABodysWordsStayText(t *testing.T) {
	if got, want := Quote("a`\n<!here> @all\x1b[2J\u202e"), "`a' ‹!here› ＠all�[2J�`"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Quote(strings.Repeat("é", 9000)); got != "`"+strings.Repeat("é", 400)+"`" {
		t.Errorf("%d bytes", len(got))
	}
}

func TestAMutedBodyIsNotPlainlyLive(t *testing.T) {
	key := checkpoint.GenerateKey()
	body := &fleet.Body{Key: checkpoint.VerifierKey{Name: "o", Key: key.Public()}, HeardAtMs: 1000, MutedUntilMs: 60000}
	body.Pulse.Last = new(checkpoint.Heartbeat)
	for now, want := range map[int64]Report{
		59999: {MutedUntilMs: 60000, Text: "Verax `o`: live (muted until 1970-01-01T00:01:00Z; last heartbeat 1970-01-01T00:00:01Z)"},
		60000: {Text: "Verax `o`: live (last heartbeat 1970-01-01T00:00:01Z)"},
	} {
		got, err := Open(Sign(key, "tower", body, nil, time.UnixMilli(now)), key.Public())
		if err != nil || got.Text != want.Text || got.MutedUntilMs != want.MutedUntilMs || got.LastBeatAtMs != 1000 {
			t.Errorf("at %d: %+v, %v", now, got, err)
		}
	}
}
