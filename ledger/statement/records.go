package statement

import (
	"strings"
	"unicode"
)

// maxColumns bounds the cells of one record.
const maxColumns = 1000

type record struct {
	line  int
	cells []string
}

// A splitter cuts text into records. encoding/csv will not do: it refuses
// padded and ="…" cells, unless told to let an open quote swallow later rows.
type splitter struct {
	rest, separator string
	line, width     int
}

func (s *splitter) next() (record, error) {
	s.line++
	r := record{s.line, make([]string, 0, s.width)}
	for len(r.cells) < maxColumns {
		cell, err := s.cell()
		if err != nil {
			return r, err
		}
		r.cells = append(r.cells, cleanCell(cell))
		var more bool
		if s.rest, more = strings.CutPrefix(s.rest, s.separator); !more {
			s.rest, s.width = strings.TrimPrefix(s.rest, "\n"), len(r.cells)
			return r, nil
		}
	}
	return r, lineError(r.line, "more than %d columns", maxColumns)
}

func (s *splitter) unpad(text string) string {
	return strings.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != rune(s.separator[0]) && unicode.IsSpace(r) })
}

func (s *splitter) endsCell(text string) bool {
	return text == "" || text[0] == '\n' || text[0] == s.separator[0] && strings.HasPrefix(text, s.separator)
}

func (s *splitter) cell() (string, error) {
	if body, quoted := strings.CutPrefix(strings.TrimPrefix(s.unpad(s.rest), "="), `"`); quoted {
		end := closingQuote(body)
		if end >= 0 && s.endsCell(s.unpad(body[end+1:])) {
			s.line += strings.Count(body[:end], "\n")
			s.rest = s.unpad(body[end+1:])
			return strings.ReplaceAll(body[:end], `""`, `"`), nil
		}
		if end < 0 || strings.Contains(body[:end], "\n") {
			return "", lineError(s.line, "a quote opens a cell and none closes it: close or remove it")
		}
	}
	end := 0
	for !s.endsCell(s.rest[end:]) {
		end++
	}
	cell := s.rest[:end]
	s.rest = s.rest[end:]
	return cell, nil
}

func closingQuote(body string) int {
	for i := 0; i < len(body); i++ {
		if body[i] == '"' {
			if !strings.HasPrefix(body[i+1:], `"`) {
				return i
			}
			i++
		}
	}
	return -1
}

// cleanCell removes padding, and the wrapper that keeps a cell text in Excel.
func cleanCell(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
	if inner, ok := strings.CutPrefix(cell, `="`); ok {
		return strings.TrimSuffix(inner, `"`)
	}
	return cell
}

// at returns the first of the given columns' cells that is not empty.
func (r record) at(columns []int) string {
	for _, c := range columns {
		if c < len(r.cells) && r.cells[c] != "" {
			return r.cells[c]
		}
	}
	return ""
}

// join returns the given columns' cells as one text, without repeats.
func (r record) join(columns []int) string {
	cells := make([]string, len(columns))
	for i := range columns {
		cells[i] = r.at(columns[i : i+1])
	}
	return joinDistinct(cells...)
}

func (r record) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}
