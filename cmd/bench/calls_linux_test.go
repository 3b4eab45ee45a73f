package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"verax/cmd/internal/rig"
)

// The machine's speed drifts, so the two sides of a ratio take turns, and the median ratio counts.
const (
	turns      = 5
	turn       = 2 * time.Second
	smallBytes = 200
)

// A gateway is a body in front of the echo server.
type gateway struct {
	*rig.State
	body  *rig.Body
	calls int64 // answered so far
}

func conditional(id int) string {
	return fmt.Sprintf(`{"id":"r%d","tool":"up.echo%d","requires":["verax:read"],"when":"!args.text.startsWith('never%d')"}`, id, id%echoTools, id)
}

func newGateway(b *testing.B, upstream rig.Downstream) *gateway {
	g := &gateway{State: rig.NewState(b)}
	upstream.Prefix = "up"
	g.SetDownstream(upstream)
	g.SetRules(conditional(0))
	return g
}

func (g *gateway) serve() *gateway {
	g.body = g.Serve()
	g.body.Client(g.AgentToken()).List() // which waits for the echo server
	return g
}

func (g *gateway) load(connections, bytes int) load {
	return load{server: server{g.body.Origin + "/mcp", g.body.PID()}, connections: connections, tokens: []string{g.AgentToken()}, bytes: bytes}
}

func (g *gateway) run(b *testing.B, l load) run {
	r := l.run(b, turn)
	g.calls += r.calls
	return r
}

// verify wants every answered call in the ledger, with a row that says it went well.
func (g *gateway) verify(b *testing.B) {
	if report := g.Verify(); int64(report.Decisions) != g.calls || int64(report.Effects) != g.calls {
		b.Fatalf("%d calls were answered, and the ledger has %d decisions and %d rows", g.calls, report.Decisions, report.Effects)
	}
	g.checkOutcomes(b)
}

func (g *gateway) checkOutcomes(b *testing.B) {
	if ok := strings.Count(g.Run("log", "--outcome", "ok").Expect(0).Stdout, " up.echo"); int64(ok) != g.calls {
		b.Fatalf("%d calls were answered, and %d ended ok in the ledger", g.calls, ok)
	}
}

// beside runs a gateway and the yardstick in turn, and gives the median of each figure.
func (g *gateway) beside(b *testing.B, yardstick server, calls load, figures map[string]func(own, plain run) float64) {
	own, plain := g.load(calls.connections, calls.bytes), calls
	own.result, plain.server = calls.result, yardstick
	inTurn(b, figures, func() run { return g.run(b, own) }, func() run { return plain.run(b, turn) })
	g.verify(b)
}

