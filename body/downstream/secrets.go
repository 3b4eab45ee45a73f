package downstream

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Anything shorter, such as "Bearer" or "true", is too common to hide.
const shortestSecret = 8

// secrets hides a server's variables or headers wherever its words are quoted.
// Mask before cutting, or a cut secret would show its start.
type secrets struct {
	replacer atomic.Pointer[strings.Replacer]
}

// learn takes the values that the server is about to be given.
func (s *secrets) learn(written map[string]Value, values map[string]string) {
	names := map[string]string{}
	for name, value := range values {
		// Output is logged by the line, and a secret may be printed without its prefix or scheme.
		bare := strings.TrimPrefix(value, written[name].Prefix)
		for _, piece := range slices.Concat([]string{bare}, strings.Split(bare, "\n"), strings.Fields(bare)) {
			if piece = strings.TrimSpace(piece); len(piece) < shortestSecret {
				continue
			}
			names[piece] = name
			inJSON, _ := jsontext.AppendQuote(nil, piece) // mends text that is not Unicode
			for _, quoted := range []string{string(inJSON), strconv.Quote(piece)} {
				names[quoted[1:len(quoted)-1]] = name
			}
		}
	}
	// The first match wins, and one secret may begin with another.
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	var pairs []string
	for _, piece := range slices.SortedFunc(maps.Keys(names), longestFirst) {
		pairs = append(pairs, piece, "$"+names[piece])
	}
	s.replacer.Store(strings.NewReplacer(pairs...))
}

func (s *secrets) mask(text string) string {
	if replacer := s.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// maskJSON first undoes optional escapes, such as \/ and \u0026.
func (s *secrets) maskJSON(value jsontext.Value) string {
	plain, _ := jsontext.AppendFormat(nil, value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // it has been parsed
	return s.mask(string(plain))
}
