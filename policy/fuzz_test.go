package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"net/mail"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"

	"verax/policy/userfile"
)

// The ledger keeps the document, so it must load as the same policy.
func FuzzPolicy(f *testing.F) {
	f.Add([]byte(`{"version":1, "default":"deny", "egress":["*.a.test"], "limits":{"dailyMax":5}, "rules":[
		{"id":"a","tool":"fs.*","requires":["s"],"when":"under(args.path, '/a')","egress":true,"text":"t"},
		{"id":"b","tool":"spend","mode":"approve","spend":{"maxAmountMinor":5,"currency":"USD","payees":["p"]}}]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		p, err := Parse(raw)
		if err != nil {
			if _, placed := errors.AsType[*userfile.Mistake](err); !placed {
				t.Fatalf("the error names no line: %v", err)
			}
			return
		}
		var plain struct{ Rules []struct{ ID, Tool string } }
		if err := json.Unmarshal(p.Document(), &plain); err != nil || len(plain.Rules) != len(p.inOrder) {
			t.Fatalf("encoding/json finds %d rules: %v", len(plain.Rules), err)
		}
		for i, rule := range plain.Rules {
			if got := p.Rule(rule.ID); got != p.inOrder[i] || got.Tool != rule.Tool {
				t.Fatalf("rule %d is %+v, want %+v", i, got, rule)
			}
		}
		if back, err := Parse(p.Document()); err != nil || !bytes.Equal(back.Document(), p.Document()) {
			t.Fatalf("%s does not load as itself: %v", p.Document(), err)
		}
	})
}

// A tool that reads a destination with net/url or net/mail must reach the host that was judged.
func FuzzDestination(f *testing.F) {
	for _, seed := range []string{"https://A.test:8/p@q?r#s", "http://[::1]/", "mailto:a+b@bücher.test", "a@b.test", "b.test:80", "\x87"} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, surelyURL bool) {
		judged := destinationHost(text, surelyURL)
		if judged == "" {
			return
		}
		reached := []string{judged}
		if u, err := url.Parse(text); err == nil && u.Host != "" {
			reached = append(reached, u.Hostname())
		} else if address, err := mail.ParseAddress(text); err == nil {
			reached = append(reached, address.Address[strings.LastIndexByte(address.Address, '@')+1:])
		}
		for _, name := range reached {
			if host, _ := normalHost(name); host != judged {
				t.Fatalf("judged %q, but %q is %q", judged, name, host)
			}
		}
	})
}

func FuzzHostList(f *testing.F) {
	f.Add("*.A.test", "b.a.test")
	f.Add("a.test", "ba.test")
	f.Fuzz(func(t *testing.T, entry, name string) {
		list := hostList{}
		host, _ := normalHost(name)
		if host == "" || list.add(entry) != nil {
			return
		}
		domain, wildcard := strings.CutPrefix(entry, "*.")
		domain, _ = normalHost(domain)
		if want := wildcard && strings.HasSuffix(host, "."+domain) || !wildcard && host == domain; list.has(host) != want {
			t.Fatalf("%v has %q: want %t", list, host, want)
		}
	})
}

func FuzzUnder(f *testing.F) {
	f.Add("/a/b/../c//d", "/a/c/")
	f.Add("/ab", "/a")
	f.Add(`c:\a\..\b`, "C:/b")
	f.Fuzz(func(t *testing.T, file, dir string) {
		got, err := under(file, dir)
		if err != nil {
			return
		}
		names := func(p string) []string {
			drive, rest, _ := strings.Cut(strings.ReplaceAll(p, `\`, "/"), "/")
			return append([]string{strings.ToUpper(drive)}, strings.FieldsFunc(path.Clean("/"+rest), func(r rune) bool { return r == '/' })...)
		}
		inner, outer := names(file), names(dir)
		if want := len(inner) >= len(outer) && slices.Equal(inner[:len(outer)], outer); got != want {
			t.Fatalf("got %t for %q under %q", got, inner, outer)
		}
	})
}

// A condition sees the number that was written, or none.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"-0", "12.50", "1e19", "9007199254740993.0", "0.1e-7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var number json.Number
		if json.Unmarshal([]byte(text), &number) != nil || string(number) != text || text == "" {
			return
		}
		var seen string
		switch n := decodeNumber(text).(type) {
		case types.Int:
			seen = strconv.FormatInt(int64(n), 10)
		case types.Uint:
			seen = strconv.FormatUint(uint64(n), 10)
		case types.Double:
			seen = strconv.FormatFloat(float64(n), 'e', -1, 64)
		default:
			return
		}
		got, _ := new(big.Rat).SetString(seen)
		if want, ok := new(big.Rat).SetString(text); ok && got.Cmp(want) != 0 {
			t.Fatalf("is seen as %s", seen)
		}
	})
}

func FuzzSpend(f *testing.F) {
	f.Add([]byte(`{"amountMinor":1250,"currency":"USD","payee":"p","reference":"r"}`))
	f.Fuzz(func(t *testing.T, arguments []byte) {
		var want Spend
		if got, err := parseSpend(arguments); err == nil && (json.Unmarshal(arguments, &want) != nil || got != want || got.AmountMinor < 1) {
			t.Fatalf("got %+v, and encoding/json %+v", got, want)
		}
	})
}