func inTurn(b *testing.B, figures map[string]func(first, second run) float64, first, second func() run) {
	values := map[string][]float64{}
	for range turns {
		one, other := first(), second()
		for unit, figure := range figures {
			values[unit] = append(values[unit], figure(one, other))
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, all := range values {
		b.ReportMetric(median(all), unit)
	}
}

var throughput = map[string]func(own, other run) float64{
	"calls/s":           func(own, _ run) float64 { return own.rate },
	"yardstick-calls/s": func(_, other run) float64 { return other.rate },
	"ratio":             func(own, other run) float64 { return own.rate / other.rate },
	"cpu-µs/call":       func(own, _ run) float64 { return float64(own.cpu.Microseconds()) },
}

func startEcho(b *testing.B) (upstream rig.Downstream, yardstick server) {
	echo := startRole(b, "echo")
	return rig.Downstream{URL: echo.url}, startRole(b, "proxy", echo.url)
}

func BenchmarkCallsOverHTTP(b *testing.B) {
	upstream, yardstick := startEcho(b)
	newGateway(b, upstream).serve().beside(b, yardstick, load{connections: 64, bytes: smallBytes}, throughput)
}

func BenchmarkCallsOverStdio(b *testing.B) {
	_, yardstick := startEcho(b)
	self, err := filepath.Abs(os.Args[0])
	check(b, err)
	newGateway(b, rig.Downstream{Command: self, Args: []string{roleFlag, "echo-stdio"}}).serve().beside(b, yardstick, load{connections: 64, bytes: smallBytes}, throughput)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func BenchmarkCallsOnOneConnection(b *testing.B) {
	upstream, yardstick := startEcho(b)
	g := newGateway(b, upstream).serve()
	g.beside(b, yardstick, load{connections: 1, bytes: smallBytes}, map[string]func(own, plain run) float64{
		"ms":           func(own, _ run) float64 { return milliseconds(own.median) },
		"yardstick-ms": func(_, plain run) float64 { return milliseconds(plain.median) },
		"sync-ms":      func(_, _ run) float64 { return milliseconds(timeSync(b, g.Path("probe"))) },
		"beyond-ms": func(own, plain run) float64 {
			return milliseconds(own.median - plain.median - 2*timeSync(b, g.Path("probe")))
		},
	})
}

// timeSync writes over blocks that exist, as Pebble does in a log that it reuses.
func timeSync(b *testing.B, path string) time.Duration {
	const writes, size = 200, 1 << 10
	check(b, os.WriteFile(path, make([]byte, writes*size), 0o600))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(b, err)
	defer file.Close()
	check(b, file.Sync())
	times := make([]time.Duration, writes)
	for i := range times {
		began := time.Now()
		_, err := file.Write(corpus()[:size])
		check(b, err)
		check(b, unix.Fdatasync(int(file.Fd())))
		times[i] = time.Since(began)
	}
	return median(times)
}

func BenchmarkCallsOnASlowDisk(b *testing.B) {
	upstream, _ := startEcho(b)
	g := newGateway(b, upstream)
	l := load{server: startRole(b, "slow-body", g.Path("verax.env")), connections: 64, tokens: []string{g.AgentToken()}, bytes: smallBytes}
	inTurn(b, map[string]func(own, _ run) float64{"calls/s": throughput["calls/s"]}, func() run {
		r := g.run(b, l)
		if r.median < 2*slowSync {
			b.Fatalf("a call took %s, so it did not wait for two slow syncs", r.median)
		}
		return r
	}, func() run { return run{} })
	g.verify(b)
}

func BenchmarkCallsWhileWatched(b *testing.B) {
	upstream, _ := startEcho(b)
	alone, watched, tower := newGateway(b, upstream).serve(), newGateway(b, upstream), rig.NewWatchtower(b)
	tower.Enroll(watched.State)
	tower.Serve()
	watched.SetWatchers(tower.Watcher())
	watched.Set("VERAX_HEARTBEAT_EVERY_MS", "1000") // so that every turn has beats, and pushes
	watched.serve()
	watched.Witness()
	watched.Watchdog()
	inTurn(b, map[string]func(watched, alone run) float64{
		"cpu-ratio":  func(watched, alone run) float64 { return float64(watched.cpu) / float64(alone.cpu) },
		"rate-ratio": throughput["ratio"],
	}, func() run { return watched.runWatched(b) }, func() run { return alone.run(b, alone.load(64, smallBytes)) })
	watched.verify(b)
	alone.verify(b)
}

// runWatched counts the body's CPU until all three watchers have caught up.
func (g *gateway) runWatched(b *testing.B) run {
	l := g.load(64, smallBytes)
	cpu := cpuOf(b, l.pid)
	r := g.run(b, l)
	ended, entries := time.Now(), g.Status().Entries
	rig.WaitFor(b, "the three watchers", func() bool {
		beat, by := g.AwaitBeat(), g.Status().Cosigned // once a beat, since asking costs the body CPU
		return beat.WatchdogSeenAtMs > ended.UnixMilli() && len(by) == 2 && min(by[0].Entries, by[1].Entries) >= entries
	})
	r.cpu = (cpuOf(b, l.pid) - cpu) / time.Duration(r.calls)
	return r
}

func BenchmarkCallsUnderManyRules(b *testing.B) {
	const rules, tenants = 1000, 1000
	upstream, _ := startEcho(b)
	small, large := newGateway(b, rig.Downstream{URL: startRole(b, "echo-one").url}).serve(), newGateway(b, upstream)
	all := make([]string, rules)
	for i := range all {
		all[i] = conditional(i)
	}
	large.SetRules(all...)
	many := large.serve().load(64, smallBytes)
	many.tools, many.tokens = echoTools, make([]string, tenants)
	for i := range many.tokens {
		many.tokens[i] = large.Token(fmt.Sprint("agent", i), "verax:read")
	}
	inTurn(b, throughput, func() run { return large.run(b, many) }, func() run { return small.run(b, small.load(64, smallBytes)) })
	large.verify(b)
	small.verify(b)
}
