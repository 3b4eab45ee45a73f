package bench

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"verax/body/config"
	"verax/body/operator"
	"verax/checkpoint"
	"verax/cmd/internal/rig"
)

// A size says how much of everything a site has.
type size struct {
	name                                                        string
	calls, rules, tools, holds, spends, messages, items, bodies int
	itemBytes, messageBytes                                     int
}

var sizes = []size{
	{name: "small", calls: 10, tools: 1, holds: 2 * turns, spends: 3, messages: 1, items: 1, bodies: 1, itemBytes: 100, messageBytes: 100},
	{
		name: "large", calls: 100_000, rules: 1000, tools: 500, holds: 5000, spends: 500, messages: 990, items: 1000, bodies: 10_000,
		itemBytes: 500_000, messageBytes: 4000,
	},
}

const (
	holdsPerTenant = 100
	// builtInRules let an agent see the six built-in tools.
	builtInRules = `{"id":"memory","tool":"memory.*"},{"id":"message","tool":"message.*"},{"id":"explain","tool":"audit.explain"},
		{"id":"pay","tool":"spend","mode":"approve","spend":{"maxAmountMinor":99999,"currency":"USD","payees":["acme"],"dailyMaxMinor":999999999}}`
)

// A site is a body that has been in use, and a watchtower.
type site struct {
	size
	*rig.State
	b        *testing.B
	body     *rig.Body
	agent    *rig.Client
	operator operator.Client
	tower    *rig.Watchtower
	scratch  string
	// words are the values of $name in a table's texts.
	words   map[string]string
	waiting []string // holds
	serial  int
	// edition changes the description of each of the shelf's tools.
	edition atomic.Int64
	servers []rig.Downstream
}

func newSite(b *testing.B, of size) *site {
	s := &site{size: of, State: rig.NewState(b), b: b, scratch: rig.TempDir(b)}
	s.operator = operator.Client{Dir: config.Dir(s.Dir), FromScript: true}
	s.words = map[string]string{
		"dir": s.Dir, "origin": s.Origin(), "bundle": s.word("new"), "keys": s.word("new"),
		"item": string(prose(2, s.itemBytes)), "message": string(prose(3, s.messageBytes)),
		"port": strings.TrimPrefix(rig.FreeAddress(b), "127.0.0.1:"),
	}
	s.serve()
	s.makeCalls()
	s.makeSpends()
	s.fillStores()
	s.makeHolds()
	s.Run("export", "--out", s.words["bundle"], "--with-arguments").Expect(0)
	s.watch()
	return s
}

// word gives $n, $new (a path) and $hold anew each time.
func (s *site) word(name string) (value string) {
	switch s.serial++; name {
	case "n":
		return fmt.Sprint(s.serial)
	case "new":
		return filepath.Join(s.scratch, fmt.Sprint(s.serial))
	case "hold":
		value, s.waiting = s.waiting[0], s.waiting[1:]
		return value
	}
	if s.words[name] == "" {
		s.b.Fatalf("$%s has no value", name)
	}
	return s.words[name]
}

func (s *site) expand(text string) string { return os.Expand(text, s.word) }

func (s *site) serve() {
	shelf := httptest.NewServer(http.HandlerFunc(s.serveShelf))
	s.b.Cleanup(shelf.Close)
	s.servers = []rig.Downstream{{Prefix: "shelf", URL: shelf.URL}}
	s.words["shelf"], s.words["listed"] = shelf.URL, "memory_get"
	rules := []string{builtInRules}
	for i := range s.rules {
		rules = append(rules, conditional(i))
	}
	if s.rules > 0 {
		s.words["listed"] = fmt.Sprint("up_echo", echoTools-1)
		s.servers = append(s.servers, rig.Downstream{Prefix: "up", URL: startRole(s.b, "echo").url})
	}
	s.SetDownstream(s.servers...)
	s.SetRules(rules...)
	s.Set("VERAX_HOLD_WAIT_MS", "0")
	s.Set("VERAX_METRICS_BIND", "127.0.0.1:0")
	s.Set("VERAX_MEMORY_QUOTA_BYTES", "16777216")
	s.body = s.Serve()
	s.agent = s.body.Client(s.AgentToken())
	s.agent.List() // which waits for the servers
}

// serveShelf lists tools with descriptions and schemas as long as real ones.
func (s *site) serveShelf(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body) // the body reports what it makes of the answer
	answer := echo(nil, request)
	if head, _, isList := bytes.Cut(answer, []byte(`{"name":"echo0"`)); isList {
		tools := make([]string, s.tools)
		for i := range tools {
			tools[i] = fmt.Sprintf(`{"name":"tool%d","description":"%s, edition %d","inputSchema":{"type":"object","properties":{"path":{"type":"string","description":"%s"}}}}`,
				i, prose(uint64(i), 600), s.edition.Load(), prose(uint64(i), 200))
		}
		answer = fmt.Appendf(head, "%s]}}", strings.Join(tools, ","))
	}
	if w.Header().Set("Content-Type", "application/json"); answer == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	_, _ = w.Write(answer)
}

