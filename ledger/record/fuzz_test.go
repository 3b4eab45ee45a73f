package record

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"testing"
)

// fuzzOneEncoding requires that whatever parse accepts is written back byte for byte.
func fuzzOneEncoding[T any](f *testing.F, parse func([]byte) (T, error), encode func(T) ([]byte, error), seeds ...T) {
	f.Helper()
	for _, seed := range seeds {
		raw, err := encode(seed)
		if _, parseErr := parse(raw); err != nil || parseErr != nil {
			f.Fatal(err, parseErr)
		}
		f.Add(raw)
		f.Add(append(bytes.Clone(raw), ' '))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if value, err := parse(raw); err == nil {
			if again, err := encode(value); err != nil || !bytes.Equal(again, raw) {
				t.Fatalf("accepted a second spelling of %q: %v", again, err)
			}
		}
	})
}

func FuzzDecision(f *testing.F) {
	some := Sum(nil)
	fuzzOneEncoding(f, ParseDecision, (*Decision).Payload,
		&Decision{Tool: "t", RequestHash: some, PolicyHash: some, Verdict: Deny, AtMs: 1 << 40},
		&Decision{Tool: "t", RequestHash: some, PolicyHash: some, Verdict: Allow, Ref: "r", EffectHash: some, EffectClass: "t", Prev: some})
}

func FuzzEffects(f *testing.F) {
	fuzzOneEncoding(f, ParseEffects, func(e *Effects) ([]byte, error) { return e.Payload(), nil },
		&Effects{Index: 3, Rows: []Row{{Outcome: OK, AtMs: 5}, {Outcome: NotRun}}})
}

func FuzzControl(f *testing.F) {
	var seeds []*Control
	for _, action := range []Action{
		&Genesis{}, &Start{GapMs: new(int64(1))}, &Stop{}, &Policy{Document: []byte(`{"n":1.0}`)}, &Downstreams{Servers: []Server{{}}},
		&Approve{}, &Halt{Signed: []byte("s")}, &Resume{Halts: []int64{1}}, &Revoke{}, &Throttled{}, &Mail{}, &Maintenance{}, &Watcher{},
	} {
		seeds = append(seeds, &Control{Actor: Body(), Action: action})
	}
	fuzzOneEncoding(f, ParseControl, (*Control).Payload, seeds...)
}

func FuzzContext(f *testing.F) {
	fuzzOneEncoding(f, ParseContext, (*Context).Bytes, &Context{},
		&Context{Caller: "é", Scopes: []string{"s"}, Hold: [16]byte{1}, Inputs: []Input{{}}, Spend: &Spend{AmountMinor: 5}})
}

func FuzzHash(f *testing.F) {
	fuzzOneEncoding(f, func(text []byte) (Hash, error) { return ParseHash(string(text)) }, Hash.MarshalText, Sum(nil))
}

// Each form of the arguments must mean to another JSON reader what was sent, digit for digit.
func FuzzArguments(f *testing.F) {
	f.Add([]byte("{\"z\":[12.50,-0,1e21,9007199254740993],\r\n\"\\u0061\":{\"b\":\"\\n\"}}"))
	f.Add([]byte(`{"n":[1,0.5,true,null]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		a, err := ParseArguments(text)
		if err != nil {
			return
		}
		decode := func(form []byte) (value any) {
			decoder := stdjson.NewDecoder(bytes.NewReader(form))
			decoder.UseNumber()
			if err := decoder.Decode(&value); err != nil || !stdjson.Valid(form) {
				t.Fatalf("%q is not one JSON value: %v", form, err)
			}
			return value
		}
		if sent := decode(text); !reflect.DeepEqual(sent, decode(a.Line)) || !reflect.DeepEqual(sent, decode(a.Exact)) || bytes.ContainsAny(a.Line, "\r\n") {
			t.Fatalf("became %q and %q", a.Line, a.Exact)
		}
		if canonical, err := Canonical(text); err != nil || !bytes.Equal(canonical, a.canonical) {
			t.Fatalf("hashed as %q, and RFC 8785 gives %q: %v", a.canonical, canonical, err)
		}
		if kept, err := ParseArguments(a.Exact); err != nil || kept.Hashes("t") != a.Hashes("t") {
			t.Fatalf("%q hashes differently when it is read back: %v", a.Exact, err)
		}
	})
}
