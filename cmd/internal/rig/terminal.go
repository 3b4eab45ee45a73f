package rig

import (
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/creack/pty"

	"verax/checkpoint/must"
)

// Question matches a prompt that takes yes for an answer.
const Question = `(?i)\[y[^]]*\]`

// A Terminal is a program at a pseudo-terminal.
type Terminal struct {
	process  *Process
	keyboard *os.File
	read     int // how much of the screen Await has passed

	mu     sync.Mutex
	screen []byte
	closed bool
}

// AtTerminal starts "verax COMMAND DIR ARGS..." at a terminal, or skips the test on a system that has none.
func (s *State) AtTerminal(command string, args ...string) *Terminal {
	s.t.Helper()
	keyboard, tty, err := pty.Open()
	if errors.Is(err, pty.ErrUnsupported) {
		s.t.Skip("this system has no pseudo-terminals")
	}
	must.Succeed(s.t, err)
	defer tty.Close()
	term := &Terminal{keyboard: keyboard}
	s.t.Cleanup(func() {
		if _ = keyboard.Close(); s.t.Failed() {
			s.t.Logf("the terminal of verax %s:\n%q", command, term.Screen())
		}
	})
	cmd := Command(s.t, "verax", slices.Concat(strings.Fields(command), []string{s.Dir}, args)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	term.process = Start(s.t, cmd)
	go term.watch()
	return term
}

func (term *Terminal) watch() {
	chunk := make([]byte, 4096)
	for open := true; open; {
		n, err := term.keyboard.Read(chunk)
		open = err == nil
		term.mu.Lock()
		term.screen, term.closed = append(term.screen, chunk[:n]...), !open
		term.mu.Unlock()
	}
}

// Screen returns every byte that has been shown so far, the echo of what was typed included.
func (term *Terminal) Screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.screen)
}

func (term *Terminal) ended() bool {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.closed
}

// Await waits until pattern is shown after the last match, and returns all that was shown between.
func (term *Terminal) Await(pattern string) string {
	t := term.process.t
	t.Helper()
	re := regexp.MustCompile(pattern)
	WaitFor(t, "the terminal to show "+pattern, func() bool { return term.ended() || re.MatchString(term.Screen()[term.read:]) })
	unread := term.Screen()[term.read:]
	match := re.FindStringIndex(unread)
	if match == nil {
		t.Fatalf("%s ended without showing %s", term.process, pattern)
		return ""
	}
	term.read += match[1]
	return unread[:match[1]]
}

// Type enters a line.
func (term *Terminal) Type(line string) {
	term.process.t.Helper()
	_, err := io.WriteString(term.keyboard, line+"\n")
	must.Succeed(term.process.t, err)
}

// Wait waits for the program to end. Stdout and Stderr are both the screen.
func (term *Terminal) Wait() Result {
	term.process.t.Helper()
	result := term.process.Wait()
	WaitFor(term.process.t, "the terminal to close", term.ended)
	result.Stdout, result.Stderr = term.Screen(), term.Screen()
	return result
}
