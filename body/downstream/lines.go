package downstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// readLine returns a copy of the next line without its ending. A line longer
// than limit is streamed whole to overflow instead, and gives errTooLarge.
func readLine(r *bufio.Reader, limit int, overflow func([]byte)) ([]byte, error) {
	var line []byte
	for size := 0; ; {
		chunk, err := r.ReadSlice('\n')
		chunk = bytes.TrimSuffix(chunk, []byte("\n"))
		if size += len(chunk); size <= limit {
			if len(line)+len(chunk) > cap(line) {
				line = slices.Grow(line, len(line)+len(chunk)) // append alone would copy a long line five times over
			}
			line = append(line, chunk...)
		} else {
			overflow(line)
			overflow(chunk)
			line = nil
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && size == 0:
			return nil, err
		case size > limit:
			return nil, errTooLarge
		default:
			return bytes.TrimSuffix(line, []byte("\r")), nil
		}
	}
}

var deniedAccess = regexp.MustCompile(`(?i)\bEACCES\b|permission denied`)

// An outputLog logs what a child prints, bounded in length and rate.
type outputLog struct {
	discretion
	secrets
	log      *slog.Logger
	confined atomic.Bool // and no denial has been explained since its start

	mu    sync.Mutex
	since time.Time
	lines int
}

func (o *outputLog) drain(stream string, r io.Reader) {
	lines := bufio.NewReaderSize(r, pipeBuffer)
	for {
		line, err := readLine(lines, pipeBuffer, func([]byte) {})
		if errors.Is(err, errTooLarge) {
			line = []byte("(a very long line)")
		} else if err != nil {
			return
		}
		o.line(stream, line)
	}
}

func (o *outputLog) line(stream string, line []byte) {
	if o.confined.Load() && deniedAccess.Match(line) && o.confined.Swap(false) {
		o.log.Warn("confinement may have denied the server something: it cannot use the body's files, nor list, add to or remove from " +
			`the directories logged as frozen; give it an existing directory inside one, or "trust": "same-user"`)
	}
	if len(line) == 0 || o.withholds(o.log) {
		return
	}
	o.mu.Lock()
	if time.Since(o.since) > logLineReset {
		o.since, o.lines = time.Now(), 0
	}
	o.lines++
	count := o.lines
	o.mu.Unlock()

	if count <= maxLogLines {
		// Mask before cutting, or a cut secret would show its start.
		text := o.mask(string(line))
		o.log.Info("downstream output", "stream", stream, "line", text[:min(len(text), maxLogLine)])
	} else if count == maxLogLines+1 {
		o.log.Warn("the downstream prints too much; dropping its output for a while", "atMost", logLineReset)
	}
}
