package policy_test

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"verax/policy"
)

const (
	holds      = policy.ReasonAllow
	fails      = policy.ReasonNoRule
	unclear    = policy.ReasonConditionError
	undeclared = policy.ReasonArgumentUndeclared
	ambiguous  = policy.ReasonArgumentAmbiguous
)

func expect(t *testing.T, when, schema, args string, want policy.Reason) {
	t.Helper()
	p := parse(t, fmt.Sprintf(`{"id":"r","tool":"t","when":%q}`, when))
	got := p.Judge(policy.Call{Tool: "t", Arguments: []byte(args), Schema: policy.ParseSchema([]byte(schema))})
	if got.Reason != want {
		t.Errorf("%s on %.100s: got %s, want %s (%s)", when, args, got.Reason, want, got.Why)
	}
}

func TestUnder(t *testing.T) {
	for dir, outcomes := range map[string]map[policy.Reason][]string{
		"/srv/docs/": {
			holds: {"/srv/docs", "/srv/docs/", "/srv//docs/./a", "/srv/x/../docs/a", "/srv/docs/..a", "/srv/docs/~a"},
			fails: {"/", "/srv", "/srv/docs-evil", "/srv/docs/..", "/srv/docs/a/../../b", "/../../etc"},
			unclear: {
				"", "a", "../a", "~/a", "//srv/docs/a", "/srv/docs/a\x00", `/srv/docs/..\a`, "C:/srv/docs/a",
				"/srv/DOCS/a", "/srv/docs/.. ", `/srv/docs/.."`, "file:///srv/docs/a", "/srv/docs/" + strings.Repeat("a", 4096),
			},
		},
		"/":     {holds: {"/", "/a"}},
		"/café": {holds: {"/café/a"}, unclear: {"/cafe\u0301/a"}},
		`C:\docs`: {
			holds:   {`C:\docs\a`, "c:/docs/a"},
			fails:   {`C:\docs\..\a`, `D:\docs\a`, `C:\docs2`, `C:\..\..\a`},
			unclear: {"C:docs", "/docs/a", `\\host\docs`, `C:\docs.\a`, `C:\docs\.. \a`, `C:\DOCS~1\a`, `C:\docs:x`, `C:\Docs\a`},
		},
	} {
		for want, paths := range outcomes {
			for _, path := range paths {
				args, err := json.Marshal(map[string]string{"path": path})
				if err != nil {
					t.Fatal(err)
				}
				expect(t, fmt.Sprintf("under(args.path, %q)", dir), "", string(args), want)
			}
		}
	}
}

func TestNumbersAreNeverRounded(t *testing.T) {
	for _, c := range []struct {
		when, n string
		want    policy.Reason
	}{
		{"args.n <= 100", "100", holds},
		{"args.n <= 100", "99.5", holds},
		{"args.n <= 100", "100.5", fails},
		{"args.n < 100.5", "100", holds},
		{"args.n + 1 == 101", "1.00e2", holds},
		{"args.n in [1, 2.0]", "2", holds},
		{"args.n == 0.1", "0.10", holds},
		{"args.n == 0", "-0.0", holds},
		{"args.n > 100", "1e300", holds},
		{"args.n == 9007199254740992", "9007199254740993", fails},
		{"args.n == 9007199254740993", "9007199254740993.0", holds},
		{"args.n in [9007199254740992]", "9007199254740993", fails},
		{"args.n == 18446744073709551615u", "18446744073709551615", holds},
		{"args.n == 18446744073709551615u", "18446744073709552000", unclear},
		{"args.n <= 100", "100.00000000000000001", unclear},
		{"args.n > 0", "18446744073709551617", unclear},
		{"args.n < 0", "-9223372036854775809", unclear},
		{"args.n > 0", "1e999", unclear},
		{"args.n > 0", "1e-999", unclear},
		{"args.n > 0", "1e99999999999999999999", unclear},
		{"!(100 in args.n)", "[100.00000000000000001]", unclear},
		{"!(100 in args.n + [1])", "[100.00000000000000001]", unclear},
		{"args.n == [100]", "[100.00000000000000001]", unclear},
		{"args.n == {'a': 100}", `{"a":100.00000000000000001}`, unclear},
		{"args.n.a == 1", `{"a":1,"unread":100.00000000000000001}`, holds},
		{"args.n[0] == 1", `[1,100.00000000000000001]`, holds},
	} {
		expect(t, c.when, "", `{"n":`+c.n+`}`, c.want)
	}
}

func TestValuesOfEveryKind(t *testing.T) {
	expect(t, "args.a == null && args.b == true && args.c == [] && args.d == {} && args.e.lowerAscii() == 'é/a' && !has(args.f) && tool == 't'",
		"", `{"a":null,"b":true,"c":[],"d":{},"\u0065":"\u00e9\/A"}`, holds)
}

func TestCostIsLimited(t *testing.T) {
	const when = "args.a.all(x, x in args.a)"
	expect(t, when, "", `{"a":[1,2,3]}`, holds)
	expect(t, when, "", `{"a":[`+strings.Repeat("1,", 2000)+`1]}`, unclear)
}

func TestKeysThatDifferInCase(t *testing.T) {
	for args, want := range map[string]policy.Reason{
		`{"a":{"A":1},"b":[{"a":1},{"A":1}]}`:  holds,
		`{"a":1,"a":1}`:                        ambiguous,
		`{"a":[{"b":{"key":1,"\u212aey":2}}]}`: ambiguous,
		`{"paths":1,"pathſ":2}`:                ambiguous,
		`{"straße":1,"STRASSE":2}`:             ambiguous,
		`{"id":1,"ıd":2}`:                      ambiguous,
	} {
		expect(t, "size(args) > 0 || true", "", args, want)
	}
}

func TestKeysThatTheSchemaLacks(t *testing.T) {
	const schema = `{
		"properties": {
			"free": {"type":"object","properties":{}},
			"edits": {"items":{"properties":{"old":true}}},
			"tree": {"anyOf":[{"$ref":"#/$defs/node"},{"type":"null"}]},
			"named": {"additionalProperties":{"$ref":"#/properties/tree/anyOf/0"}}},
		"allOf": [{"properties":{"extra":{}}}, {"$ref":"#"}],
		"$defs": {"node":{"properties":{"child":{"$ref":"#/$defs/node"}}}}}`
	for args, want := range map[string]policy.Reason{
		`{"free":{"x":{"y":1}},"edits":[{"old":1}],"tree":{"child":{"child":{}}},"named":{"x":{"child":{}}},"extra":1}`: holds,
		`{"x":1}`:                         undeclared,
		`{"Free":1}`:                      undeclared,
		`{"edits":[{"old":1},{"new":1}]}`: undeclared,
		`{"tree":{"child":{"x":1}}}`:      undeclared,
		`{"named":{"x":{"y":1}}}`:         undeclared,
	} {
		expect(t, "size(args) > 0", schema, args, want)
	}
	expect(t, "size(args) > 0", `{"type":"object"}`, `{"x":1}`, holds)
	expect(t, "size(args) > 0", `{"properties":`, `{"x":1}`, undeclared)
}
