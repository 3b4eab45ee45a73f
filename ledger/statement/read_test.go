package statement

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	head    = "Date,Description,Amount\n"
	ofxHead = "OFXHEADER:100\n\n<OFX><STMTRS><CURDEF>USD\n"
	ofxTail = "</STMTRS></OFX>"
)

var euros = Options{Charges: "negative", Currency: "EUR"}

func brief(s *Statement) string {
	var rows []string
	for _, r := range s.Rows {
		when := r.At.UTC().Format("2006-01-02T15:04")
		if r.DateOnly {
			when = r.At.Format(time.DateOnly)
		}
		text := fmt.Sprintf("%s %s %d %s %s", r.Kind, when, r.AmountMinor, r.Currency, r.Description)
		if r.Pending {
			text += " pending"
		}
		if r.FeeMinor != 0 {
			text += fmt.Sprint(" fee ", r.FeeMinor)
		}
		if r.OriginalCurrency != "" {
			text += fmt.Sprint(" from ", r.OriginalMinor, r.OriginalCurrency)
		}
		rows = append(rows, text)
	}
	return strings.Join(rows, "; ")
}

func expect(t *testing.T, text string, o Options, want string) {
	t.Helper()
	if s, err := Read([]byte(text), o); err != nil {
		t.Errorf("%q: %v", text, err)
	} else if got := brief(s); got != want {
		t.Errorf("%q:\n got %s\nwant %s", text, got, want)
	}
}

func TestAmountSpellings(t *testing.T) {
	for _, cell := range []string{
		"-123456.70", "-123,456.7", "-123.456,70 €", "(€123,456.70)", "123456,70-", "−123\u202f456,70",
		"-123'456.70", "-1,23,456.70", "EUR -123456.700", "123456.70 DR", "－１２３４５６．７０", "123.456,70 S",
	} {
		expect(t, head+`2026-03-14,A,"`+cell+`"`, euros, "charge 2026-03-14 12345670 EUR A")
	}
}

func TestDateSpellings(t *testing.T) {
	for want, cells := range map[string][]string{
		"2026-03-14":       {"14/03/2026", "3/14/26", "20260314", "14032026", "14-Mar-26", "March 14th, 2026", "14. März 2026", "14 de marzo de 2026", "2026年3月14日"},
		"2026-03-14T13:05": {"2026-03-14T13:05:00Z", "2026-03-14 15:05:00.123+02:00", "3/14/2026 1:05 PM", "Sat, 14 Mar 2026 08:05:00 -0500"},
	} {
		for _, cell := range cells {
			expect(t, head+`"`+cell+`",A,-1`, euros, "charge "+want+" 100 EUR A")
		}
	}
}

func TestSavings(t *testing.T) {
	const clean = head + "2026-03-14,CAFÉ,-1.50\n"
	utf16 := []byte("\xff\xfe")
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for _, text := range []string{
		"\ufeff" + clean, string(utf16), strings.ReplaceAll(clean, "É", "\xc9"),
		strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, ",", "\t"),
		"sep=~\n" + strings.ReplaceAll(clean, ",", "~"),
		strings.Repeat("A long plain title\n", 100) + clean,
		head + `="2026-03-14", "CAFÉ" , -1.50 ,,`,
		head + "2026-03-14,\"\nCAFÉ\n\",-1.50",
		clean + ",,\n" + head + "Total,,-1.50\n2026-03-31,Closing balance,9.00\nPage 1 of 1",
	} {
		expect(t, text, euros, "charge 2026-03-14 150 EUR CAFÉ")
	}
}

