package rawjson

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/json/jsontext"
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func FuzzMembers(f *testing.F) {
	f.Add([]byte(` {"a" : [1, {"b":"}"}], "\u0061":"\ud800", "c\n":"\"\\" } `))
	f.Add([]byte(`{}{}`))
	f.Add([]byte(`{"\`))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, rebuilt := map[string]json.RawMessage{}, Begin(nil)
		for name, value := range Members(text) {
			got[string([]rune(string(name)))], rebuilt = value, rebuilt.Add(string(name), value)
		}
		if err := Check(text); json.Valid(text) != (err == nil) {
			t.Fatalf("encoding/json disagrees with %v", err)
		}
		var want, back map[string]json.RawMessage
		if json.Unmarshal(text, &want) != nil || want == nil {
			return
		}
		if err := json.Unmarshal(rebuilt.End(), &back); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(back, want) {
			t.Fatalf("read %q and wrote %q, want %q: %v", got, back, want, err)
		}
		for _, value := range got {
			var want string
			if got, ok := String(value); ok && (!bytes.HasPrefix(value, []byte(`"`)) || json.Unmarshal(value, &want) != nil || got != want) {
				t.Fatalf("%s is read as %q", value, got)
			}
		}
	})
}

// disagreement holds both forms, and what is refused, against the JSON library's.
func disagreement(text []byte) error {
	survey, err := NewSurvey(text, AnyDepth)
	if Check(text) != nil {
		survey.Canonical() // it must end, and no more
		return nil
	}
	exact, libraryErr := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true))
	if (err == nil) != (libraryErr == nil) {
		return fmt.Errorf("%q: %v, and the library says %v", text, err, libraryErr) //nolint:errorlint // either may be nil
	} else if err != nil {
		return nil
	}
	canonical := jsontext.Value(bytes.Clone(text))
	if err := canonical.Canonicalize(); err != nil {
		return err
	}
	hash := sha256.New()
	if survey.Hash(hash); [sha256.Size]byte(hash.Sum(nil)) != sha256.Sum256(canonical) {
		return fmt.Errorf("%q does not hash as %q", text, []byte(canonical))
	}
	if !bytes.Equal(survey.Exact(), exact) || !bytes.Equal(survey.Canonical(), canonical) || survey.Rounds == bytes.Equal(exact, canonical) {
		return fmt.Errorf("%q gives %q and %q, want %q and %q", text, survey.Exact(), survey.Canonical(), exact, []byte(canonical))
	}
	return nil
}

func FuzzSurvey(f *testing.F) {
	f.Add([]byte(`{"z":[12.50,-0,1e21,-1e999,1e-999,9007199254740993], "\ud83d\ude00":{"b":"\\u\/\u001f\n","a":{}},"\ufb33":[]}`))
	f.Add([]byte(`{"a":1,"b":"\ud800","\u0061":2}`))
	f.Add(fmt.Appendf(nil, `{"b":"%s","a":[%s1.0]}`, strings.Repeat("long", spillBytes), strings.Repeat(`{"z":"\/","y":0},`, spillBytes)))
	many := Begin(nil)
	for n := range 20 * firstLook {
		many = many.Add(fmt.Sprint(n), []byte(`{"b":1,"a":2}`))
	}
	f.Add(many.End())
	f.Add([]byte(`{"b":[{"x"],"a":"\`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := disagreement(text); err != nil {
			t.Fatal(err)
		}
	})
}

func TestFormsAreTheLibrarys(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == seed.DefValue {
		_ = seed.Value.Set("1")
	}
	pieces := rapid.SampledFrom([]string{"a", "b", "é", "\ue000", "\uffff", "😀", `\ud83d\ude00`, `\u0061`, `\u000a`, `\u0001`, `\n`, `\\`, `\"`, `\/`, "u", "}", ",", "\x7f"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 3), func(p []string) string { return `"` + strings.Join(p, "") + `"` })
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,22})(\.0{0,8}[0-9]{0,8}[0-9])?([eE][-+]?[0-9]{1,3})?`)
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		kind := rapid.SampledFrom([]string{"{}", "[]", ""}).Draw(t, "kind")
		if kind == "" || depth == 0 {
			return rapid.OneOf(text, number, rapid.SampledFrom([]string{"null", "true", `"\udc00"`, "\"\xff\""})).Draw(t, "leaf")
		}
		elements := make([]string, rapid.IntRange(0, 4).Draw(t, "elements"))
		for i := range elements {
			if elements[i] = value(t, depth-1); kind == "{}" {
				elements[i] = text.Draw(t, "name") + ": " + elements[i]
			}
		}
		return kind[:1] + strings.Join(elements, " ,\n") + kind[1:]
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text := []byte(value(t, 3))
			if err := disagreement(text); err != nil || Check(text) != nil {
				t.Fatal(err, Check(text))
			}
		}
	})
}

func TestNamesSortByUTF16(t *testing.T) {
	ascending := []rune{'a', 0x80, 0x7ff, 0x800, 0xd7ff, 0x10000, utf8.MaxRune, 0xe000, 0xefff, 0xf000, 0xffff}
	for i := range ascending[1:] {
		if low, high := string(ascending[i]), string(ascending[i+1]); compareNames([]byte("k"+low), []byte("k"+high)) >= 0 {
			t.Errorf("%+q is not before %+q", low, high)
		}
	}
}

func TestARefusalNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":[0,{"k":1,"j":2,"\u006b":3}]}`: "a key appears twice: /a/1/k",
		`{"a":["\ud800"]}`:                   `not valid JSON text at "/a/0"`,
		`[[[[]]]]`:                           "nested too deep",
	} {
		if _, err := NewSurvey([]byte(text), 3); err == nil || err.Error() != want {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}

func TestMemoryStaysInProportion(t *testing.T) {
	const count = 1 << 17
	for _, c := range []struct {
		open, each, last string
		times            float64 // the size of the text
	}{
		{"[", "1e20,", "0]", 0.25},
		{"[", `"\u00e9 is spelled as itself",`, "0]", 3}, // each is unquoted, and that is soon garbage
		{"{", `"b":0,"a":0,`, `"":0}`, 0.25},
	} {
		text := []byte(c.open + strings.Repeat(c.each, count) + c.last)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		survey, err := NewSurvey(text, AnyDepth)
		if err == nil {
			survey.Hash(sha256.New())
		}
		if runtime.ReadMemStats(&after); float64(after.TotalAlloc-before.TotalAlloc) > c.times*float64(len(text)) {
			t.Errorf("%d bytes of %s took %d", len(text), c.each, after.TotalAlloc-before.TotalAlloc)
		}
	}
}
