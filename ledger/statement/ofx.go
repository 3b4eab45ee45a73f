package statement

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"strconv"
	"strings"
	"time"
)

// An ofxReader walks the tags of OFX 1 (SGML) or 2 (XML). Both close their
// aggregates, so it can ignore whether values are closed.
type ofxReader struct {
	*Statement
	flags    flags
	zone     *time.Location
	charges  sign
	currency string
	start    int               // the line of the open transaction, or zero
	fields   map[string]string // its values by tag
}

func (s *Statement) readOFX(text string, f flags) error {
	s.Reading.Format = "OFX"
	o := ofxReader{Statement: s, flags: f, fields: map[string]string{}}
	o.zone, s.Reading.TimeZone = f.zoneOr(nil)
	o.charges, s.Reading.Charges = f.chargesOr(-1)
	if f.decimal != 0 {
		s.Reading.Decimal = Setting{strconv.Quote(string(rune(f.decimal))), FromFlag}
	}
	line, last, found := 1, "", false
	for {
		before, rest, ok := strings.Cut(text, "<")
		if !ok {
			break
		}
		line += strings.Count(before, "\n")
		closer := ">"
		if strings.HasPrefix(rest, "!--") {
			closer = "-->"
		}
		tag, after, _ := strings.Cut(rest, closer)
		value, next := ofxValue(after)
		name, _, _ := strings.Cut(strings.ToUpper(squeeze(tag)), " ")
		if err := o.element(name, value, line); err != nil {
			return lineError(cmp.Or(o.start, line), "%w", err)
		}
		if closer == ">" {
			last, found = name, found || name == "STMTRS" || name == "CCSTMTRS" || name == "BANKTRANLIST"
		}
		line, text = line+strings.Count(rest[:len(rest)-len(next)], "\n"), next
	}
	switch {
	case last != "/OFX" || o.start != 0:
		return lineError(line, "the OFX file is cut short: download it again")
	case !found && len(s.Rows) == 0:
		return errors.New("the OFX file holds no bank or card statement")
	}
	return nil
}

// ofxValue cuts the text that follows a tag. A "<" that opens no tag is part of it.
func ofxValue(text string) (value, rest string) {
	if data, ok := strings.CutPrefix(strings.TrimSpace(text), "<![CDATA["); ok {
		value, _, _ = strings.Cut(data, "]]>")
		_, rest, _ = strings.Cut(text, "]]>")
		return squeeze(value), rest
	}
	end := 0
	for ; end < len(text); end++ {
		if text[end] == '<' {
			next := text[end+1:]
			if at := strings.IndexAny(next, "<>"); strings.HasPrefix(next, "!--") || at >= 0 && next[at] == '>' {
				break
			}
		}
	}
	return squeeze(html.UnescapeString(text[:end])), text[end:]
}

func (o *ofxReader) element(tag, value string, line int) error {
	switch tag {
	case "STMTTRN", "STMTTRNP":
		if o.start != 0 {
			return errors.New("<STMTTRN> is not closed")
		}
		o.start = line
		clear(o.fields)
	case "/STMTTRN", "/STMTTRNP":
		if o.start == 0 {
			return errors.New("</STMTTRN> closes no transaction")
		}
		if err := o.transaction(tag == "/STMTTRNP"); err != nil {
			return err
		}
		o.start = 0
	case "INVTRANLIST":
		return errors.New("this is an investment statement: export the bank or card account")
	case "CURDEF":
		o.currency = value
	case "DTSTART":
		// Of several accounts, only the period that all of them cover is complete.
		if from := ofxStamp(value).in(yearFirst, o.zone); from.After(o.From) {
			o.From = from
		}
	case "DTEND":
		if to := ofxStamp(value).end(yearFirst, o.zone); o.To.IsZero() || to.Before(o.To) {
			o.To = to
		}
	default:
		if _, twice := o.fields[tag]; twice && tag == "TRNAMT" && o.start != 0 {
			return errors.New("the transaction has two <TRNAMT>")
		}
		o.fields[tag] = value
	}
	return nil
}

// ofxStamp reads 20261214100500.000[-5:EST], whose offset is in decimal hours.
func ofxStamp(value string) stamp {
	text, zone, zoned := strings.Cut(value, "[")
	s := parseStamp(strings.TrimSpace(text))
	if !s.plain {
		return stamp{}
	}
	offset, _, _ := strings.Cut(strings.TrimSuffix(zone, "]"), ":")
	if d, err := time.ParseDuration(strings.NewReplacer(".30", ".5", ".45", ".75").Replace(offset) + "h"); zoned && err == nil && d.Abs() <= 14*time.Hour {
		s.zone = time.FixedZone("", int(d/time.Second))
	}
	return s
}

func (o *ofxReader) transaction(pending bool) (err error) {
	f := o.fields
	when := cmp.Or(f["DTUSER"], f["DTTRAN"], f["DTPOSTED"])
	date := ofxStamp(when)
	r := Row{
		Line: o.start, Pending: pending || f["TRNTYPE"] == "HOLD", ExternalID: f["FITID"],
		Description: joinDistinct(f["NAME"], f["EXTDNAME"], f["MEMO"]),
		At:          date.in(yearFirst, o.zone), DateOnly: !date.timed, Posted: ofxStamp(f["DTPOSTED"]).in(yearFirst, o.zone),
	}
	if r.At.IsZero() {
		return fmt.Errorf("the transaction's date, %s, is not of the form YYYYMMDD", quote(when))
	}
	amount, ok := parseFigure(f["TRNAMT"])
	if !ok || amount.number == "" {
		return fmt.Errorf("the transaction's <TRNAMT>, %s, is not an amount", quote(amount.text))
	}
	// Under CURRENCY the amount is in that currency; under ORIGCURRENCY it is already converted.
	code := o.currency
	if _, own := f["CURRENCY"]; own {
		code = cmp.Or(f["CURSYM"], code)
	}
	if r.Currency, err = o.takeCurrency(code, o.flags.currency, amount.text); err != nil {
		return err
	}
	mark := byte('.') // OFX has no thousands marks, so the last mark sets off decimals
	if at := strings.LastIndexAny(amount.number, ".,"); at >= 0 {
		mark = amount.number[at]
	}
	size, err := amount.minor(cmp.Or(o.flags.decimal, mark), r.Currency)
	if err != nil {
		return err
	}
	r.setAmount(amount.signed(size) * int64(o.charges))
	if r.Kind == Credit && f["TRNTYPE"] == "DEBIT" && o.flags.charges == 0 {
		return fmt.Errorf("a DEBIT of %s has the sign of a credit: give --charges positive or --charges negative", quote(amount.text))
	}
	if f["CORRECTACTION"] == "DELETE" {
		r.Kind, r.Why = Declined, "withdrawn by the bank"
	}
	o.Rows = append(o.Rows, r)
	return nil
}
