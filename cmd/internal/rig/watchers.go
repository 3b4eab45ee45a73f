package rig

import (
	"path/filepath"
)

// A Beat is public/heartbeat.json, as a user's script reads it.
type Beat struct {
	Sequence         int64 `json:"sequence"`
	AtMs             int64 `json:"atMs"`
	Size             int64 `json:"size"`
	DiskLow          bool  `json:"diskLow"`
	WatchdogSeenAtMs int64 `json:"watchdogSeenAtMs"`
	Maintenance      struct {
		UntilMs int64 `json:"untilMs"`
	} `json:"maintenance"`
}

// Beat returns the published heartbeat.
func (s *State) Beat() Beat {
	s.t.Helper()
	return Decode[Beat](s.t, ReadFile(s.t, s.Path("public/heartbeat.json")))
}

// AwaitBeat waits for a heartbeat after the one that is published now.
func (s *State) AwaitBeat() Beat {
	s.t.Helper()
	last := s.Beat()
	WaitFor(s.t, "a heartbeat", func() bool { return s.Beat().Sequence > last.Sequence })
	return s.Beat()
}

// A Status is the output of "verax status --json".
type Status struct {
	State   string `json:"state"`
	Halted  bool   `json:"halted"`
	Entries int64  `json:"entries"`
	Page    string `json:"page"`
	Gaps    map[string]struct {
		LengthMs int64 `json:"lengthMs"`
		Growing  bool  `json:"growing"`
	} `json:"gaps"`
	Cosigned []struct {
		Entries int64 `json:"entries"`
	} `json:"cosigned"`
}

// Status runs "verax status --json", and requires the exit code that goes with the state.
func (s *State) Status() Status {
	s.t.Helper()
	result := s.Run("status", "--json")
	status := Decode[Status](s.t, result.Stdout)
	if status.State == "running" {
		result.Expect(0)
	} else {
		result.Expect(3)
	}
	return status
}

// WatcherPath names a file of a watcher's, whose directory lies beside the state directory.
func (s *State) WatcherPath(role, name string) string {
	return filepath.Join(filepath.Dir(s.Dir), role, name)
}

// Watchdog starts verax-watchdog, with the same key each time.
func (s *State) Watchdog(flags ...string) *Process {
	s.t.Helper()
	return Start(s.t, Command(s.t, "verax-watchdog", append([]string{s.Dir, "--key-dir", s.WatcherPath("watchdog", "")}, flags...)...))
}

// Witness starts "verax witness", with the same key each time.
func (s *State) Witness() *Process {
	s.t.Helper()
	return Start(s.t, Command(s.t, "verax", "witness", s.Dir, "--key-dir", s.WatcherPath("witness", "")))
}

// AwaitCosigned waits until a watcher has cosigned the entries that there are now.
func (s *State) AwaitCosigned() {
	s.t.Helper()
	want := s.Status().Entries
	WaitFor(s.t, "a cosignature", func() bool {
		cosigned := s.Status().Cosigned
		return len(cosigned) > 0 && cosigned[0].Entries >= want
	})
}
