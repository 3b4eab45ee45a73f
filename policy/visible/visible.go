// Package visible shows people the characters of a text that they would not see,
// and quotes it for the commands that they are told to type.
package visible

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns s with Go escapes in place of invalid UTF-8 and of every
// character that a terminal or a page would obey or hide, so that s
// cannot forge a line.
func Text(s string) string {
	plain := 0
	for plain < len(s) && isPlain(rune(s[plain])) {
		plain++
	}
	if plain == len(s) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if Hidden(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Hidden reports whether r draws nothing, or changes how other characters are drawn.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return !isPlain(r)
	}
	// Some letters, marks and symbols count as printable yet draw nothing.
	const brailleBlank = '\u2800'
	return !unicode.IsPrint(r) || r == brailleBlank ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// isPlain reports whether r is printable ASCII.
func isPlain(r rune) bool { return ' ' <= r && r <= '~' }
