package bench

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"verax/cmd/internal/rig"
)

const million = 1_000_000

// BenchmarkAMillionCalls makes them through the endpoint, then times what users do with such a ledger.
func BenchmarkAMillionCalls(b *testing.B) {
	upstream, _ := startEcho(b)
	g := newGateway(b, upstream).serve()
	first := g.body.Client(g.AgentToken()).Call("up_echo0", `{"text":"first"}`).Ref
	g.calls = 1 + g.load(64, smallBytes).runWhile(b, func(calls int64) bool { return calls < million }).calls
	b.ReportMetric(float64(bytesBelow(b, g.Path("ledger")))/float64(g.calls), "disk-B/call")

	for want, command := range map[string][]string{
		"up.echo0": {"explain", first}, "No call": {"pending"}, "running": {"status"}, " ok ": {"log", "--last", "100"},
	} {
		b.ReportMetric(medianTime(func() {
			if output := g.Run(command[0], command[1:]...).Expect(0).Stdout; !strings.Contains(output, want) {
				b.Fatalf("%s: want %q in %.1000s", command[0], want, output)
			}
		}), command[0]+"-ms")
	}
	starts := make([]time.Duration, turns)
	for i := range starts {
		g.body.Stop()
		began := time.Now()
		g.body = g.Serve()
		starts[i] = time.Since(began)
	}
	b.ReportMetric(milliseconds(median(starts)), "start-ms")
	g.body.Client(g.AgentToken()).List()
	time.Sleep(turn)
	b.ReportMetric(megabytes(g.body.PID(), "VmRSS"), "idle-MB")

	empty := newGateway(b, upstream).serve()
	inTurn(b, map[string]func(full, empty run) float64{"rate-ratio": throughput["ratio"]},
		func() run { return g.run(b, g.load(64, smallBytes)) }, func() run { return empty.run(b, empty.load(64, smallBytes)) })
	empty.verify(b)
	g.timeVerify(b)
	g.checkOutcomes(b)
}

func (g *gateway) timeVerify(b *testing.B) {
	before := signaturesASecond()
	began := time.Now()
	verify := rig.Start(b, rig.Command(b, "verax", "verify", g.Dir))
	// The usage that wait reports would start from this process's own peak.
	var peak float64
	for ; !verify.Exited(); time.Sleep(50 * time.Millisecond) {
		peak = max(peak, megabytes(verify.PID(), "VmHWM"))
	}
	rate := float64(g.calls) / time.Since(began).Seconds()
	if verify.Wait().Expect(0); !strings.Contains(verify.Stdout(), fmt.Sprintf("effect rows: %d,", g.calls)) {
		b.Fatalf("%d calls were answered, and verify says %s", g.calls, verify.Stdout())
	}
	b.ReportMetric(rate, "verify-calls/s")
	b.ReportMetric(rate/((before+signaturesASecond())/2), "verify-ratio")
	b.ReportMetric(peak, "verify-MB")
}

// megabytes reads a figure of a process's memory, which is 0 once it has gone.
func megabytes(pid int, name string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	kilobytes, _ := strconv.ParseFloat(string(bytes.TrimSpace(between(status, name+":", "k"))), 64)
	return kilobytes * 1024 / 1e6
}

// signaturesASecond is how many the standard library checks on all cores.
func signaturesASecond() float64 {
	const each = 50_000
	public, private, _ := ed25519.GenerateKey(nil) // it never fails
	message := corpus()[:600]
	signature := ed25519.Sign(private, message)
	var cores sync.WaitGroup
	began := time.Now()
	for range runtime.NumCPU() {
		cores.Go(func() {
			for range each {
				ed25519.Verify(public, message, signature)
			}
		})
	}
	cores.Wait()
	return float64(each*runtime.NumCPU()) / time.Since(began).Seconds()
}

func medianTime(do func()) float64 {
	times := make([]time.Duration, turns)
	for i := range times {
		began := time.Now()
		do()
		times[i] = time.Since(began)
	}
	return milliseconds(median(times))
}

func bytesBelow(b *testing.B, dir string) (total int64) {
	check(b, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil { // else a compaction has just removed it
				total += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return err
	}))
	return total
}
