package statement

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// Read reads a whole statement, or says which line or flag stands in the way.
func Read(raw []byte, o Options) (*Statement, error) {
	f, err := o.parse()
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxSize {
		return nil, fmt.Errorf("the statement is larger than %d MiB: export a shorter period", MaxSize>>20)
	}
	for _, magic := range []string{"PK\x03\x04", "\xd0\xcf\x11\xe0", "%PDF-", "\x1f\x8b"} {
		if bytes.HasPrefix(raw, []byte(magic)) {
			return nil, errors.New("the statement is a workbook, an archive or a PDF: save it as CSV or OFX")
		}
	}
	s := new(Statement)
	text, err := s.decode(raw, o.Encoding)
	if err != nil {
		return nil, err
	}
	start := strings.TrimSpace(text)
	switch head := strings.ToUpper(start[:min(len(start), 1024)]); {
	case head == "":
		err = errors.New("the statement is empty")
	case head[0] == '[' && strings.HasPrefix(strings.TrimSpace(head[1:]), "{"):
		err = lineError(1, "this is a JSON array: write one object a line, without the brackets and commas")
	case head[0] == '{':
		err = cmp.Or(o.refuseTableFlags("JSON Lines"), s.readJSONLines(text, f))
	case strings.HasPrefix(head, "OFXHEADER") || head[0] == '<' && strings.Contains(head, "OFX"):
		err = cmp.Or(o.refuseTableFlags("OFX"), s.readOFX(text, f))
	default:
		err = s.readTable(text, f)
	}
	if err = cmp.Or(err, s.checkCurrency(f.currency)); err != nil {
		return nil, err
	}
	return s, nil
}

// decode returns the file's text, with every line end as "\n".
func (s *Statement) decode(raw []byte, label string) (string, error) {
	// The library looks at 1,024 bytes, less a last character that is not ASCII. Shown
	// the start of a UTF-8 file whose first accent comes later, it would say Windows-1252.
	// It also obeys an HTML <meta charset>, which here could only be a payee's text.
	first := slices.IndexFunc(raw, func(b byte) bool { return b >= utf8.RuneSelf })
	from := max(0, first)
	sample := bytes.ReplaceAll(slices.Concat(raw[from:min(len(raw), from+1024)], []byte("\n")), []byte("<"), []byte(" "))
	_, asked := charset.Lookup(label)
	encoding, name, _ := charset.DetermineEncoding(sample, "text/plain; charset="+asked)
	if first < 0 && asked == "" {
		name = "ascii" // the library names its default, of which such a file shows no sign
	}
	decoded, err := encoding.NewDecoder().Bytes(raw)
	if err != nil {
		return "", fmt.Errorf("the statement is not %s text: name its encoding with --encoding: %w", name, err)
	}
	switch asked {
	case name:
		s.Reading.Encoding = Setting{name, FromFlag}
	case "":
		s.Reading.Encoding = Setting{name, FromFile}
	default:
		s.Reading.Encoding = Setting{name + ", whose byte-order mark overrides --encoding", FromFile}
	}
	text := strings.TrimLeft(string(decoded), "\ufeff")
	text = strings.TrimRight(text, "\x1a") // the end-of-file mark of DOS
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if at := strings.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError }); at >= 0 {
		return "", lineError(1+strings.Count(text[:at], "\n"), "a NUL or another byte that is not %s text: remove it, or name the file's encoding with --encoding", name)
	}
	if strings.Count(text, "\n") > maxLines {
		return "", fmt.Errorf("the statement has more than %d lines: export a shorter period", maxLines)
	}
	return text, nil
}

func (s *Statement) skip(line int, why string) {
	s.Reading.Skipped = append(s.Reading.Skipped, Skip{line, why})
}

// setAmount records an amount that is positive for money going out.
func (r *Row) setAmount(out int64) {
	switch r.AmountMinor = max(out, -out); {
	case out > 0:
		r.Kind = Charge
	case out < 0:
		r.Kind, r.Why = Credit, "refund, repayment or other credit"
	default:
		r.Kind, r.Why = Other, "zero amount"
	}
}

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

// squeeze joins texts, with one space for each run of white space.
func squeeze(texts ...string) string {
	return strings.Join(strings.Fields(strings.Join(texts, " ")), " ")
}

// joinDistinct leaves out each text that those before it already hold.
func joinDistinct(texts ...string) string {
	joined := ""
	for _, text := range texts {
		if !strings.Contains(joined, text) {
			joined += " " + text
		}
	}
	return squeeze(joined)
}
