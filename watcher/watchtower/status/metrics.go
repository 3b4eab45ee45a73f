package status

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"verax/watcher/watchtower/fleet"
)

const scrapeTimeout = 10 * time.Second

func (s *server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), fleetCollector{s})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// A fleetCollector reads the store at each scrape, so all replicas give the same figures.
type fleetCollector struct{ *server }

// Describe names nothing beforehand, which a registry permits.
func (fleetCollector) Describe(chan<- *prometheus.Desc) {}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, labels ...string) func(float64, ...string) {
		desc := prometheus.NewDesc("verax_watchtower_"+name, help, labels, nil)
		return func(value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		}
	}
	var (
		watching = gauge("watching", "1 while this replica keeps the watch clock going and can read its store.")
		inState  = gauge("bodies", "Bodies in each state.", "state")
		troubled = gauge("troubles", "Bodies with each kind of trouble.", "kind")
		has      = gauge("body_trouble", "1 for each trouble that a body has.", "origin", "kind")
		lastBeat = gauge("body_last_beat_timestamp_seconds", "When a body's last heartbeat was heard.", "origin")
		cosigned = gauge("body_cosigned_entries", "Entries of a body's ledger that are cosigned.", "origin")
	)
	if !c.Watching() {
		watching(0)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	bodies, err := c.Store.Bodies(ctx)
	if err != nil {
		_ = logged(err)
		watching(0)
		return
	}
	watching(1)
	states, kinds := map[fleet.State]float64{}, map[fleet.Kind]float64{}
	for _, body := range bodies {
		if states[body.State()]++; body.Retired {
			continue
		}
		cosigned(float64(body.Head.Size), body.Origin())
		if body.HeardAtMs > 0 {
			lastBeat(float64(body.HeardAtMs)/1000, body.Origin())
		}
		for _, trouble := range body.Troubles {
			kinds[trouble.Kind]++
			has(1, body.Origin(), string(trouble.Kind))
		}
	}
	for _, state := range fleet.States() {
		inState(states[state], string(state))
	}
	for _, kind := range fleet.Kinds() {
		troubled(kinds[kind], string(kind))
	}
}
