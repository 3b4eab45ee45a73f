package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
)

// A Walker cuts well-formed JSON into its parts. Of other text it makes nonsense, but it always ends.
type Walker struct {
	text []byte
	at   int
}

// Walk begins before the first token of text.
func Walk(text []byte) Walker { return Walker{text: text} }

var (
	between   = [256]bool{' ': true, '\t': true, '\n': true, '\r': true, ',': true, ':': true}
	structure = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}
)

// More reports whether a value or a name comes next, and not the end of an object, an array or the text.
func (w *Walker) More() bool {
	for w.at < len(w.text) && between[w.text[w.at]] {
		w.at++
	}
	return w.at < len(w.text) && w.text[w.at] != '}' && w.text[w.at] != ']'
}

// Token gives the next bracket, string, number or literal as it is written, or nil at the end.
func (w *Walker) Token() jsontext.Value {
	if w.More(); w.at == len(w.text) {
		return nil
	}
	start, first := w.at, w.text[w.at]
	if w.at++; first == '"' {
		w.endString()
	} else if !structure[first] {
		for w.at < len(w.text) && !between[w.text[w.at]] && !structure[w.text[w.at]] {
			w.at++
		}
	}
	return w.text[start:w.at:w.at]
}

// kindOf is Value.Kind for a token, which needs no search for its first byte.
func kindOf(token []byte) jsontext.Kind {
	switch {
	case len(token) == 0:
		return 0
	case token[0] == '-' || '0' <= token[0] && token[0] <= '9':
		return '0'
	}
	return jsontext.Kind(token[0])
}

// endString goes past the first quote that an even number of backslashes precedes.
func (w *Walker) endString() {
	for escaped := true; escaped; {
		quote := bytes.IndexByte(w.text[w.at:], '"')
		if quote < 0 {
			w.at = len(w.text)
			return
		}
		w.at += quote + 1
		escaped = false
		for i := w.at - 2; w.text[i] == '\\'; i-- {
			escaped = !escaped
		}
	}
}

// Value gives the next value whole.
func (w *Walker) Value() jsontext.Value {
	first := w.Token()
	if len(first) == 0 || first[0] != '{' && first[0] != '[' {
		return first
	}
	start := w.at - 1
	for depth := 1; depth > 0 && w.at < len(w.text); {
		c := w.text[w.at]
		switch w.at++; {
		case !structure[c]:
		case c == '"':
			w.endString()
		case c == '{' || c == '[':
			depth++
		default:
			depth--
		}
	}
	return w.text[start:w.at:w.at]
}
