package statement

import (
	_ "embed" // for the vocabulary
	"encoding/json/v2"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

//go:embed words.json
var wordsJSON []byte

// A layout is what is known about one bank's export, beyond what the file says.
type layout struct {
	Name     string  `json:"name"`
	Headers  phrases `json:"headers"` // all must be present
	Memo     phrases `json:"memo"`    // descriptions that only repeat another
	Dates    string  `json:"dates"`
	Decimal  string  `json:"decimal"`
	Charges  string  `json:"charges"`
	Currency string  `json:"currency"`
	Zone     string  `json:"zone"`
}

// phrases is a list written as "one|another". It maps each, folded, to its rank from 1.
type phrases map[string]int

func (p *phrases) UnmarshalText(text []byte) error {
	*p = phrases{}
	for i, phrase := range strings.Split(string(text), "|") {
		if key := fold(phrase); (*p)[key] == 0 {
			(*p)[key] = i + 1
		}
	}
	return nil
}

func (p phrases) has(key string) bool { return p[key] > 0 }

func (p phrases) begin(key string) bool {
	for phrase := range p {
		if strings.HasPrefix(key, phrase) {
			return true
		}
	}
	return false
}

type vocabulary struct {
	Headers  map[string]phrases  `json:"headers"` // by role, best first
	Out      phrases             `json:"out"`
	In       phrases             `json:"in"`
	Neither  phrases             `json:"neither"`
	Declined phrases             `json:"declined"`
	Pending  phrases             `json:"pending"`
	Balance  phrases             `json:"balance"`
	Total    phrases             `json:"total"`
	Period   phrases             `json:"period"`
	Filler   phrases             `json:"filler"` // words within dates
	Months   []phrases           `json:"months"`
	Zones    map[string]string   `json:"zones"`
	Symbols  map[string][]string `json:"symbols"`
	Layouts  []layout            `json:"layouts"`
}

var words = sync.OnceValue(func() *vocabulary {
	v := new(vocabulary)
	if err := json.Unmarshal(wordsJSON, v, json.RejectUnknownMembers(true)); err != nil {
		panic(err)
	}
	return v
})

// fold keeps a text's letters, without case or accents.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == 'ı':
			return 'i'
		case unicode.IsLetter(r):
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(s))
}