// changeTools has the body meet the shelf again, with every tool changed.
func (s *site) changeTools() {
	s.servers[0].TimeoutMs = 10_000 + int(s.edition.Add(1))
	s.SetDownstream(s.servers...)
	s.Run("reload")
	s.agent.List()
}

func (s *site) makeCalls() {
	first := s.agent.Call("message.read", `{}`)
	first.Allowed()
	s.words["ref"] = first.Ref
	if s.rules == 0 {
		for range s.calls {
			s.agent.Call("message.read", `{}`).Allowed()
		}
		return
	}
	l := load{server: server{s.body.Origin + "/mcp", s.body.PID()}, connections: 64, tokens: []string{s.AgentToken()}, tools: echoTools, bytes: smallBytes}
	l.runWhile(s.b, func(calls int64) bool { return calls < int64(s.calls) })
}

func payment(minor int) string {
	return fmt.Sprintf(`{"amountMinor":%d,"currency":"USD","payee":"acme","reference":"invoice"}`, minor)
}

// makeSpends also writes a statement, in which each spend lies among 19 other charges.
func (s *site) makeSpends() {
	statement, today := []byte("Date,Description,Debit,Credit,Currency\n"), time.Now().UTC().Format(time.DateOnly)
	for i := 1; i <= s.spends; i++ {
		_, err := operator.Approve.Call(s.b.Context(), s.operator, uuid.MustParse(s.agent.Call("spend", payment(100*i)).Deferred()))
		check(s.b, err)
		s.agent.Call("spend", payment(100*i)).Allowed()
		statement = fmt.Appendf(statement, "%s,ACME,%d.00,,USD\n", today, i)
		for other := range 19 {
			statement = fmt.Appendf(statement, "%s,%s,%d.%02d,,USD\n", today, prose(uint64(20*i+other), 24), i, other)
		}
	}
	s.words["statement"], s.words["ghosts"] = s.word("new")+".csv", fmt.Sprint(19*s.spends)
	rig.WriteFile(s.b, s.words["statement"], string(statement))
}

func (s *site) fillStores() {
	tenant, err := operator.AskTenantOf.Call(s.b.Context(), s.operator, "local-agent")
	check(s.b, err)
	for range s.messages {
		s.agent.Call("message.send", s.expand(`{"to":"a@example.com","text":"$message"}`)).Allowed()
		_, err := operator.PutMail.Call(s.b.Context(), s.operator, operator.Letter{Tenant: tenant.Key, Text: s.words["message"]})
		check(s.b, err)
	}
	for range s.items {
		s.agent.Call("memory.put", s.expand(`{"id":"$n","body":"a note","source":{},"validUntilMs":4102444800000}`)).Allowed()
	}
	s.agent.Call("memory.put", s.expand(`{"id":"kept","body":"$item","source":{},"validUntilMs":4102444800000}`)).Allowed()
}

func (s *site) makeHolds() {
	for len(s.waiting) < s.holds {
		client := s.body.Client(s.Token(s.expand("agent$n"), "verax:read"))
		for _, flight := range client.BeginAll(min(s.holds, holdsPerTenant), "spend", func(i int) string { return payment(1 + i) }) {
			s.waiting = append(s.waiting, flight.Wait().Deferred())
		}
	}
	s.words["last"] = s.waiting[len(s.waiting)-1]
}

// watch starts a watchtower, which has heard from one of its bodies.
func (s *site) watch() {
	s.tower = rig.NewWatchtower(s.b)
	s.words["tower"], s.words["pushes"], s.words["statuses"] = s.tower.Dir, s.tower.Watcher().URL, s.tower.StatusURL("")
	s.writeRoster()
	s.tower.Operate("enroll", "--file", s.words["roster"]).Expect(0)
	s.tower.Serve()
	s.enrollOne()
	s.words["report"] = s.word("new")
	rig.WriteFile(s.b, s.words["report"], s.tower.Operate("report", s.words["watched"]).Expect(0).Stdout)
}

func (s *site) writeRoster() {
	var roster []byte
	for i := range s.bodies {
		key := checkpoint.GenerateKey().Public()
		roster = fmt.Appendf(roster, "%s region=r%d\n", checkpoint.VerifierKey{Name: "verax/" + key.ID().String(), Key: key}, i%8)
	}
	s.words["roster"] = s.word("new")
	rig.WriteFile(s.b, s.words["roster"], string(roster))
}

// enrollOne makes $watched a new body that has pushed a head.
func (s *site) enrollOne() *body {
	one := newBody(s.tower.Watcher().URL, x509.NewCertPool(), newHistory(s.b, entriesPerBeat))
	s.tower.Operate("enroll", checkpoint.VerifierKey{Name: one.origin, Key: one.key.Public()}.String()).Expect(0)
	check(s.b, one.push(1))
	s.words["watched"], s.words["watchedHash"] = one.origin, fmt.Sprintf("%x", sha256.Sum256([]byte(one.origin)))
	return one
}

// forkOne has a new $watched show a second history.
func (s *site) forkOne() {
	one := s.enrollOne()
	slices.Reverse(one.history)
	check(s.b, one.push(1))
}
