package rawjson

import (
	"bytes"
	"cmp"
	"hash"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical gives the RFC 8785 form, which rounds numbers to doubles.
func (s *Survey) Canonical() []byte { return s.write(s.Rounds) }

// Exact gives the RFC 8785 form, but with numbers as written.
func (s *Survey) Exact() []byte { return s.write(false) }

// Hash adds the RFC 8785 form to a hash, without holding all of it.
func (s *Survey) Hash(h hash.Hash) {
	w := writer{Walk(s.walker.text), s.unsorted, s.Rounds, h}
	h.Write(w.value(make([]byte, 0, min(len(w.text), 2*spillBytes))))
}

func (s *Survey) write(round bool) []byte {
	w := writer{Walk(s.walker.text), s.unsorted, round, nil}
	return w.value(make([]byte, 0, len(w.text)))
}

const spillBytes = 8 << 10

type writer struct {
	Walker
	unsorted map[int][]int
	round    bool
	spill    hash.Hash // unless nil, takes the output whenever there is much
}

func (w *writer) value(to []byte) []byte {
	token := w.Token()
	switch kind := token.Kind(); {
	case kind == '{' && w.unsorted[w.at] != nil:
		return w.reorder(to, w.unsorted[w.at])
	case kind == '{' || kind == '[':
		to = append(to, token...)
		for first := true; w.More(); first = false {
			to = w.element(to, first, kind == '{')
		}
		token = w.Token()
	case kind == '0' && w.round:
		to, _ = appendDouble(to, token)
		return to
	case kind == '"' && !settled(token):
		text, _ := Unquote(token)
		to, _ = jsontext.AppendQuote(to, text) // the survey has found it to be Unicode
		return to
	}
	if w.spill != nil && len(to)+len(token) > spillBytes {
		w.spill.Write(to)
		w.spill.Write(token)
		return to[:0]
	}
	return append(to, token...)
}

func (w *writer) reorder(to []byte, order []int) []byte {
	to = append(to, '{')
	for i, at := range order[:len(order)-1] {
		w.at = at
		to = w.element(to, i == 0, true)
	}
	w.at = order[len(order)-1]
	return append(to, '}')
}

func (w *writer) element(to []byte, first, named bool) []byte {
	if !first {
		to = append(to, ',')
	}
	if named {
		to = append(w.value(to), ':')
	}
	return w.value(to)
}

// settled reports whether a string surely has no escape that RFC 8785 would spell in another way.
func settled(quoted []byte) bool {
	for {
		escape := bytes.IndexByte(quoted, '\\') + 1
		if escape == 0 || escape == len(quoted) {
			return true
		}
		if quoted[escape] == 'u' || quoted[escape] == '/' {
			return false
		}
		quoted = quoted[escape+1:]
	}
}

// appendDouble spells a number as RFC 8785 does; one that is out of range, as the largest double.
func appendDouble(to, written []byte) (_ []byte, inRange bool) {
	const exactDigits = 15
	if len(written) <= exactDigits && written[0] != '-' && !bytes.ContainsAny(written, ".eE") {
		return append(to, written...), true
	}
	number, err := strconv.ParseFloat(string(written), 64)
	if number == 0 {
		number = 0 // of either sign
	}
	return jsontext.AppendFloat(to, min(max(number, -math.MaxFloat64), math.MaxFloat64), 64), err == nil
}

// compareNames orders UTF-8 by its UTF-16 code units. That differs from the order of its bytes
// in one way: U+E000 to U+FFFF, which begin with 0xEE or 0xEF, come after all that is above them.
func compareNames(a, b []byte) int {
	rank := func(c byte) int {
		if c == 0xEE || c == 0xEF {
			return int(c) + 0x100
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(rank(a[i]), rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}
