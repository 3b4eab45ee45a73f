package bench

import (
	"crypto/x509"
	"encoding/json/v2"
	"flag"
	"fmt"
	"net/url"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"verax/checkpoint"
	"verax/cmd/internal/rig"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/status"
)

var fleetSize = flag.Int("bodies", 10_000, "how many bodies BenchmarkFleet simulates")

const (
	period     = 10 * time.Second
	maxSilence = 20 * time.Second
	runFor     = 55 * time.Second
	// One body in stopEvery falls silent, after its second or third beat.
	stopEvery = 100
	lookEvery = 500 * time.Millisecond
)

// BenchmarkFleet has one watchtower follow a fleet over TLS. It reads memory from /proc.
func BenchmarkFleet(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // for the bodies, not the watchtower
	tower, roots := rig.NewWatchtower(b), x509.NewCertPool()
	tower.TLS = rig.NewCertificate(b, "127.0.0.1")
	// Trusting the certificate itself spares the bodies, which share these cores, a chain to check.
	roots.AppendCertsFromPEM([]byte(rig.ReadFile(b, tower.TLS.Cert)))
	pushURL, history := tower.Watcher().URL, newHistory(b, int64(runFor/period+1)*entriesPerBeat)
	var roster strings.Builder
	bodies := make([]*body, *fleetSize)
	for i := range bodies {
		bodies[i] = newBody(pushURL, roots, history)
		if i%stopEvery == 0 {
			bodies[i].stopsAfter = int64(2 + i/stopEvery%2)
		}
		fmt.Fprintf(&roster, "%s region=r%d\n", checkpoint.VerifierKey{Name: bodies[i].origin, Key: bodies[i].key.Public()}, i%8)
	}
	file := filepath.Join(rig.TempDir(b), "bodies")
	rig.WriteFile(b, file, roster.String())
	tower.Operate("enroll", "--file", file).Expect(0)
	serve := rig.Command(b, "verax-watchtower", "serve", tower.Dir, "--listen", tower.Listen, "--status-listen", tower.StatusListen,
		"--max-silence", maxSilence.String(), "--tls-cert", tower.TLS.Cert, "--tls-key", tower.TLS.Key)
	tower.Process = rig.Start(b, serve)
	tower.AwaitURL(tower.StatusURL("/healthz"))

	start := time.Now()
	var pushing errgroup.Group
	for i, body := range bodies {
		pushing.Go(func() error {
			return body.run(start.Add(period*time.Duration(i)/time.Duration(len(bodies))), start.Add(runFor))
		})
	}
	seen := watch(b, tower.StatusURL(""), start.Add(runFor))
	check(b, pushing.Wait())
	seen.report(b, bodies)
	b.ReportMetric(megabytes(serve.Process.Pid, "VmHWM"), "peak-RSS-MB")
	tower.Stop()
	b.ReportMetric((serve.ProcessState.UserTime()+serve.ProcessState.SystemTime()).Seconds()/time.Since(start).Seconds(), "cores")
	b.ReportMetric(0, "ns/op")

	key, err := checkpoint.ParseVerifierKey(tower.Watcher().Key)
	check(b, err)
	for _, body := range bodies {
		_, err := checkpoint.OpenCosignature(body.checkpoint, key.Key)
		check(b, err)
	}
}

// An observer is what someone who polls the status listener has seen.
type observer struct {
	url      string
	silentAt map[string]time.Time
	took     map[string][]time.Duration
}

func watch(b *testing.B, url string, until time.Time) *observer {
	o := &observer{url, map[string]time.Time{}, map[string][]time.Duration{}}
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for look := 0; (<-ticker.C).Before(until); look++ {
		var rows []status.Row
		text, now := o.get(b, "api", "/api/bodies"), time.Now()
		check(b, json.Unmarshal(text, &rows))
		for _, row := range rows {
			if row.State == fleet.State(fleet.Silent) && o.silentAt[row.Origin].IsZero() {
				o.silentAt[row.Origin] = now
			}
		}
		if look%10 == 0 {
			o.get(b, "page", "/")
			o.get(b, "metrics", "/metrics")
		}
	}
	return o
}

func (o *observer) get(b *testing.B, what, path string) []byte {
	start := time.Now()
	text := rig.Fetch(b, o.url+path)
	o.took[what] = append(o.took[what], time.Since(start))
	if !strings.Contains(text, "verax/") {
		b.Fatalf("%s names no body: %.300s", path, text)
	}
	return []byte(text)
}

func (o *observer) report(b *testing.B, bodies []*body) {
	for what, took := range o.took {
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1000, what+"-median-ms")
		b.ReportMetric(took[len(took)-1].Seconds()*1000, what+"-worst-ms")
	}
	var worst time.Duration
	var falseAlarms, missed, failures int
	for _, body := range bodies {
		failures += body.failures
		due := body.lastBeat.Add(maxSilence)
		// A timeline also shows an alarm that came and went between two looks.
		var detail status.Detail
		check(b, json.Unmarshal(o.get(b, "body", "/api/body?origin="+url.QueryEscape(body.origin)), &detail))
		for _, event := range detail.Timeline {
			if event.Change == fleet.Began && (event.Kind != fleet.Silent || event.AtMs < due.UnixMilli()) {
				if falseAlarms++; falseAlarms == 1 {
					b.Logf("a false alarm, %d ms from the limit: %+v", event.AtMs-due.UnixMilli(), event)
				}
			}
		}
		if seen, ok := o.silentAt[body.origin]; body.stopsAfter > 0 && ok {
			worst = max(worst, seen.Sub(due))
		} else if body.stopsAfter > 0 {
			missed++
		}
	}
	if failures+missed+falseAlarms > 0 {
		b.Fatalf("%d pushes failed, %d silences were missed, and %d alarms were false; if the cores were full, try fewer -bodies",
			failures, missed, falseAlarms)
	}
	b.ReportMetric(worst.Seconds(), "worst-delay-s")
}