func TestLayouts(t *testing.T) {
	const pair = "charge 2026-03-14 150 EUR A; credit 2026-03-15 200 EUR B"
	for _, c := range []struct {
		text string
		o    Options
		want string
	}{
		{"Date;Libellé;Débit (EUR);Crédit (EUR)\n14/03/2026;A;-1,50\n15/03/2026;B;;2,00", Options{}, pair},
		{"Datum;Naam;Af Bij;Bedrag (EUR)\n20260314;A;Af;1,50\n20260315;B;Bij;2,00", Options{}, pair},
		{head + "2026-03-14,A,€1.50\n2026-03-15,B,€2.00 CR", Options{}, pair},
		{"14.03.26,-1.50,*,A\n15.03.26,2.00,*,B", Options{Columns: "date=1,amount=2,desc=4", Charges: "negative", Currency: "eur"}, pair},
		{"When,Who,Cost\n2026-03-14,A,1.50\n2026-03-15,B,-2", Options{Columns: "date=when,amount=Cost,desc=2", Charges: "positive", Currency: "EUR"}, pair},
		{head + "01/02/2026,A,-1\n13/02/2026,A,-1", euros, "charge 2026-02-01 100 EUR A; charge 2026-02-13 100 EUR A"},
		{head + "2026-03-14,TOTAL,-1\n2026-03-14,TOTAL,-1", euros, "charge 2026-03-14 100 EUR TOTAL; charge 2026-03-14 100 EUR TOTAL"},
		{head + "01/02/2026 03:00,A,-1.234", Options{Charges: "negative", Currency: "KWD", Decimal: ".", DateFormat: "MM/DD/YYYY", TZOffset: "+03:00"}, "charge 2026-01-02T00:00 1234 KWD A"},
		{head + `2026-03-14,A,"-¥1,234"`, Options{Charges: "negative", Currency: "JPY"}, "charge 2026-03-14 1234 JPY A"},
		{
			"Date,Payee,Amount,Fee,Status,Type,Foreign amount\n2026-03-14,A,-9.00,0.10,PENDING,Sale,1500 JPY\n2026-03-14,B,-1,,REVERTED\n2026-03-14,C,0\n2026-03-14,D,-5,,,Internal transfer\n2026-03-14,E,50,,,Payment",
			Options{Currency: "EUR"},
			"charge 2026-03-14 900 EUR A pending fee 10 from 1500JPY; declined 2026-03-14 100 EUR B; other 2026-03-14 0 EUR C; other 2026-03-14 500 EUR D; credit 2026-03-14 5000 EUR E",
		},
		{ofxHead + "<STMTTRN><DTPOSTED>20260314100000[-5:EST]<TRNAMT>-1,5<NAME>A&amp;B <3<MEMO>x</STMTTRN>" + ofxTail, Options{}, "charge 2026-03-14T15:00 150 USD A&B <3 x"},
		{`<?xml version="1.0"?><OFX><CURDEF>EUR</CURDEF><STMTTRN><DTPOSTED>20260314</DTPOSTED><TRNAMT>2.00</TRNAMT><NAME><![CDATA[<B>]]></NAME></STMTTRN></OFX>`, Options{}, "credit 2026-03-14 200 EUR <B>"},
		{`{"externalId":"1","occurredAtMs":1773446400000,"amountMinor":150,"currency":"EUR","descriptor":"A"}` + "\n\n", Options{}, "charge 2026-03-14T00:00 150 EUR A"},
	} {
		expect(t, c.text, c.o, c.want)
	}
}

func TestOtherBanks(t *testing.T) {
	for text, want := range map[string]string{
		"Trans. Date,Post Date,Description,Amount,Category\n03/04/2026,03/05/2026,A,1.50,x":                                                                                   "charge 2026-03-04 150 USD A",
		"Date,Description,Amount,Running Bal.\n03/04/2026,A,-1.50,9.00":                                                                                                       "charge 2026-03-04 150 USD A",
		"Posted Date,Reference Number,Payee,Address,Amount\n03/04/2026,1,A,,-1.50":                                                                                            "charge 2026-03-04 150 USD A",
		"Number,Date,Account,Amount,Subcategory,Memo\n0,04/03/2026,1,-£1.50,x,A":                                                                                              "charge 2026-03-04 150 GBP A",
		"Transaction ID,Date,Name,Emoji,Amount,Currency,Local amount,Notes and #tags\n1,04/03/2026,A,,-1.50,GBP":                                                              "charge 2026-03-04 150 GBP A",
		"Booking Date,Partner Name,Partner Iban,Amount (EUR)\n2026-03-04,A,,-1.5":                                                                                             "charge 2026-03-04 150 EUR A",
		"Buchung;Auftraggeber/Empfänger;Buchungstext;Verwendungszweck;Betrag;Währung\n04.03.2026;A;;;-1,50;EUR":                                                               "charge 2026-03-04 150 EUR A",
		"dateOp;dateVal;label;amount\n2026-03-04;2026-03-04;A;-1,50":                                                                                                          "charge 2026-03-04 150 EUR A",
		"Data,Valor,Identificador,Descrição\n04/03/2026,-1.50,1,A":                                                                                                            "charge 2026-03-04 150 BRL A",
		"利用日,利用店名・商品名,利用者,利用金額\n2026/03/04,A,x,150":                                                                                                                           "charge 2026-03-04 150 JPY A",
		"日付,摘要,出金金額(円),入金金額(円)\n2026/03/04,A,\"1,500\",":                                                                                                                      "charge 2026-03-04 1500 JPY A",
		"date,title,debit\n2026-03-04,A,R$1.50":                                                                                                                               "charge 2026-03-04 150 BRL A",
		"Date,Name,Debit,Status\n2026-03-04,A,€1.50,Declined: over the limit":                                                                                                 "declined 2026-03-04 150 EUR A",
		"Date,Name,Debit (EUR),Currency,Foreign amount\n2026-03-04,A,1.50,USD,2.00":                                                                                           "charge 2026-03-04 150 EUR A from 200USD",
		"Date,Time,TimeZone,Name,Type,Currency,Gross,Fee,Net\n03/14/2026,20:00:00,PDT,A,General Authorization,USD,-1.50\n03/14/2026,20:00:00,PDT,A,General Payment,USD,-1.50": "other 2026-03-15T03:00 150 USD A; charge 2026-03-15T03:00 150 USD A",
	} {
		expect(t, text, Options{}, want)
	}
}

