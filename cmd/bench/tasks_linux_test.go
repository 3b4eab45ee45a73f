package bench

import (
	"cmp"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"verax/cmd/internal/rig"
)

// A task is something that a user does. Its texts may hold a site's $words.
type task struct {
	name string
	do   action
	// want is part of the output.
	want string
	// before is not timed.
	before func(*site)
}

// An action gives its output, and how long a user waited for it.
type action func(*testing.B, *site) (string, time.Duration)

// A want can name the end of the output. A log with no lines ends with its heading.
const (
	end     = "\x00"
	noLines = "REF\n" + end
)

var tasks = []task{
	{"version", program("verax --version", 0), "verax", nil},
	{"init", program("verax init --local $new", 0), "Made", nil},
	{"demo", program("verax demo", 0), "every allow has its row", nil},
	{"install-dry-run", program("verax install --dry-run --unsigned --port $port --policy $dir/policy.json", anyExit), "add the account", nil},
	{"uninstall-dry-run", program("verax uninstall --dry-run", anyExit), "Nothing was changed", nil},
	{"token", program("verax token $dir --sub other --scope verax:read", 0), "eyJ", nil},
	{"connect", program("verax connect $dir", 0), "claude mcp add", nil},
	{"doctor", program("verax doctor $dir", anyExit), "holds its signed head", nil},
	{"keys", program("verax keys $dir", 0), "$origin", nil},
	{"policy-check", program("verax policy check $dir", 0), "valid", nil},
	{"downstream-list", program("verax downstream list $dir", 0), "shelf", nil},
	{"status", program("verax status $dir", 0), "running", nil},
	{"pending", program("verax pending $dir", 0), "$last", nil},
	{"operator-list", program("verax operator list $dir", 0), "No passkey", nil},
	{"inbox", program("verax inbox $dir --sub local-agent", 0), "$message", nil},
	{"outbox", program("verax outbox $dir --sub local-agent", 0), "$message", nil},
	{"watchdog-once", program("verax-watchdog $dir --once --key-dir $keys", 0), `"live"`, nil},

	{"log", program("verax log $dir", 0), "$last", nil},
	{"log-json", program("verax log $dir --json", 0), "$last", nil},
	{"log-last", program("verax log $dir --last 100", 0), "$last", nil},
	{"log-since", program("verax log $dir --since 1h", 0), "$last", nil},
	{"log-until", program("verax log $dir --until 1h", 0), noLines, nil},
	{"log-tool", program("verax log $dir --tool message.*", 0), "$ref", nil},
	{"log-decision", program("verax log $dir --decision defer", 0), "$last", nil},
	{"log-outcome", program("verax log $dir --outcome ok", 0), "$ref", nil},
	{"log-caller-none", program("verax log $dir --caller nobody", 0), noLines, nil},
	{"log-last-none", program("verax log $dir --caller nobody --last 10", 0), noLines, nil},
	{"log-bundle", program("verax log $bundle", 0), "$last", nil},
	{"explain", program("verax explain $dir $ref", 0), "message.read", nil},
	{"explain-bundle", program("verax explain $bundle $ref", 0), "message.read", nil},
	{"verify", program("verax verify $dir", 0), "every allow has its row", nil},
	{"verify-bundle", program("verax verify $bundle", 0), "every allow has its row", nil},
	{"export", program("verax export $dir --out $new", 0), "without arguments", nil},
	{"export-arguments", program("verax export $dir --out $new --with-arguments", 0), "with arguments", nil},
	{"export-ref", program("verax export $dir --out $new --ref $ref", 0), "$ref", nil},
	{"reconcile", program("verax reconcile $dir $statement", 3), "(ghosts: $ghosts, authorized but unpaid: 0)", nil},
	{"backup", program("verax backup $dir --out $new", 0), "Backed up", nil},
	{"recover", program("verax recover $copy", 0), "The new origin", func(s *site) {
		s.words["copy"] = s.word("new")
		s.Run("backup", "--out", s.words["copy"]).Expect(0)
	}},
	{"witness", catchUp, "caught-up", nil},

	{"initialize", post(`"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`), "serverInfo", nil},
	{"tools-list", post(`"tools/list"`), "$listed", nil},
	{"refused", call("no.such", `{"text":"$item"}`), "denied:no-rule", nil},
	{"held", call("spend", `{"amountMinor":1,"currency":"USD","payee":"acme","reference":"$n"}`), "deferred:", nil},
	{"ref-replay", call("memory.get", `{"id":"kept","_ref":"again"}`), "$item", nil},
	{"memory-put", call("memory.put", `{"id":"kept","body":"$item","source":{},"validUntilMs":4102444800000}`), "versionHash", nil},
	{"memory-get", call("memory.get", `{"id":"kept"}`), "$item", nil},
	{"message-read", call("message.read", `{}`), "$message", nil},
	{"message-send", call("message.send", `{"to":"a@example.com","text":"$message"}`), "queued", nil},
	{"audit-explain", call("audit.explain", `{"ref":"$ref"}`), "trustRoot", nil},
	{"401", request(http.StatusUnauthorized, "/mcp", `{}`, func(s *site) *rig.Client { return s.body.Client(s.AgentToken() + "x") }), "invalid_token", nil},
	{"healthz", request(http.StatusOK, "/healthz", "", asAgent), `"ok":true`, nil},
	{"metadata", request(http.StatusOK, "/.well-known/oauth-protected-resource", "", asAgent), "resource", nil},
	{"metrics", request(http.StatusOK, "/metrics", "", func(s *site) *rig.Client {
		return s.body.Metrics().Client(strings.TrimSpace(rig.ReadFile(s.b, s.Path("metrics.token"))))
	}), "verax_", nil},

	{"approve", program("verax approve $dir $hold --from-script", 0), "Approved", nil},
	{"reject", program("verax reject $dir $hold", 0), "Rejected", nil},
	{"halt", program("verax halt $dir", 0), "the body has recorded it", func(s *site) { s.Run("resume", "--from-script") }},
	{"resume", program("verax resume $dir --from-script", 0), "Resumed", func(s *site) { s.Run("halt").Expect(0) }},
	{"revoke", program("verax revoke $dir token$n", 0), "Revoked", nil},
	{"maintenance", program("verax maintenance $dir --for 1m", 0), "Maintenance until", nil},
	{"inbox-put", program("verax inbox $dir --sub local-agent --put $message", 0), "Put message", nil},
	{"reload", program("verax reload $dir", 0), "Reloaded", nil},
	{"downstream-pin", program("verax downstream pin $dir shelf --from-script", 0), "Pinned", (*site).changeTools},
	{"downstream-add", program("verax downstream add $dir added$n --url $shelf --allow tool0", 0), "tool0", nil},

	{"tower-init", program("verax-watchtower init $new", 0), "verax-watchtower/", nil},
	{"tower-status", program("verax-watchtower status $tower", anyExit), "$watched", nil},
	{"tower-head", program("verax-watchtower head $tower $watched", 0), "$watched\n100\n", nil},
	{"tower-report", program("verax-watchtower report $tower $watched", 0), "$watched", nil},
	{"tower-report-check", program("verax-watchtower report --check $report --key $tower/watchtower.vkey", 0), "$watched", nil},
	{"tower-checkpoint", fetch("$pushes/$watchedHash/checkpoint"), "$watched\n100\n", nil},
	{"tower-body-page", fetch("$statuses/body?origin=$watched"), "$watched", nil},
	{"tower-api-body", fetch("$statuses/api/body?origin=$watched"), "$watched", nil},
	{"tower-api-report", fetch("$statuses/api/report?origin=$watched"), "$watched", nil},
	{"tower-mute", program("verax-watchtower mute $tower $watched --for 1h", 0), "muted until", nil},
	{"tower-ack", program("verax-watchtower ack $tower $watched", 0), "acknowledged", (*site).forkOne},
	{"tower-retire", program("verax-watchtower retire $tower $watched", 0), "retired", func(s *site) { s.enrollOne() }},
	{"tower-enroll", program("verax-watchtower enroll $tower --file $roster", 0), "enrolled", (*site).writeRoster},
}

