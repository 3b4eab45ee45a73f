package policy_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"verax/policy"
)

const sampleRules = `
	{"id":"secret","tool":"fs.*","when":"under(args.path, '/srv/docs/secret')","mode":"deny","text":"Secrets stay shut."},
	{"id":"read","tool":"fs.read","requires":["read"],"when":"under(args.path, '/srv/docs')"},
	{"id":"stat","tool":"fs.stat"},
	{"id":"no-drop","tool":"db.drop*","mode":"deny"},
	{"id":"db","tool":"db.*","requires":["read","act"]},
	{"id":"db-late","tool":"db.query"},
	{"id":"no-root","tool":"login","when":"caller == 'root'","mode":"deny"},
	{"id":"login","tool":"login","when":"args.user == caller","keep":"hash"},
	{"id":"admin","tool":"admin","when":"'admin' in scopes"}`

func TestJudge(t *testing.T) {
	p := parse(t, sampleRules)
	schema := policy.ParseSchema([]byte(`{"properties":{"path":{},"user":{}}}`))
	var callers sync.WaitGroup
	for _, c := range []struct {
		tool, caller, scopes, args string
		reason                     policy.Reason
		rule, why                  string
		keepHash                   bool
	}{
		{"fs.read", "a", "read", `{"path":"/srv/docs/a"}`, "allow", "read", "", false},
		{"fs.read", "a", "", `{"path":"/srv/docs/a"}`, "scope-missing", "read", `"read"`, false},
		{"fs.read", "a", "read", `{"path":"/srv/docs/secret/a"}`, "rule-denied", "secret", "Secrets stay shut", false},
		{"fs.read", "a", "read", `{"path":"/srv/docs/../a"}`, "no-rule", "", "conditions", false},
		{"fs.stat", "a", "", ``, "condition-error", "secret", `"path" is missing`, false},
		{"fs.stat", "a", "", `{"path":"secret/a"}`, "condition-error", "secret", "not absolute", false},
		{"fs.stat", "a", "", `{"path":["/a"]}`, "condition-error", "secret", "type", false},
		{"fs.stat", "a", "", `{"path":"/a","file":"/b"}`, "argument-undeclared", "secret", `"file"`, false},
		{"fs.stat", "a", "", `{"PATH":"/b","path":"/a"}`, "argument-ambiguous", "secret", `"PATH"`, false},
		{"db.query", "a", "read act", `{"x":1,"X":2}`, "allow", "db", "", false},
		{"db.query", "a", "read", `{}`, "scope-missing", "db", `"act"`, false},
		{"db.drop", "a", "read act", `{}`, "rule-denied", "no-drop", "forbids", false},
		{"other", "a", "read", `{}`, "no-rule", "", "tools/list", false},
		{"login", "a", "", `{"user":"a"}`, "allow", "login", "", true},
		{"login", "a", "", `{"user":"b"}`, "no-rule", "", "conditions", true},
		{"login", "root", "", `{"user":"root"}`, "rule-denied", "no-root", "forbids", true},
		{"admin", "a", "admin", `{"x":1,"X":2}`, "allow", "admin", "", false},
	} {
		callers.Go(func() {
			got := p.Judge(policy.Call{Tool: c.tool, Caller: c.caller, Scopes: strings.Fields(c.scopes), Arguments: []byte(c.args), Schema: schema})
			if got.Reason != c.reason || got.Rule != p.Rule(c.rule) || got.KeepHash != c.keepHash ||
				(got.Mode == policy.Allow) != (c.reason == "allow") || !strings.Contains(got.Why, c.why) || strings.Contains(got.Why, "/srv") {
				t.Errorf("%+v\ngot %+v", c, got)
			}
		})
	}
	callers.Wait()
}

func TestOffers(t *testing.T) {
	p := parse(t, sampleRules)
	for ask, want := range map[string]bool{
		"fs.read read": true, "fs.read": false, "fs.stat": true, "fs.write read": false,
		"db.query read act": true, "db.query read": false, "db.drop read act": false,
		"login": true, "admin admin": true, "admin read": false, "other read": false,
	} {
		words := strings.Fields(ask)
		if got := p.Offers(words[0], words[1:]); got != want {
			t.Errorf("%s: got %v", ask, got)
		}
	}
}

func TestIndexAgreesWithAScanInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string) string {
		w := make([]byte, 1+random.IntN(5))
		for i := range w {
			w[i] = letters[random.IntN(len(letters))]
		}
		return string(w)
	}
	for range 100 {
		var rules []string
		var patterns []*regexp.Regexp
		for i := range 12 {
			tool := word("aabb*")
			rules = append(rules, fmt.Sprintf(`{"id":"%d","tool":%q}`, i, tool))
			patterns = append(patterns, regexp.MustCompile("^"+strings.ReplaceAll(tool, "*", ".*")+"$"))
		}
		p := parse(t, strings.Join(rules, ","))
		for range 50 {
			tool := word("ab")
			first := slices.IndexFunc(patterns, func(r *regexp.Regexp) bool { return r.MatchString(tool) })
			if got := p.Judge(policy.Call{Tool: tool}).Rule; got != p.Rule(fmt.Sprint(first)) {
				t.Fatalf("%s under %s: got %+v, want rule %d", tool, rules, got, first)
			}
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	call := policy.Call{
		Tool: "fs.read", Scopes: []string{"read"},
		Arguments: fmt.Appendf(nil, `{"path":"/srv/docs/guide/intro.md","head":20,"note":%q}`, strings.Repeat("x", 145)),
		Schema:    policy.ParseSchema([]byte(`{"properties":{"path":{},"head":{},"note":{}}}`)),
	}
	for _, kind := range []struct{ name, when string }{{"plain", ""}, {"under", `,"when":"under(args.path, '/srv/docs')"`}} {
		for _, count := range []int{3, 1000} {
			var rules strings.Builder
			for i := range count - 1 {
				fmt.Fprintf(&rules, `{"id":"%d","tool":"s%d.%s"},`, i, i, []string{"read", "*"}[i%2])
			}
			p := parse(b, rules.String()+`{"id":"read","tool":"fs.read","requires":["read"]`+kind.when+`}`)
			b.Run(fmt.Sprintf("%s/%d", kind.name, count), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if verdict := p.Judge(call); verdict.Mode != policy.Allow {
						b.Fatal(verdict)
					}
				}
			})
		}
	}
}
