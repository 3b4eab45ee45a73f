package policy_test

import (
	"encoding/json/v2"
	"testing"

	"verax/policy"
)

const blocked = policy.ReasonEgressBlocked

func egressPolicy(t *testing.T) *policy.Policy {
	t.Helper()
	return parseWith(t, `"egress":["Ok.test","*.sub.test","bücher.test","strasse.test","xn--fa-hia.test","192.0.2.1","2001:db8::1"]`, `
		{"id":"any","tool":"x.send","egress":true},
		{"id":"named","tool":"x.mail","egress":["rcpt","cc"],"when":"size(args) < 9","mode":"approve"}`)
}

func TestDestinations(t *testing.T) {
	p := egressPolicy(t)
	for want, destinations := range map[policy.Reason][]string{
		holds: {
			"OK.test", "ok.test:443", "a.b+c@ok.test", "mailto:a@ok.test", "HTTPS://OK.TEST", "http://ok.test:8080/a,b?c=https://d.test/%40#e",
			"a.sub.test", "r3---a.b.sub.test", "BÜCHER.test", "a@xn--bcher-kva.test", "ｏｋ。test", "xn--fa-hia.test",
			"192.0.2.1", "http://192.0.2.1:81/", "2001:DB8:0::1", "https://[2001:db8::1]:8443/",
		},
		blocked: {
			"", "evil.test", "ok.test.evil.test", "a.ok.test", "evilok.test", "sub.test", ".sub.test", "a..sub.test", "evilsub.test", "*.sub.test", "-a.sub.test",
			"a@ok.test, b@evil.test", "b@evil.test,a@ok.test", "a@ok.test;b@ok.test", "b,a@ok.test", "A <a@ok.test>", "a@ok.test(b@evil.test)",
			"b%evil.test@ok.test", "evil.test!b@ok.test", `"b@evil.test"@ok.test`, "b@evil.test@ok.test", "@evil.test:a@ok.test", "@ok.test", "-oa@ok.test",
			"evil.test/@ok.test", "evil.test#@ok.test", "a@ok.test:25", "a@192.0.2.1", "a@[192.0.2.1]",
			"mailto:a@ok.test?cc=b@evil.test", "mailto:b%40evil.test,a@ok.test", "mailto:ok.test",
			" ok.test", "ok.test\n", "a@ok.test\r\nBcc: b@evil.test", "o\tk.test", "o\u00adk.test", "ok.test\x00", "https://ok.test/\u2028",
			"https://ok.test@evil.test/", "https://evil.test@ok.test/", "https://ok.test:1@evil.test", `https://ok.test\@evil.test`, `https://evil.test\.sub.test`,
			"https://ok.test#@evil.test", "https://ok.test?@evil.test", "https://evil.test#.sub.test", "https://evil.test%2f.sub.test", "https://evil.test／.sub.test",
			"https://ok.test/,https://evil.test/", "https:ok.test", "https:///ok.test", "//ok.test", "ok.test/a", "ftp://ok.test", "file://ok.test/a", "httpſ://ok.test",
			"ok.test.", "https://ok.test./", "ok.test:", "ok.test:0", "ok.test:65536", "ok.test:+1", "ok.test:evil.test",
			"straße.test", "faß.test", "оk.test", "xn--ok-.test",
			"192.0.2.2", "192.0.2.01", "0xc0.0.2.1", "3221225985", "[192.0.2.1]", "[::ffff:192.0.2.1]", "[2001:db8::1%25a]", "http://2001:db8::1:80/", "[ok.test]",
		},
	} {
		for _, destination := range destinations {
			for _, name := range []string{"to", "url", "host"} {
				args, err := json.Marshal(map[string]string{name: destination})
				if err != nil {
					t.Fatal(err)
				}
				if got := p.Judge(policy.Call{Tool: "x.send", Arguments: args}); got.Reason != want {
					t.Errorf("%s: got %s, want %s", args, got.Reason, want)
				}
			}
		}
	}
}

func TestEgressArguments(t *testing.T) {
	p := egressPolicy(t)
	const missing = policy.ReasonEgressHostMissing
	schema := policy.ParseSchema([]byte(`{"properties":{"to":{},"url":{},"URL":{},"text":{},"rcpt":{},"cc":{}}}`))
	for _, c := range []struct {
		tool, args string
		want       policy.Reason
	}{
		{"x.send", ``, missing},
		{"x.send", `{"text":"ok.test","to":[],"url":null}`, missing},
		{"x.send", `{"to":["a@ok.test","b@ok.test"],"url":null}`, holds},
		{"x.send", `{"to":["a@ok.test","b@evil.test"]}`, blocked},
		{"x.send", `{"to":"a@ok.test","url":"https://evil.test"}`, blocked},
		{"x.send", `{"to":[["a@ok.test"]]}`, blocked},
		{"x.send", `{"to":"a@ok.test","url":{"host":"evil.test"}}`, blocked},
		{"x.send", `{"to":1}`, blocked},
		{"x.send", `{"url":"https://ok.test/@evil.test"}`, holds},
		{"x.send", `{"to":"https://ok.test/@evil.test"}`, blocked},
		{"x.send", `{"to":"a@ok.test","TO":"b@evil.test"}`, ambiguous},
		{"x.send", `{"to":"a@ok.test","URL":"https://evil.test"}`, ambiguous},
		{"x.send", `{"to":"a@ok.test","bcc":"b@evil.test"}`, undeclared},
		{"x.mail", `{"to":"a@ok.test"}`, missing},
		{"x.mail", `{"rcpt":"a@ok.test"}`, policy.ReasonApprovalRequired},
		{"x.mail", `{"rcpt":"a@ok.test","cc":["b@evil.test"]}`, blocked},
	} {
		if got := p.Judge(policy.Call{Tool: c.tool, Arguments: []byte(c.args), Schema: schema}); got.Reason != c.want {
			t.Errorf("%+v: got %s", c, got.Reason)
		}
	}
}
