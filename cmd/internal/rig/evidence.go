package rig

import (
	"slices"
	"strings"
)

// A LogLine is a line of "verax log --json": a decision or a control action.
// It is declared apart from the program's own type, so that a renamed field
// fails a test just as it would fail a user's script.
type LogLine struct {
	AtMs     int64  `json:"atMs"`
	Ref      string `json:"ref"`
	Caller   string `json:"caller"`
	Tool     string `json:"tool"`
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
	Outcome  string `json:"outcome"`
	Control  string `json:"control"`
	By       string `json:"by"`
}

// A Report is the output of "verax verify --json".
type Report struct {
	OK        bool `json:"ok"`
	Decisions int  `json:"decisions"`
	Effects   int  `json:"effects"`
	Checks    []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
		Detail string `json:"detail"`
	} `json:"checks"`
	FirstFailure string         `json:"firstFailure"`
	Witnessed    map[string]int `json:"witnessed"`
	Starts       struct {
		Count        int   `json:"count"`
		LongestGapMs int64 `json:"longestGapMs"`
	} `json:"starts"`
}

// Log returns every line of "verax log --json".
func (s *State) Log() []LogLine {
	s.t.Helper()
	var lines []LogLine
	for text := range strings.Lines(s.Run("log", "--json").Expect(0).Stdout) {
		lines = append(lines, Decode[LogLine](s.t, text))
	}
	return lines
}

// Decisions returns the log's decisions by ref.
func (s *State) Decisions() map[string]LogLine {
	s.t.Helper()
	decisions := map[string]LogLine{}
	for _, line := range s.Log() {
		if line.Decision != "" {
			decisions[line.Ref] = line
		}
	}
	return decisions
}

// Controls returns the log's lines for one action, oldest first.
func (s *State) Controls(action string) []LogLine {
	s.t.Helper()
	return slices.DeleteFunc(s.Log(), func(line LogLine) bool { return line.Control != action })
}

// Holds returns the ref of every call that was ever held, oldest first.
func (s *State) Holds() (refs []string) {
	s.t.Helper()
	for _, line := range s.Log() {
		if line.Decision == "defer" {
			refs = append(refs, line.Ref)
		}
	}
	return refs
}

// AwaitHolds waits until Holds has at least count refs, and returns them.
func (s *State) AwaitHolds(count int) (refs []string) {
	s.t.Helper()
	WaitFor(s.t, "calls to be held", func() bool {
		refs = s.Holds()
		return len(refs) >= count
	})
	return refs
}

// Verify runs "verax verify --json" and requires it to pass.
func (s *State) Verify(flags ...string) Report {
	s.t.Helper()
	out := s.Run("verify", append(flags, "--json")...).Expect(0).Stdout
	report := Decode[Report](s.t, out)
	if !report.OK {
		s.t.Fatalf("verify exited 0 but is not ok:\n%s", out)
	}
	return report
}
