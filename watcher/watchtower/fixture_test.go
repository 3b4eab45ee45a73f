package watchtower

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

// The directory is one that a released watchtower could have left. Neither it nor the
// listing is ever made again: if a test here fails, users' stores would be misread too.
const (
	format1        = "testdata/format1"
	format1Listing = "testdata/format1.json"
)

// A listing is all that a store holds.
type listing struct {
	Key         checkpoint.VerifierKey `json:"key"`
	Clock       watcher.Steady         `json:"clockNs"`
	FirstTurnMs int64                  `json:"firstTurnMs"`
	Bodies      []*fleet.Body          `json:"bodies"`
}

func copyFormat1(t *testing.T) Dir {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(format1)); err != nil {
		t.Fatal(err)
	}
	return Dir(dir)
}

// reopen gives a scene on a copy of the fixture, whose bodies share one key.
func reopen(t *testing.T, dir Dir) *scene {
	key, name, err := dir.Key()
	bodies, storeErr := dir.OpenStore(t.Context(), "")
	if err := errors.Join(err, storeErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = bodies.Close() })
	tower := New(bodies, must.Get(checkpoint.NewCosigner(name, key)), fleet.NewRules(30*time.Second, time.Hour), slog.New(slog.DiscardHandler))
	return &scene{T: t, tower: tower, key: must.Get(watcher.ReadKey(dir.path("body.private.pem"), checkpoint.ParsePrivateKey))}
}

func (s *scene) list() listing {
	ctx, held := s.Context(), s.tower.store
	return listing{s.tower.cosigner.Key(), must.Get(held.Clock(ctx)), must.Get(held.TakeTurn(ctx, "test")).FirstMs, must.Get(held.Bodies(ctx))}
}

func (l listing) text() string {
	return string(must.Get(json.Marshal(l, json.Deterministic(true), jsontext.WithIndent(" ")))) + "\n"
}

func (s *scene) body(origin string) *fleet.Body {
	return s.do(Request{Action: Show, Origin: origin}).Body
}

// history gives the head of a ledger whose entries are a letter each, and its proof from the first old ones.
func history(origin, entries string, old int64) (head checkpoint.Head, proof tlog.TreeProof) {
	var hashes []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, hashes[i])
		}
		return found, nil
	})
	for i := range entries {
		hashes = append(hashes, must.Get(tlog.StoredHashes(int64(i), []byte{entries[i]}, reader))...)
	}
	size := int64(len(entries))
	if old > 0 {
		proof = must.Get(tlog.ProveTree(size, old, reader))
	}
	return checkpoint.Head{Origin: origin, Size: size, Root: must.Get(tlog.TreeHash(size, reader))}, proof
}

// offer gives the checkpoint followed by the tower's answer.
func (s *scene) offer(origin, entries string, old int64, want int) string {
	s.Helper()
	head, proof := history(origin, entries, old)
	request, note := fmt.Sprintln("old", old), string(must.Get(head.Sign(s.key)))
	for _, hash := range proof {
		request += fmt.Sprintln(hash)
	}
	return note + s.post("/add-checkpoint", request+"\n"+note, want).Body.String()
}

func TestFormat1ReadsAsItWasWritten(t *testing.T) {
	held := reopen(t, copyFormat1(t)).list()
	if got := held.text(); got != string(must.Get(os.ReadFile(format1Listing))) {
		t.Errorf("the store is no longer read as %s, but as:\n%s", format1Listing, got)
	}
	var states []string
	for _, body := range held.Bodies {
		states = append(states, fmt.Sprint(body.Origin(), " ", body.State()))
	}
	want := []string{"test/forked rollback", "test/halted live", "test/late silent", "test/live live", "test/new new", "test/restored retired", "test/unproven unproven"}
	if !slices.Equal(states, want) {
		t.Errorf("the bodies are %q, want %q", states, want)
	}
}

func TestFormat1SignaturesAndEvidenceHold(t *testing.T) {
	held := reopen(t, copyFormat1(t)).list()
	var proved []error
	for _, body := range held.Bodies {
		signedHead := func(file string) checkpoint.Head {
			if strings.HasPrefix(file, "{") {
				return must.Get(checkpoint.OpenHeartbeat([]byte(file), body.Key.Key)).Head
			}
			return must.Get(checkpoint.OpenHead([]byte(file), body.Key.Key))
		}
		if body.State() == fleet.New {
			continue
		}
		if cosigned := must.Get(checkpoint.OpenCosignature([]byte(body.Checkpoint), held.Key.Key)); cosigned.By != held.Key ||
			signedHead(body.Checkpoint) != body.Head || signedHead(body.Furthest.File) != body.Furthest.Head ||
			(body.Claim != nil && signedHead(body.Claim.Beat.File) != body.Claim.Beat.Head) {
			t.Errorf("%s: a head is not the one that was signed", body.Origin())
		}
		for _, trouble := range slices.Concat(body.Troubles, body.Acknowledged) {
			if trouble.Kind.IsAlarm() {
				proved = append(proved, errors.Unwrap(watcher.CheckHead(signedHead(trouble.Evidence[0]), signedHead(trouble.Evidence[1]), nil)))
			}
		}
	}
	if want := []error{watcher.ErrFork, watcher.ErrShorter, watcher.ErrUnproven}; !slices.Equal(proved, want) {
		t.Errorf("the evidence shows %q, want %q", proved, want)
	}
}

