package bundle

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"verax/checkpoint"
	"verax/ledger/internal/spread"
	"verax/ledger/record"
)

// maxLineBytes is well above the largest entry or arguments that a body writes.
const maxLineBytes = 64 << 20

// A place is how far each stream has been read.
type place [streams]struct{ offset, lines int64 }

// A cursor joins the streams into entries again.
type cursor struct {
	*Bundle
	at      place
	readers [streams]*bufio.Reader
}

// fault names the last line that was read from a stream.
func (p place) fault(stream int, err error) error {
	return fmt.Errorf("%s line %d: %w", streamFiles[stream], p[stream].lines, err)
}

var errNoLine = errors.New("it is missing")

func (c *cursor) line(stream int) ([]byte, error) {
	at := &c.at[stream]
	if at.lines++; c.files[stream] == nil {
		return nil, c.at.fault(stream, errNoLine)
	}
	if c.readers[stream] == nil {
		c.readers[stream] = bufio.NewReader(io.NewSectionReader(c.files[stream], at.offset, math.MaxInt64-at.offset))
	}
	var line []byte
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		part, err = c.readers[stream].ReadSlice('\n')
		if line = append(line, part...); len(line) > maxLineBytes {
			err = fmt.Errorf("it is longer than %d MiB", maxLineBytes>>20)
		}
	}
	at.offset += int64(len(line))
	if errors.Is(err, io.EOF) && len(line) == 0 {
		err = errNoLine
	} else if err == nil || errors.Is(err, io.EOF) {
		line, err = trimLine(line)
	}
	if err != nil {
		return nil, c.at.fault(stream, err)
	}
	return line, nil
}

// A piece is one entry as the streams hold it.
type piece struct {
	record.Stored
	start, end place
	// row is a decision's line, and decision is what checkRow has read from it.
	row      []byte
	decision *record.Decision
}

func (p piece) size() int { return len(p.row) + len(p.Signed) + len(p.Context) + len(p.Arguments) }

func (c *cursor) next() (p piece, err error) {
	p.start = c.at
	text, err := c.line(entries)
	if err != nil {
		return p, err
	}
	line, err := decode[entryLine](text)
	if err == nil && line.Arguments && line.COSEHex != "" {
		err = errors.New("only a decision has arguments")
	}
	if err != nil {
		return p, c.at.fault(entries, err)
	}
	p.Index = line.Entry
	if line.Arguments {
		if p.Arguments, err = c.line(arguments); err != nil {
			return p, err
		} else if len(p.Arguments) == 0 {
			return p, c.at.fault(arguments, errSpelling)
		}
	}
	if line.COSEHex == "" {
		err = c.takeDecision(&p)
	} else if p.Signed, err = decodeHex([]byte(line.COSEHex)); err != nil {
		err = c.at.fault(entries, err)
	} else if envelope, _ := checkpoint.ParseEnvelope(p.Signed); envelope != nil && envelope.ContentType == record.DecisionType {
		err = c.at.fault(entries, fmt.Errorf("it holds a decision, which belongs in %s", streamFiles[decisions]))
	}
	p.end = c.at
	return p, err
}

// takeDecision need not parse the row: checkRow wants every byte of it to follow from the coseHex.
func (c *cursor) takeDecision(p *piece) (err error) {
	if p.row, err = c.line(decisions); err != nil {
		return err
	}
	_, rest, _ := bytes.Cut(p.row, []byte(`},"coseHex":"`))
	digits, _, found := bytes.Cut(rest, []byte(`"`))
	if !found {
		return c.at.fault(decisions, errSpelling)
	}
	if p.Signed, err = decodeHex(digits); err != nil {
		return c.at.fault(decisions, err)
	}
	p.Context, err = c.line(contexts)
	return err
}

// Entries streams the entries, and holds all that is readable in the bundle against
// their signed bytes. An error ends it.
func (b *Bundle) Entries() iter.Seq2[record.Stored, error] {
	return func(yield func(record.Stored, error) bool) {
		for p, err := range b.walk() {
			if !yield(p.Stored, err) {
				return
			}
		}
	}
}

func (b *Bundle) walk() iter.Seq2[piece, error] {
	var keyPEM string
	pieces := func(yield func(piece, error) bool) {
		c := cursor{Bundle: b}
		for n := range b.Manifest.Entries {
			p, err := c.next()
			if err == nil && n == 0 {
				keyPEM, err = b.checkGenesis(p)
			}
			if !yield(p, err) {
				return
			}
		}
		for stream := range streams {
			if _, err := c.line(stream); !errors.Is(err, errNoLine) {
				yield(piece{}, c.at.fault(stream, fmt.Errorf("it lies past the %d entries that %s states", b.Manifest.Entries, manifestFile)))
				return
			}
		}
	}
	return spread.Over(pieces, piece.size, func(p piece) (_ piece, err error) {
		if p.row != nil {
			if p.decision, err = checkRow(p.row, p.Signed, keyPEM); err != nil {
				return piece{}, p.end.fault(decisions, err)
			}
		}
		return p, nil
	})
}

func (b *Bundle) checkGenesis(first piece) (keyPEM string, err error) {
	origin, keyPEM, err := readGenesis(first.Stored)
	if err == nil && origin != b.Manifest.Origin {
		err = fmt.Errorf("the ledger is %.200q, and %s says %.200q", origin, manifestFile, b.Manifest.Origin)
	}
	if err != nil {
		return "", first.end.fault(entries, err)
	}
	return keyPEM, nil
}

func checkRow(row, signed []byte, keyPEM string) (*record.Decision, error) {
	entry, err := record.Parse(signed)
	if err != nil {
		return nil, err
	}
	if entry.Decision == nil {
		return nil, errors.New("its coseHex is no decision")
	}
	if want, err := encodeDecision(signed, entry.Decision, keyPEM); err != nil || !bytes.Equal(row, want) {
		return nil, errors.New("what it shows is not what its coseHex signs, under the record key of the genesis")
	}
	return entry.Decision, nil
}
