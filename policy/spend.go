package policy

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	spendTool           = "spend"
	maxSpendTextBytes   = 256
	maxDayOffsetMinutes = 14 * 60 // the furthest time zone
)

// A Spend is the arguments of the tool spend.
type Spend struct {
	AmountMinor int64  `json:"amountMinor"`
	Currency    string `json:"currency"`
	Payee       string `json:"payee"`
	Reference   string `json:"reference"`
}

// parseSpend reads a call's arguments. Its error quotes none of them.
func parseSpend(arguments []byte) (Spend, error) {
	var s Spend
	err := json.Unmarshal(arguments, &s, json.RejectUnknownMembers(true))
	wrong, _ := errors.AsType[*json.SemanticError](err)
	switch {
	case err != nil && (wrong == nil || wrong.JSONPointer != "/amountMinor"):
		return Spend{}, errors.New("a spend takes exactly amountMinor, and currency, payee and reference as text")
	case err != nil || badBound(&s.AmountMinor):
		return Spend{}, errors.New("amountMinor must be a positive integer below 2^53, in digits with no point or quotes, such as 1250 for 12.50")
	case !isSpendText(s.Currency) || !isSpendText(s.Payee) || !isSpendText(s.Reference):
		return Spend{}, fmt.Errorf("currency, payee and reference must each be one line of text, of 1 to %d bytes", maxSpendTextBytes)
	}
	return s, nil
}

func isSpendText(s string) bool {
	return len(s) <= maxSpendTextBytes && strings.TrimSpace(s) != "" && !strings.ContainsFunc(s, unicode.IsControl)
}

// A SpendRule bounds the spends that a rule holds.
type SpendRule struct {
	MaxAmountMinor   int64
	Currency         string
	Payees           []string
	DailyMaxMinor    int64               // 0 is no bound; the gate does the adding
	DayOffsetMinutes int                 // how far the budget's clock is ahead of UTC
	Descriptors      map[string][]string // by payee
}

// DescriptorsOf returns the texts by which the payee appears on statements.
func (s *SpendRule) DescriptorsOf(payee string) []string {
	if s == nil {
		return nil
	}
	return s.Descriptors[payee]
}

func (s *SpendRule) judge(arguments []byte) (*Spend, *refusal) {
	spend, err := parseSpend(arguments)
	switch {
	case err != nil:
		return nil, &refusal{ReasonSpendArgsInvalid, "Correct the arguments: " + err.Error() + "."}
	case spend.Currency != s.Currency:
		return nil, &refusal{ReasonSpendCurrency, fmt.Sprintf("The policy allows spends only in %q; ask the operator if you need another currency.", s.Currency)}
	case spend.AmountMinor > s.MaxAmountMinor:
		return nil, &refusal{ReasonSpendCap, "The amount is above the policy's cap for one spend; do not split it, and ask the operator if you need it."}
	case !slices.Contains(s.Payees, spend.Payee):
		return nil, &refusal{ReasonSpendPayee, "The policy does not list this payee; check its exact spelling, or ask the operator to add it."}
	}
	return &spend, nil
}

type spendFile struct {
	MaxAmountMinor   int64          `json:"maxAmountMinor"`
	Currency         string         `json:"currency"`
	Payees           []string       `json:"payees"`
	DailyMaxMinor    *int64         `json:"dailyMaxMinor"`
	DayOffsetMinutes int            `json:"dayOffsetMinutes"`
	Descriptors      jsontext.Value `json:"descriptors"`
}

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

func (f spendFile) rule() (rule *SpendRule, key string, err error) {
	switch {
	case badBound(&f.MaxAmountMinor):
		return nil, "maxAmountMinor", errors.New("a spend rule needs a cap in minor units, from 1 to 2^53-1, such as 5000 for 50.00")
	case !currencyCode.MatchString(f.Currency):
		return nil, "currency", errors.New(`a spend rule needs a currency of three capital letters, such as "USD"`)
	case len(f.Payees) == 0:
		return nil, "payees", errors.New("a spend rule needs a list of at least one payee")
	case badBound(f.DailyMaxMinor):
		return nil, "dailyMaxMinor", errNotPositive
	case f.DayOffsetMinutes < -maxDayOffsetMinutes || f.DayOffsetMinutes > maxDayOffsetMinutes:
		return nil, "dayOffsetMinutes", errors.New("write the minutes ahead of UTC, from -840 to 840")
	case f.DayOffsetMinutes != 0 && f.DailyMaxMinor == nil:
		return nil, "dayOffsetMinutes", errors.New("this moves the day of dailyMaxMinor, which is not set; set that, or remove this")
	}
	for i, payee := range f.Payees {
		if !isPhrase(payee) || !isSpendText(payee) {
			return nil, fmt.Sprintf("payees/%d", i), fmt.Errorf("%q is not a payee; write 1 to %d bytes of visible text, with no space at either end", payee, maxSpendTextBytes)
		}
	}
	descriptors, err := f.descriptors()
	if err != nil {
		return nil, "descriptors", err
	}
	return &SpendRule{
		MaxAmountMinor: f.MaxAmountMinor, Currency: f.Currency, Payees: f.Payees,
		DailyMaxMinor: valueOr(f.DailyMaxMinor, 0), DayOffsetMinutes: f.DayOffsetMinutes, Descriptors: descriptors,
	}, "", nil
}

func (f spendFile) descriptors() (map[string][]string, error) {
	byPayee := map[string][]string{}
	var forAll []string
	switch {
	case f.Descriptors == nil:
		return byPayee, nil
	case f.Descriptors.Kind() == '[' && json.Unmarshal(f.Descriptors, &forAll) == nil:
		for _, payee := range f.Payees {
			byPayee[payee] = forAll
		}
	case f.Descriptors.Kind() != '{' || json.Unmarshal(f.Descriptors, &byPayee) != nil:
		return nil, errors.New(`write a list of texts for all payees, or a list for each, as in {"acme": ["ACME INC"]}`)
	}
	for _, payee := range slices.Sorted(maps.Keys(byPayee)) {
		if !slices.Contains(f.Payees, payee) {
			return nil, fmt.Errorf("%q is not among this rule's payees; add it there, or remove it here", payee)
		}
		for _, descriptor := range byPayee[payee] {
			if !isPhrase(strings.TrimSpace(descriptor)) {
				return nil, fmt.Errorf("%q is not a descriptor; write the visible text that a statement shows", descriptor)
			}
		}
	}
	return byPayee, nil
}
