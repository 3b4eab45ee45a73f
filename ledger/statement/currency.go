package statement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bojanz/currency"
)

// currenciesOf lists what a code or a symbol may stand for.
func currenciesOf(unit string) []string {
	if len(unit) == 3 && currency.IsValid(unit) {
		return []string{unit}
	}
	return words().Symbols[unit]
}

// takeCurrency gives the code that a format states for an amount, or else the flag's.
func (s *Statement) takeCurrency(stated, flag, amount string) (string, error) {
	code, source := strings.ToUpper(strings.TrimSpace(stated)), FromFile
	if code == "" {
		code, source = flag, FromFlag
	}
	switch {
	case code == "":
		return "", errNoCurrency(amount)
	case !currency.IsValid(code):
		return "", fmt.Errorf("%s is not an ISO 4217 currency code", quote(code))
	}
	s.noteCurrency(code, source)
	return code, nil
}

// currency takes the row's currency from the nearest place that names one.
func (t *table) currency(e *entry) (string, error) {
	cell := strings.ToUpper(e.at(t.of[currencyRole]))
	if cell != "" && currenciesOf(cell) == nil {
		if parseStamp(cell).orders == 0 {
			return "", fmt.Errorf("%s is not a currency: correct it, or choose the column with --columns currency=…", quote(cell))
		}
		cell = "" // "Valuta" heads a date in German
	}
	heading := ""
	if columns := t.of[e.column]; e.amount.number != "" {
		heading = t.units[columns[0]]
	}
	var allowed []string
	// Beside "Amount (EUR)", a currency column says what the merchant asked in.
	for i, unit := range []string{e.amount.unit, heading, cell, t.stated, t.flags.currency, t.layout.Currency} {
		codes := currenciesOf(unit)
		if len(codes) == 1 && (allowed == nil || slices.Contains(allowed, codes[0])) {
			if i == 0 && heading == "" && cell != "" && !slices.Contains(currenciesOf(cell), codes[0]) {
				return "", errOtherCurrency(e.amount.text, cell)
			}
			t.noteCurrency(codes[0], [...]Source{FromFile, FromFile, FromFile, FromFile, FromFlag, FromLayout}[i])
			return codes[0], nil
		}
		if allowed == nil {
			allowed = codes
		}
	}
	if allowed != nil && len(currenciesOf(cell)) == 1 {
		return "", errOtherCurrency(e.amount.text, cell)
	} else if allowed != nil {
		return "", fmt.Errorf("%s may be in any of %s: give one with --currency", quote(e.amount.text), strings.Join(allowed, ", "))
	}
	return "", errNoCurrency(e.amount.text)
}

func errOtherCurrency(amount, code string) error {
	return fmt.Errorf("the amount %s is not in the row's currency, %s: correct one of them", quote(amount), code)
}

func errNoCurrency(amount string) error {
	return errors.New("the file does not name the currency of " + quote(amount) + ": give --currency, such as --currency EUR")
}

// checkCurrency refuses a --currency that every row contradicts.
func (s *Statement) checkCurrency(code string) error {
	if code == "" || len(s.Rows) == 0 || slices.ContainsFunc(s.Rows, func(r Row) bool { return r.Currency == code }) {
		return nil
	}
	return &OptionError{"--currency", code, fmt.Sprintf("line %d is in %s, and no line is in %s; leave the flag out", s.Rows[0].Line, s.Rows[0].Currency, code)}
}

// noteCurrency adds a row's currency to the reading.
func (s *Statement) noteCurrency(code string, source Source) {
	switch c := &s.Reading.Currency; {
	case c.Value == "":
		*c = Setting{code, source}
	case !strings.Contains(c.Value, code):
		c.Value += ", " + code
	}
}
