package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"verax/ledger/internal/spread"
	"verax/ledger/record"
	"verax/ledger/verify"
)

const maxLineSize = 8 << 20

// A place is where a line lies.
type place struct {
	file   string
	number int
}

func (p place) String() string { return fmt.Sprintf("%s line %d", p.file, p.number) }

type line struct {
	place
	text    []byte
	unended bool // no line feed follows it
}

var errTorn = errors.New("the last line is cut short, as by a crash or an unfinished copy")

func parse[T any](l line, into *T) error {
	err := json.Unmarshal(l.text, into)
	if err != nil && l.unended && !jsontext.Value(l.text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return errTorn
	}
	return err
}

// lines gives the lines that are not blank. It ends at an error.
func (l *layout) lines(files []file) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		for _, f := range files {
			if f.size > 0 && !l.scan(f, yield) {
				return
			}
		}
	}
}

func (l *layout) scan(f file, yield func(line, error) bool) bool {
	next := line{place: place{f.name, 1}}
	opened, err := l.root.Open(f.name)
	if err != nil {
		yield(next, err)
		return false
	}
	defer func() { _ = opened.Close() }() // only read
	scanner := bufio.NewScanner(transform.NewReader(io.LimitReader(opened, f.size), unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 64<<10), maxLineSize)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, token, err := bufio.ScanLines(data, atEOF)
		next.unended = advance > 0 && data[advance-1] != '\n'
		return advance, token, err
	})
	for ; scanner.Scan(); next.number++ {
		if next.text = bytes.Clone(bytes.TrimSpace(scanner.Bytes())); len(next.text) > 0 && !yield(next, nil) {
			return false
		}
	}
	if err = scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		err = fmt.Errorf("it is longer than %d MiB", maxLineSize>>20)
	}
	if err != nil {
		yield(next, err)
	}
	return err == nil
}

// each examines the lines of files on all cores, and folds the results in order.
// A line that examine refuses fails check, and is not folded.
func each[T any](a *audit, files []file, check verify.Name, examine func(line) (T, error), fold func(place, T)) {
	type job struct {
		line
		result T
		err    error
	}
	pipeline := spread.Pipeline[job]{
		Examine: func(j *job) { j.result, j.err = examine(j.line) },
		Fold: func(j *job) {
			a.Entries++
			a.options.Tell(a.Entries)
			// A crash can tear an unsigned line, and another check fails if a record needed it.
			if spare := check == verify.Index || check == verify.InputsBinding; spare && errors.Is(j.err, errTorn) {
				return
			}
			if j.err != nil {
				a.Fail(check, "%s: %v", j.place, j.err)
				return
			}
			fold(j.place, j.result)
		},
	}
	defer pipeline.Drain()
	for l, err := range a.files.lines(files) {
		if err != nil {
			a.Fail(verify.Storage, "%s: %v", l.place, err)
			a.Incomplete()
		}
		if err != nil || a.stopped() != nil {
			return
		}
		pipeline.Add(job{line: l}, len(l.text))
	}
}

// canonical gives the RFC 8785 form of a value, or nil if it has none.
func canonical[T any](value T) []byte {
	text, err := json.Marshal(value, json.FormatNilMapAsNull(true))
	if err == nil {
		text, err = record.Canonical(text)
	}
	if err != nil {
		return nil
	}
	return text
}

// same reports whether text is the JSON of value, however it is spelt.
func same[T any](text []byte, value T) bool {
	form, err := record.Canonical(text)
	return err == nil && len(form) > 0 && bytes.Equal(form, canonical(value))
}
