package statement

import (
	"cmp"
	"fmt"
	"strings"
)

// fill makes a row of an entry, once the file's conventions are settled.
func (t *table) fill(r *Row, e *entry) (err error) {
	*r = Row{
		Line:        e.line,
		ExternalID:  strings.Trim(e.at(t.of[idRole]), "'"),
		Description: e.join(t.of[descRole]),
		At:          e.date.in(t.order, t.zone),
		DateOnly:    !e.date.timed,
		Posted:      e.posted.in(t.order, t.zone),
	}
	if r.At.IsZero() {
		return fmt.Errorf("%s is not a date when read %s: correct it, or check --date-format", quote(e.date.text), orderNames[t.order])
	}
	if memo := e.join(t.of[memoRole]); r.Description == "" || strings.Contains(strings.ToLower(memo), "verax:") {
		r.Description = squeeze(r.Description, memo)
	}
	if r.Currency, err = t.currency(e); err != nil {
		return err
	}
	size, err := e.amount.minor(t.mark, r.Currency)
	if err != nil {
		return err
	}
	fee, ok := parseFigure(e.at(t.of[feeRole]))
	if !ok {
		return fmt.Errorf("the fee %s is not an amount: correct it", quote(fee.text))
	}
	if r.FeeMinor, err = fee.minor(t.mark, r.Currency); err != nil {
		return err
	}
	r.setAmount(t.outgoing(e, size))
	status := e.at(t.of[statusRole])
	r.Pending = words().Pending.has(t.word(status)) || words().Pending.has(t.word(e.posted.text))
	switch {
	case t.isDeclined(e.record):
		r.Kind, r.Why = Declined, strings.ToLower(status)
	case size == 0 && r.FeeMinor > 0: // the fee is all that was charged
		r.Kind, r.Why, r.AmountMinor, r.FeeMinor = Charge, "", r.FeeMinor, 0
	case t.flow(e) == neither:
		r.Kind, r.Why = Other, "marked as neither spending nor income"
	}
	return t.fillOriginal(r, e)
}

func (t *table) fillOriginal(r *Row, e *entry) (err error) {
	f, ok := parseFigure(e.at(t.of[originalRole]))
	if ok && f.isZero() {
		return nil
	}
	codes := currenciesOf(cmp.Or(strings.ToUpper(e.at(t.of[originalCurrencyRole])), f.unit, strings.ToUpper(e.at(t.of[currencyRole]))))
	if !ok || len(codes) != 1 || codes[0] == r.Currency {
		return nil // the billed amount stands without it
	}
	r.OriginalCurrency = codes[0]
	r.OriginalMinor, err = f.minor(cmp.Or(f.decimalMark(), t.mark), codes[0])
	return err
}