func TestRefusals(t *testing.T) {
	const good = head + "2026-03-14,A,-1.50\n"
	for _, c := range []struct {
		text        string
		o           Options
		line, cause string
	}{
		{head + "01/02/2026,A,-1", euros, "line 2", "--date-format"},
		{head + "13/02/2026,A,-1\n02/13/2026,A,-1", euros, "line 3", "--date-format"},
		{head + "26-03-14,A,-1\n26-03-15,A,-1", euros, "line 2", "--date-format"},
		{head + "2026-03-14,A,-1.234", euros, "line 2", "--decimal"},
		{good, Options{Currency: "EUR"}, "line 2", "--charges"},
		{good, Options{Charges: "negative"}, "line 2", "--currency"},
		{head + "2026-03-14,A,-$1.50", euros, "line 2", "--currency"},
		{good + "2026-03-14,A,-1.505", euros, "line 3", "more decimals"},
		{good + `2026-03-14,A,"-1,50"`, euros, "line 3", "--decimal"},
		{good + "2026-03-14,A,-1,234.50", euros, "line 3", "quotes"},
		{good + "2026-02-30,TOTAL,-1.50", euros, "line 3", "not a date"},
		{good + "2026-03-14,A,", euros, "line 3", "no amount"},
		{good + "2026-03-14,A,-1.235E+03", euros, "line 3", "scientific"},
		{"Date,Name,Amount,Currency\n2026-03-14,A,-$1,EUR", euros, "line 2", "row's currency"},
		{good + "2026-03-14,A,1e3", euros, "line 3", "not an amount"},
		{good + "2026-03-14,A,99999999999999999999", euros, "line 3", "digits"},
		{good + "2026-03-14;A;-1.50", euros, "line 3", "looks like a transaction"},
		{good + "2026-03-14,\"A,-1\n2026-03-14,\"B\",-1", euros, "line 3", "quote"},
		{"2026-03-14,A,-1\n" + good, euros, "line 1", "above the header"},
		{"2026-03-14,A,-1", euros, "line 1", "--columns"},
		{ofxHead + "<STMTTRN><DTPOSTED>20260314<TRNAMT>-1", Options{}, "line 4", "cut short"},
		{`{"occurredAtMs":1773446400000,"amountMinor":1,"description":"A"}`, euros, "line 1", "descriptor is missing"},
		{"[\n {}\n]", Options{}, "line 1", "JSON array"},
		{"Date,Time,Time Zone,Name,Amount\n2026-03-14,10:00,Mars,A,-1", euros, "line 2", "--tz-offset"},
		{`{"occurredAtMs":1773446400,"amountMinor":1,"descriptor":""}`, Options{}, "line 1", "milliseconds"},
		{`{"occurredAtMs":1773446400000,"amountMinor":1.5}`, Options{}, "line 1", "whole numbers"},
	} {
		_, err := Read([]byte(c.text), c.o)
		if err == nil || !strings.HasPrefix(err.Error(), c.line+":") || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q: got %v, want %s and %q", c.text, err, c.line, c.cause)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, raw := range map[string][]byte{"MiB": make([]byte, MaxSize+1), "lines": []byte(strings.Repeat("\n", maxLines+1))} {
		if _, err := Read(raw, euros); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a limit in %s", err, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []Options{
		{Columns: "price=1"}, {Columns: "amount=Cost"}, {Delimiter: "ab"}, {Decimal: "x"}, {DateFormat: "iso8"},
		{Charges: "yes"}, {Currency: "EURO"}, {Currency: "USD"}, {TZOffset: "180"}, {Encoding: "klingon"},
	} {
		_, err := Read([]byte(head+"2026-03-14,A,€1.50 DR"), o)
		if _, ok := errors.AsType[*OptionError](err); !ok {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}

func TestReadingAccountsForEveryLine(t *testing.T) {
	s, err := Read([]byte("Period: 01.03.2026 - 31.03.2026\n\n"+head+"02.03.2026,A,-1\nTotal,,-1\n"), euros)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"header: line 3", "dates: day first (file)", "charges: negative (flag)", "1 (title), 2 (empty), 5 (balance or total)"} {
		if !strings.Contains(s.Reading.String(), want) {
			t.Errorf("no %q in\n%s", want, s.Reading)
		}
	}
	if got := s.From.Format(time.DateTime) + " " + s.To.Format(time.DateTime); got != "2026-03-01 00:00:00 2026-03-31 23:59:59" {
		t.Errorf("period %s", got)
	}
}

func TestBankSamples(t *testing.T) {
	dir := os.Getenv("STATEMENTS_DIR")
	if dir == "" {
		t.Skip("STATEMENTS_DIR is not set")
	}
	want := []string{
		"charge 14 1250 ACME HOSTING", "charge 15 420 CAFÉ MÜLLER", "charge 17 123456 NORTHWIND BOOKS",
		"charge 17 1250 ACME HOSTING", "charge 21 9900 UNKNOWN GADGETS", "credit 23 2000 NORTHWIND BOOKS",
	}
	for name, o := range map[string]Options{
		"chase.csv": {}, "amex-us.csv": {}, "capital-one.csv": {Currency: "USD"}, "citi.csv": {}, "revolut.csv": {},
		"wise.csv": {}, "dkb-credit.csv": {}, "sparkasse-credit.csv": {}, "ofx1-sgml.qfx": {},
		"garanti.csv": {Currency: "TRY", Encoding: "windows-1254"}, "alipay.csv": {Encoding: "gb18030"},
	} {
		raw, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		s, err := Read(raw, o)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, r := range s.Rows {
			got = append(got, fmt.Sprint(r.Kind, " ", r.At.Day(), r.AmountMinor, " ", r.Description))
		}
		if slices.Sort(got); !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(head + "14 Mar 2026 1:05 PM,\"A\",(1.50)\nTotal,,1")
	f.Add("Date;Text;Debit;Credit;Fee\n14.03.26;A;1.234,50 €;;1")
	f.Add(ofxHead + "<STMTTRN><DTPOSTED>20260314100000[-5:EST]<TRNAMT>-1</STMTTRN>" + ofxTail)
	f.Add(`{"occurredAtMs":1773446400000,"amountMinor":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Read([]byte(text), euros)
		if err != nil {
			return
		}
		for _, r := range s.Rows {
			if r.AmountMinor < 0 || r.FeeMinor < 0 || r.At.IsZero() || r.Currency == "" || (r.Kind == Charge) != (r.Why == "") {
				t.Fatalf("unsound row %+v", r)
			}
		}
	})
}

func BenchmarkRead100k(b *testing.B) {
	raw := []byte("Date,Description,Type,Amount\n" + strings.Repeat("03/14/2026,CAFÉ EXAMPLE 1234 SPRINGFIELD,Sale,\"-1,234.50\"\n", 100_000))
	for b.Loop() {
		if _, err := Read(raw, euros); err != nil {
			b.Fatal(err)
		}
	}
}

func TestTheEncodingThatIsReported(t *testing.T) {
	for _, c := range []struct {
		payee, flag, text string
		want              Setting
	}{
		{"Cafe", "", "Cafe", Setting{"ascii", FromFile}},
		{"Cafe", "latin1", "Cafe", Setting{"windows-1252", FromFlag}},
		{"Café", "", "Café", Setting{"utf-8", FromFile}},
		{"Caf\xe9", "", "Café", Setting{"windows-1252", FromFile}},
		{"Café <meta charset=koi8-r>", "", "Café <meta charset=koi8-r>", Setting{"utf-8", FromFile}},
	} {
		var s Statement
		if text, err := s.decode([]byte(c.payee), c.flag); err != nil || text != c.text || s.Reading.Encoding != c.want {
			t.Errorf("%q is read as %q, %v (%v)", c.payee, text, s.Reading.Encoding, err)
		}
	}
}
