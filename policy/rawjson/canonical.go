package rawjson

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"hash"
	"math"
	"strconv"
)

// Canonical gives the RFC 8785 form, which rounds numbers to doubles.
func (s *Survey) Canonical() []byte { return s.write(s.Rounds) }

// Exact gives the RFC 8785 form, but with numbers as written.
func (s *Survey) Exact() []byte { return s.write(false) }

// Hash adds the RFC 8785 form to a hash, without holding all of it.
func (s *Survey) Hash(h hash.Hash) {
	w := writer{Walker: Walk(s.walker.text), survey: s, round: s.Rounds, spill: h}
	h.Write(w.value(make([]byte, 0, min(len(w.text), 2*spillBytes))))
}

func (s *Survey) write(round bool) []byte {
	w := writer{Walker: Walk(s.walker.text), survey: s, round: round}
	return w.value(make([]byte, 0, len(w.text)))
}

const spillBytes = 8 << 10

type writer struct {
	Walker
	survey  *Survey
	objects int // that have opened before the walker
	round   bool
	spill   hash.Hash // unless nil, takes the output whenever there is much
}

func (w *writer) value(to []byte) []byte {
	if w.spill != nil && len(to) > spillBytes {
		w.spill.Write(to)
		to = to[:0]
	}
	token := w.Token()
	kind := kindOf(token)
	var order span
	if kind == '{' && w.objects < len(w.survey.objects) {
		order = w.survey.objects[w.objects]
		w.objects++
	}
	switch {
	case order != span{}:
		return w.reorder(to, w.survey.order[order.from:order.to])
	case kind == '{' || kind == '[':
		to = append(to, token...)
		for first := true; w.More(); first = false {
			to = w.element(to, first, kind == '{')
		}
		token = w.Token()
	case kind == '0' && w.round:
		to, _ = appendDouble(to, token)
		return to
	case kind == '"' && !w.survey.plain && !settled(token):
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

func (w *writer) reorder(to []byte, order []place) []byte {
	to = append(to, '{')
	for i, member := range order[:len(order)-1] {
		w.at, w.objects = int(member.at), int(member.objects)
		to = w.element(to, i == 0, true)
	}
	end := order[len(order)-1]
	w.at, w.objects = int(end.at), int(end.objects)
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

// settled reports whether JSON surely has no escape that RFC 8785 would spell in another way.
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
	if short := plainDecimal(written); short != nil {
		return append(to, short...), true
	}
	number, err := strconv.ParseFloat(string(written), 64)
	if number == 0 {
		number = 0 // of either sign
	}
	return jsontext.AppendFloat(to, min(max(number, -math.MaxFloat64), math.MaxFloat64), 64), err == nil
}

// plainDecimal gives most numbers as RFC 8785 spells them, without parsing, and nil for the rest.
// A double keeps 15 digits, so a number of no more only loses the zeros that end its fraction.
func plainDecimal(written []byte) []byte {
	const exactDigits = 15
	if len(written) > exactDigits {
		return nil
	}
	end, fraction := 0, false
	for i, c := range written {
		switch {
		case c == 'e' || c == 'E':
			return nil
		case c == '.':
			fraction = true
		case c != '0' || !fraction:
			end = i + 1
		}
	}
	// Zero has no sign, and what is below a millionth has an exponent.
	if short := written[:end]; string(short) != "-0" && !bytes.HasPrefix(bytes.TrimPrefix(short, []byte("-")), []byte("0.000000")) {
		return short
	}
	return nil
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