func TestFormat1CarriesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const live = "test/live" // with "abcde" cosigned
		dayAfter := time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC)
		time.Sleep(time.Until(dayAfter))
		dir := copyFormat1(t)
		s := reopen(t, dir)
		before := s.body(live)

		s.post("/heartbeat", before.Furthest.File, http.StatusConflict)
		s.post("/heartbeat", s.body("test/restored").Furthest.File, http.StatusNotFound)
		s.offer(live, "abcdefg", 0, http.StatusConflict)
		s.offer(live, "abcdXfg", 5, http.StatusUnprocessableEntity)
		cosigned := s.offer(live, "abcdefg", 5, http.StatusOK)
		next := *before.Pulse.Last
		next.Head = must.Get(checkpoint.OpenCosignature([]byte(cosigned), must.Get(dir.VerifierKey()).Key)).Head
		next.Sequence, next.AtMs = next.Sequence+1, time.Now().UnixMilli()
		s.post("/heartbeat", string(must.Get(next.Sign(s.key))), http.StatusOK)
		if body := s.body(live); body.State() != fleet.Live || body.Pulse.Last.Sequence != next.Sequence {
			t.Errorf("after the next head and beat: %+v", body)
		}
		s.offer(live, "abcdefX", 7, http.StatusUnprocessableEntity)
		s.offer("test/halted", "abX", 3, http.StatusUnprocessableEntity) // against the head as it was stored
		s.do(Request{Action: Acknowledge, Origin: "test/forked"})

		if err := s.tower.store.Close(); err != nil {
			t.Fatal(err)
		}
		s = reopen(t, dir)
		if got := s.send(http.MethodGet, fmt.Sprintf("/%x/checkpoint", sha256.Sum256([]byte(live))), "").Body.String(); got != cosigned {
			t.Errorf("the latest checkpoint is %q, want %q", got, cosigned)
		}
		for origin, accused := range map[string]bool{live: true, "test/halted": true, "test/forked": false} {
			if got := s.body(origin).Trouble(fleet.Rollback); (got != nil) != accused {
				t.Errorf("%s has the rollback %+v", origin, got)
			}
		}
	})
}

// What can be stored is taken from the types and the source, so that something new fails here until a fixture has it.
func TestFormat1HoldsEveryKindOfThing(t *testing.T) {
	dir := copyFormat1(t)
	var keys []byte
	db := must.Get(pebble.Open(dir.path(storeName), &pebble.Options{ReadOnly: true}))
	rows := must.Get(db.NewIter(nil))
	for rows.First(); rows.Valid(); rows.Next() {
		keys = fmt.Appendf(keys, "%s\n", rows.Key())
	}
	if err := errors.Join(rows.Close(), db.Close()); err != nil {
		t.Fatal(err)
	}
	for _, key := range constants(t, "store", `\w+(?:Key|Prefix|Suffix)`) {
		if !bytes.Contains(keys, []byte(key)) {
			t.Errorf("no key has %q", key)
		}
	}

	bodies, has := reopen(t, dir).list().Bodies, map[string]bool{}
	noteFields(reflect.ValueOf(bodies), has)
	for _, body := range bodies {
		has["State "+string(body.State())] = true
		for _, trouble := range body.Troubles {
			has["Kind "+string(trouble.Kind)] = true
		}
		for _, event := range body.Timeline {
			has["Change "+string(event.Change)] = true
		}
	}
	wanted := slices.Sorted(maps.Keys(has))
	for _, kind := range []string{"State", "Kind", "Change"} {
		for _, value := range constants(t, "fleet", `\w+ +`+kind) {
			wanted = append(wanted, kind+" "+value)
		}
	}
	for _, thing := range wanted {
		if !has[thing] {
			t.Errorf("the fixture has no %s: add a fixture that does, and leave this one as it is", thing)
		}
	}
}

// constants gives the values of a package's string constants whose declaration matches.
func constants(t *testing.T, dir, declaration string) (values []string) {
	pattern := regexp.MustCompile(`(?m)^(?:\t|const )` + declaration + ` += "(.+)"`)
	for _, file := range must.Get(filepath.Glob(filepath.Join(dir, "*.go"))) {
		for _, match := range pattern.FindAllStringSubmatch(string(must.Get(os.ReadFile(file))), -1) {
			values = append(values, match[1])
		}
	}
	if len(values) == 0 {
		t.Fatalf("%s declares no %s", dir, declaration)
	}
	return values
}

// noteFields notes each field that JSON stores below v, and whether it is set anywhere.
func noteFields(v reflect.Value, has map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), has)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			noteFields(item, has)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[checkpoint.VerifierKey]() { // stored as one string
			return
		}
		for field, value := range v.Fields() {
			name := v.Type().String() + "." + field.Name
			has[name] = has[name] || !value.IsZero()
			noteFields(value, has)
		}
	}
}