// BenchmarkTasks gives each task's median time on each size of site. A slow one gets fewer turns.
func BenchmarkTasks(b *testing.B) {
	var sites []*site
	for _, of := range sizes {
		sites = append(sites, newSite(b, of))
	}
	for _, t := range tasks {
		b.Run(t.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			for _, s := range sites {
				var times []time.Duration
				for began := time.Now(); len(times) < turns && time.Since(began) < time.Second; {
					times = append(times, t.time(b, s))
				}
				b.ReportMetric(milliseconds(median(times)), s.name+"-ms")
			}
		})
	}
}

func (t task) time(b *testing.B, s *site) time.Duration {
	if t.before != nil {
		t.before(s)
	}
	output, took := t.do(b, s)
	if want := s.expand(t.want); !strings.Contains(output+end, want) {
		b.Fatalf("%s: want %.100q in %.1000s", s.name, want, output)
	}
	return took
}

// anyExit is for a command whose exit code depends on the machine, or on the time.
const anyExit = -1

func program(line string, exit int) action {
	return func(b *testing.B, s *site) (string, time.Duration) {
		words := strings.Fields(line)
		for i := range words {
			words[i] = s.expand(words[i])
		}
		out, err := os.Create(s.word("new"))
		check(b, err)
		defer out.Close()
		cmd := rig.Command(b, words[0], words[1:]...)
		cmd.Stdout, cmd.Stderr = out, out
		began := time.Now()
		err = cmd.Run() // rig.Start would add up to 5 ms of polling
		took, output := time.Since(began), rig.ReadFile(b, out.Name())
		if exit != anyExit && cmd.ProcessState.ExitCode() != exit {
			b.Fatalf("%s: want exit %d, got %v: %.1000s", s.name, exit, err, output)
		}
		return output, took
	}
}

// catchUp has a new witness check the whole ledger.
func catchUp(b *testing.B, s *site) (string, time.Duration) {
	cmd := rig.Command(b, "verax", "witness", s.Dir, "--key-dir", s.word("new"))
	began := time.Now()
	witness := rig.Start(b, cmd)
	rig.WaitFor(b, "the witness", func() bool { return witness.Exited() || strings.Contains(witness.Stdout(), "caught-up") })
	took := time.Since(began)
	witness.Stop()
	return witness.Stdout(), took
}

func fetch(url string) action {
	return func(b *testing.B, s *site) (string, time.Duration) {
		began := time.Now()
		return rig.Fetch(b, s.expand(url)), time.Since(began)
	}
}

func asAgent(s *site) *rig.Client { return s.agent }

func call(tool, arguments string) action {
	return post(`"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}`)
}

func post(method string) action {
	return request(http.StatusOK, "/mcp", `{"jsonrpc":"2.0","id":1,"method":`+method+`}`, asAgent)
}

// request is a POST if it has a message. Its time includes the client's own reading of the answer.
func request(status int, path, message string, client func(*site) *rig.Client) action {
	return func(_ *testing.B, s *site) (string, time.Duration) {
		c, text := client(s), s.expand(message)
		began := time.Now()
		var answer rig.Answer
		if text == "" {
			answer = c.Get(path)
		} else {
			answer = c.PostTo(path, text)
		}
		took := time.Since(began)
		return cmp.Or(answer.Header.Get("WWW-Authenticate"), answer.Expect(status).Body), took
	}
}
