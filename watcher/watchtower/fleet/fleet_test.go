package fleet

import (
	"errors"
	"slices"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/watcher"
)

const (
	origin = "verax/test"
	period = 10 * time.Second
)

var rules = NewRules(30*time.Second, 30*time.Minute)

// A process is a body's side. A copy of it is a backup.
type process struct {
	entries  string // a letter each
	sequence int64
	behind   time.Duration
	halt     *checkpoint.Halt
	dogDead  bool
}

func (p process) tree() (checkpoint.Head, tlog.HashReader) {
	var hashes []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (out []tlog.Hash, _ error) {
		for _, i := range indexes {
			out = append(out, hashes[i])
		}
		return out, nil
	})
	for i, entry := range []byte(p.entries) {
		more, _ := tlog.StoredHashes(int64(i), []byte{entry}, reader)
		hashes = append(hashes, more...)
	}
	root, _ := tlog.TreeHash(int64(len(p.entries)), reader)
	return checkpoint.Head{Origin: origin, Size: int64(len(p.entries)), Root: root}, reader
}

type scene struct {
	*testing.T
	process
	body Body
	key  checkpoint.PrivateKey
	now  watcher.Instant
}

// newScene has heard three beats and cosigned "abc".
func newScene(t *testing.T) *scene {
	s := &scene{T: t, entries: "abc", key: checkpoint.GenerateKey(), now: watcher.Instant{Wall: time.Unix(1.8e9, 0)}}
	s.is(s.body.Enroll(checkpoint.VerifierKey{Name: origin, Key: s.key.Public()}, nil, s.now), nil)
	s.live(3)
	s.is(s.offer(), nil)
	return s
}

func (s *scene) pass(d time.Duration) {
	s.now = watcher.Instant{Wall: s.now.Wall.Add(d), Steady: s.now.Steady + watcher.Steady(d)}
	s.body.NoteSilence(s.now, rules)
}

func (s *scene) beat() *checkpoint.Heartbeat {
	s.pass(period)
	s.sequence++
	head, _ := s.tree()
	at := s.now.Wall.Add(-s.behind).UnixMilli()
	beat := &checkpoint.Heartbeat{Head: head, Sequence: s.sequence, AtMs: at, PeriodMs: period.Milliseconds(), Halt: s.halt, WatchdogSeenAtMs: at}
	if s.dogDead {
		beat.WatchdogSeenAtMs = 1
	}
	return beat
}

func (s *scene) hear(beat *checkpoint.Heartbeat) error {
	file, err := beat.Sign(s.key)
	s.is(err, nil)
	_, err = s.body.Hear(beat, file, s.now, rules)
	return err
}

func (s *scene) live(beats int) {
	s.Helper()
	for range beats {
		s.is(s.hear(s.beat()), nil)
	}
}

func (s *scene) offer() error {
	head, reader := s.tree()
	proof, _ := tlog.ProveTree(head.Size, s.body.Head.Size, reader)
	signed, _ := head.Sign(s.key)
	cosigner, _ := checkpoint.NewCosigner("tower", checkpoint.GenerateKey())
	_, _, err := s.body.Cosign(Offer{s.body.Head.Size, proof, head, signed}, cosigner, s.now)
	return err
}

func (s *scene) is(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("got %v, want %v", got, want)
	}
}

func (s *scene) has(want ...Kind) {
	s.Helper()
	if !slices.EqualFunc(s.body.Troubles, want, func(t Trouble, k Kind) bool { return t.Kind == k }) {
		s.Fatalf("troubles are %+v, want %v", s.body.Troubles, want)
	}
}

func (s *scene) lastChange(want Change) {
	s.Helper()
	if got := s.body.Timeline[len(s.body.Timeline)-1]; got.Change != want {
		s.Fatalf("last event is %+v, want %s", got, want)
	}
}

func TestSilenceStartsPastTheLimit(t *testing.T) {
	s := newScene(t)
	s.pass(rules.MaxSilence)
	s.has()
	s.pass(time.Millisecond)
	s.has(Silent)
	s.live(1)
	s.lastChange(Recovered)
}

func TestRestoredCopyIsARollbackUntilAcknowledged(t *testing.T) {
	for name, since := range map[string]string{"busy": "de", "idle": ""} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			backup := s.process
			s.entries += since
			s.live(2)
			original := s.process
			s.process = backup
			s.live(1)
			s.has(Rollback)
			var sequences []int64
			for _, file := range s.body.Troubles[0].Evidence {
				beat, err := checkpoint.OpenHeartbeat([]byte(file), s.key.Public())
				s.is(err, nil)
				sequences = append(sequences, beat.Sequence)
			}
			if !slices.Equal(sequences, []int64{5, 4}) {
				t.Fatalf("the evidence is beats %v", sequences)
			}
			s.process = original
			s.is(s.offer(), nil)
			s.live(5)
			s.body.Mute(time.Hour, "ops", s.now)
			if s.body.Retire("ops", s.now) == nil {
				t.Fatal("retired under an alarm")
			}
			s.has(Rollback)
			s.is(s.body.Acknowledge("ops", s.now), nil)
			s.live(1)
			s.has()
			s.is(s.body.Acknowledge("ops", s.now), ErrNoAlarm)
			if len(s.body.Acknowledged[0].Evidence) != 2 {
				t.Fatal("the evidence is lost")
			}
		})
	}
}

