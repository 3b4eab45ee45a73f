// Package userfile reads the files that people save by hand, and says in plain
// words where and why one is wrong. It does no I/O.
package userfile

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Mistake is something to correct in a file. The caller adds the file's name.
type Mistake struct {
	Line    int    // counted from 1
	Key     string // such as rules[1].mode; empty if no key is to blame
	Problem string
}

func (m *Mistake) Error() string {
	if m.Key == "" {
		return fmt.Sprintf("line %d: %s", m.Line, m.Problem)
	}
	return fmt.Sprintf("line %d, key %q: %s", m.Line, m.Key, m.Problem)
}

// Text returns a file's bytes as UTF-8 with no byte order mark. It takes UTF-8,
// and UTF-16 with a mark. Its error is a *Mistake.
func Text(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), raw)
	if err != nil {
		return nil, &Mistake{Line: lineAt(text, int64(len(text))), Problem: "this is not UTF-8 text; save the file as UTF-8"}
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, &Mistake{Line: lineAt(text, int64(at)), Problem: "there is a NUL byte, so this is not UTF-8 text; save the file as UTF-8"}
	}
	return text, nil
}

// At returns a mistake in the value that pointer names within the JSON text.
// If that value is absent, the line is that of the nearest value around it.
func At(text []byte, pointer jsontext.Pointer, format string, args ...any) *Mistake {
	var (
		dec    = jsontext.NewDecoder(bytes.NewReader(text))
		offset int64
		key    strings.Builder
		kind   = enter(dec)
	)
	if kind != 0 {
		offset = dec.InputOffset()
	}
	for token := range pointer.Tokens() {
		switch {
		case kind == '[':
			key.WriteString("[" + token + "]")
		case key.Len() > 0:
			key.WriteString("." + token)
		default:
			key.WriteString(token)
		}
		if !seek(dec, kind, token) {
			kind = 0
			continue
		}
		inObject := kind == '{'
		if inObject {
			offset = dec.InputOffset()
		}
		if kind = enter(dec); kind != 0 && !inObject {
			offset = dec.InputOffset()
		}
	}
	return &Mistake{Line: lineAt(text, offset), Key: key.String(), Problem: fmt.Sprintf(format, args...)}
}

// enter reads a value's first token and returns its kind, or 0 if it is broken.
func enter(dec *jsontext.Decoder) jsontext.Kind {
	token, err := dec.ReadToken()
	if err != nil {
		return 0
	}
	return token.Kind()
}

// seek moves to just before the named member of the container just entered.
func seek(dec *jsontext.Decoder, container jsontext.Kind, member string) bool {
	if container != '{' && container != '[' {
		return false
	}
	for i := 0; dec.PeekKind() != '}' && dec.PeekKind() != ']'; i++ {
		name := strconv.Itoa(i)
		if container == '{' {
			token, err := dec.ReadToken()
			if err != nil {
				return false
			}
			name = token.String()
		}
		if name == member {
			return true
		}
		if dec.SkipValue() != nil {
			return false
		}
	}
	return false
}

// lineAt counts LF, CRLF and a lone CR as one line break each, as editors do.
func lineAt(text []byte, offset int64) int {
	before := text[:min(offset, int64(len(text)))]
	return 1 + bytes.Count(before, []byte("\n")) + bytes.Count(before, []byte("\r")) - bytes.Count(before, []byte("\r\n"))
}
