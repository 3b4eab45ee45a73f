package statement

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

type jsonRow struct {
	ExternalID   string  `json:"externalId"`
	OccurredAtMs *int64  `json:"occurredAtMs"`
	AmountMinor  *int64  `json:"amountMinor"`
	Currency     string  `json:"currency"`
	Descriptor   *string `json:"descriptor"`
	Ref          string  `json:"ref"`
}

func (s *Statement) readJSONLines(text string, f flags) error {
	if f.decimal != 0 {
		return &OptionError{"--decimal", string(rune(f.decimal)), "amounts in JSON Lines are whole minor units"}
	}
	s.Reading.Format = "JSON Lines"
	var charges sign
	var zone *time.Location
	charges, s.Reading.Charges = f.chargesOr(1)
	zone, s.Reading.TimeZone = f.zoneOr(nil)
	n := 0
	for line := range strings.Lines(text) {
		n++
		if line = cleanCell(line); line == "" {
			s.skip(n, "empty")
			continue
		}
		var in jsonRow
		if err := json.Unmarshal([]byte(line), &in); err != nil {
			return lineError(n, "want one JSON object a line, with whole numbers for occurredAtMs and amountMinor: %w", err)
		}
		if err := in.check(); err != nil {
			return lineError(n, "%w", err)
		}
		code, err := s.takeCurrency(in.Currency, f.currency, strconv.FormatInt(*in.AmountMinor, 10))
		if err != nil {
			return lineError(n, "%w", err)
		}
		r := Row{
			Line: n, ExternalID: in.ExternalID, Ref: in.Ref, Description: squeeze(*cmp.Or(in.Descriptor, new(string))),
			At: time.UnixMilli(*in.OccurredAtMs).In(zone), Currency: code,
		}
		r.setAmount(*in.AmountMinor * int64(charges))
		s.Rows = append(s.Rows, r)
	}
	return nil
}

func (in jsonRow) check() error {
	switch {
	case in.OccurredAtMs == nil:
		return errors.New("occurredAtMs is missing")
	case in.AmountMinor == nil:
		return errors.New("amountMinor is missing")
	case in.Descriptor == nil && in.Ref == "":
		return errors.New("descriptor is missing, and there is no ref")
	case *in.OccurredAtMs < 1e11 || *in.OccurredAtMs > 1e13:
		return fmt.Errorf("occurredAtMs %d is not a time in milliseconds since 1970", *in.OccurredAtMs)
	case *in.AmountMinor <= -1e15 || *in.AmountMinor >= 1e15:
		return fmt.Errorf("amountMinor has more than %d digits", maxDigits)
	}
	return nil
}