func TestRewrittenLongerHistoryIsUnproven(t *testing.T) {
	s := newScene(t)
	s.entries = "aXcde"
	for range 5 {
		s.live(1)
		s.is(s.offer(), watcher.ErrUnproven)
	}
	s.has(Unproven)
	s.is(s.body.Acknowledge("ops", s.now), nil)
	s.live(5)
	s.has(Unproven)
	if s.body.Head.Size != 3 {
		t.Fatalf("cosigned %d entries", s.body.Head.Size)
	}
}

func TestForkOfOneSizeIsARollback(t *testing.T) {
	s := newScene(t)
	s.entries = "aXc"
	s.is(s.offer(), watcher.ErrFork)
	s.has(Rollback)
	s.is(s.body.Acknowledge("ops", s.now), nil)
	s.is(s.offer(), watcher.ErrFork)
	s.has() // the same evidence, which anyone can replay
	s.live(1)
	s.has(Rollback)
}

func TestReplayedAndReorderedBeatsNeitherAccuseNorKeepAlive(t *testing.T) {
	for _, setBack := range []time.Duration{0, 45 * time.Second} {
		s := newScene(t)
		late, heard := s.beat(), s.beat()
		s.is(s.hear(heard), nil)
		s.entries, s.behind = "abcd", setBack
		last := s.beat()
		s.is(s.hear(last), nil)
		for range 4 {
			s.pass(period)
			s.is(s.hear(late), watcher.ErrReplayed)
			s.is(s.hear(heard), watcher.ErrReplayed)
			s.is(s.hear(last), watcher.ErrSame)
		}
		s.has(Silent)
	}
}

func TestFutureBeatChangesNothing(t *testing.T) {
	s := newScene(t)
	s.behind = -time.Hour
	s.is(s.hear(s.beat()), watcher.ErrFuture)
	s.behind = 0
	s.live(5)
	s.has()
}

func TestKillBetweenBeatAndProofIsOnlySilence(t *testing.T) {
	s := newScene(t)
	s.entries += "d"
	s.live(1)
	s.beat() // never sent
	s.pass(time.Hour)
	s.has(Silent)
	s.entries += "e"
	s.live(1)
	s.is(s.offer(), nil)
	s.live(5)
	s.has()
}

func TestClockSetBackIsNoRollback(t *testing.T) {
	s := newScene(t)
	s.behind = 50 * time.Second
	s.live(10)
	s.has()
	s.behind = time.Hour
	for range 10 {
		s.is(s.hear(s.beat()), ErrStale)
	}
	s.has(Silent) // such beats could have been held back
	s.behind = 0
	s.live(1)
	s.has()
}

func TestHaltedButBeatingHasNotRecovered(t *testing.T) {
	s := newScene(t)
	s.pass(time.Minute)
	s.halt = &checkpoint.Halt{By: "watchdog", Reason: "silence"}
	s.live(1)
	s.has(Halted)
	s.lastChange(Ended)
	s.halt = nil
	s.live(1)
	s.lastChange(Recovered)
}

func TestMissingWatchdog(t *testing.T) {
	s := newScene(t)
	s.dogDead = true
	s.live(2)
	s.has()
	s.live(1)
	s.has(WatchdogMissing)
	s.dogDead = false
	s.live(1)
	s.has()
}

func TestMuteExcusesSilenceForATime(t *testing.T) {
	s := newScene(t)
	s.pass(time.Minute)
	s.body.Mute(time.Hour, "ops", s.now)
	if slices.ContainsFunc(s.body.Timeline, func(e Event) bool { return e.Change == Recovered }) {
		t.Fatal("a mute was taken for a recovery")
	}
	s.pass(59 * time.Minute)
	s.has()
	s.pass(time.Minute)
	s.has(Silent)
}

func TestRetiredBodyKeepsItsKeyAndHead(t *testing.T) {
	s := newScene(t)
	s.is(s.body.Retire("ops", s.now), nil)
	s.pass(time.Hour)
	s.has()
	if s.body.Enroll(checkpoint.VerifierKey{Name: origin, Key: checkpoint.GenerateKey().Public()}, nil, s.now) == nil {
		t.Fatal("the origin took another key")
	}
	s.is(s.body.Enroll(s.body.Key, nil, s.now), nil)
	s.pass(period)
	s.has()
	s.entries = "ab"
	s.is(s.offer(), watcher.ErrShorter)
}
