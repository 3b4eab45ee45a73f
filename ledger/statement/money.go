package statement

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/bojanz/currency"
	"golang.org/x/text/width"
)

// maxDigits keeps an amount, and long sums of amounts, well within an int64.
const maxDigits = 15

// A figure is an amount as written, before its decimal mark is known.
type figure struct {
	text   string
	number string // digits and marks; empty for a blank cell
	sign   sign   // zero if none is written
	flow   flow   // from CR or DR
	unit   string // a currency's code or symbol
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isGroupMark(r rune) bool { return r == '\'' || r == '’' || r == 'ʼ' || unicode.IsSpace(r) }

func parseFigure(text string) (figure, bool) {
	f := figure{text: text}
	text = width.Fold.String(text)
	first, last := strings.IndexFunc(text, isDigit), strings.LastIndexFunc(text, isDigit)
	if first < 0 {
		return f, strings.Trim(text, "-–—/ $€£") == ""
	}
	before, after := text[:first], text[last+1:]
	if mark := strings.TrimRight(before, ".,"); len(mark) == first-1 && strings.IndexFunc(mark, unicode.IsLetter) < 0 {
		before, first = mark, first-1 // .50, but not Rs.50
	}
	f.number = text[first : last+1]
	if strings.ContainsFunc(f.number, func(r rune) bool { return !isDigit(r) && r != '.' && r != ',' && !isGroupMark(r) }) {
		return f, false
	}
	if strings.HasPrefix(after, ".-") || strings.HasPrefix(after, ",-") {
		after = after[2:] // 12,- is a whole amount
	}
	if before == "" && after == "" {
		return f, true
	}
	signs := 0
	if strings.Contains(before, "(") && strings.Contains(after, ")") {
		before, after = strings.Replace(before, "(", " ", 1), strings.Replace(after, ")", " ", 1)
		f.sign, signs = -1, 1
	}
	around := strings.FieldsFunc(before+" "+after, func(r rune) bool {
		switch r {
		case '-', '−', '–', '—', '‑':
			f.sign, signs = -1, signs+1
		case '+':
			f.sign, signs = 1, signs+1
		default:
			return r == '.' || isGroupMark(r) || unicode.Is(unicode.Cf, r)
		}
		return true
	})
	for _, word := range around {
		if unit := strings.ToUpper(word); currenciesOf(unit) != nil {
			if len(currenciesOf(f.unit)) != 1 {
				f.unit = unit
			}
		} else if f.flow = flowOf(fold(word)); f.flow == unstated || f.flow == neither {
			return f, false
		}
	}
	return f, signs <= 1
}

// isZero also holds for a blank cell.
func (f figure) isZero() bool { return !strings.ContainsAny(f.number, "123456789") }

// decimalMark returns the mark that the figure itself proves, if it proves one.
func (f figure) decimalMark() byte {
	at := strings.LastIndexAny(f.number, ".,")
	if at < 0 {
		return 0
	}
	mark, whole := f.number[at], f.number[:at]
	switch {
	case strings.IndexByte(whole, mark) >= 0:
		return '.' + ',' - mark
	case len(f.number)-at-1 != 3, len(whole) > 3, whole == "", whole[0] == '0':
		return mark
	}
	return 0
}

// minor returns the figure's size in the currency's minor units.
func (f figure) minor(mark byte, code string) (int64, error) {
	digits, _ := currency.GetDigits(code)
	if mark == 0 && digits > 0 && strings.ContainsAny(f.number, ".,") {
		return 0, fmt.Errorf(`the mark in %s may set off decimals or thousands: give --decimal "." or --decimal ","`, quote(f.text))
	}
	whole, fraction, _ := strings.Cut(f.number, string(rune(mark)))
	groups := strings.FieldsFunc(whole, func(r rune) bool { return !isDigit(r) })
	joined := strings.Join(groups, "")
	sound := !strings.ContainsFunc(fraction, func(r rune) bool { return !isDigit(r) })
	if len(joined) != len(whole) {
		sound = sound && len(groups) > 1 && len(groups[0]) <= 3 && groups[0][0] != '0' && len(groups[len(groups)-1]) == 3
		for i := 1; sound && i < len(groups); i++ {
			sound = len(groups[i]) == 3 || len(groups[i]) == 2 // two as in India
		}
	}
	if !sound {
		return 0, fmt.Errorf("%s is not an amount with %q as its decimal mark: correct it, or give --decimal", quote(f.text), string(rune(mark)))
	}
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > int(digits) {
		return 0, fmt.Errorf("%s has more decimals than the %d of %s: correct it, or check --decimal and --currency", quote(f.text), digits, code)
	}
	units := strings.TrimLeft(joined+fraction+strings.Repeat("0", int(digits)-len(fraction)), "0")
	if len(units) > maxDigits {
		return 0, fmt.Errorf("the amount %s has more than %d digits", quote(f.text), maxDigits)
	}
	return strconv.ParseInt("0"+units, 10, 64)
}

// signed gives size the figure's written sign.
func (f figure) signed(size int64) int64 {
	if f.sign < 0 {
		return -size
	}
	return size
}
