package rig

import (
	"net/http"
	"strconv"
	"strings"
)

// Metrics is the metrics listener of a body started with VERAX_METRICS_BIND.
func (b *Body) Metrics() *Body {
	b.t.Helper()
	return &Body{Process: b.Process, Origin: b.Await(`at=(http://\S+)/metrics`)[1]}
}

// Gauges returns a function that scrapes the metrics.
// A series is named as on the page, labels included.
func (s *State) Gauges(body *Body) func() map[string]float64 {
	s.t.Helper()
	client := body.Metrics().Client(strings.TrimSpace(ReadFile(s.t, s.Path("metrics.token"))))
	return func() map[string]float64 {
		s.t.Helper()
		values := map[string]float64{}
		for line := range strings.Lines(client.Get("/metrics").Expect(http.StatusOK).Body) {
			series, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			if value, err := strconv.ParseFloat(text, 64); err == nil {
				values[series] = value
			}
		}
		return values
	}
}
