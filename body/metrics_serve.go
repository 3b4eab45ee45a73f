package body

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"verax/body/config"
	"verax/body/endpoint"
)

const shortestMetricsSecret = 16

// A metricsPort is the listener for Prometheus, taken but not yet served.
type metricsPort struct {
	net.Listener
	secret []byte
}

// listenForMetrics gives nil if metrics are off.
func (b *Body) listenForMetrics() (*metricsPort, error) {
	if b.settings.MetricsBind == "" {
		return nil, nil
	}
	secret, err := metricsSecret(b.settings.StateDir.MetricsToken())
	if err != nil {
		return nil, &SettingsError{err}
	}
	listener, err := net.Listen("tcp", b.settings.MetricsBind)
	if err != nil {
		return nil, fmt.Errorf("%w: free the port, or set VERAX_METRICS_BIND to another", err)
	}
	b.onStop(func() error { _ = listener.Close(); return nil })
	return &metricsPort{listener, secret}, nil
}

// metricsSecret makes the file at first use. The ledger's lock keeps other bodies out.
func metricsSecret(path string) ([]byte, error) {
	if err := writeNew(path, secretFile, strings.NewReader(rand.Text()+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	if words := bytes.Fields(text); len(words) == 1 && len(words[0]) >= shortestMetricsSecret {
		return words[0], nil
	}
	return nil, fmt.Errorf("%s must hold one word of at least %d characters; remove it to have a new secret made", path, shortestMetricsSecret)
}

// serveMetrics gives what the endpoint is to count with, or nil if port is.
func (b *Body) serveMetrics(port *metricsPort, certificate *tls.Config) *endpoint.Meter {
	if port == nil {
		return nil
	}
	registry := b.newRegistry()
	meter, page := newMeter(registry), promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	router := http.NewServeMux()
	// An agent on this host can reach loopback too, so the address is no guard.
	router.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(endpoint.BearerToken(r)), port.secret) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send the secret in the state directory's metrics.token as a bearer token.", http.StatusUnauthorized)
			return
		}
		page.ServeHTTP(w, r)
	})
	listener, scheme := port.Listener, "http"
	if certificate != nil {
		listener, scheme = tls.NewListener(listener, certificate), "https"
	}
	server := &http.Server{
		Handler: router, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(b.log.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			b.log.Error("metrics are no longer served", "error", err)
		}
	}()
	// A scrape under way reads the ledger, which closes later.
	b.onStop(func() error { drain(server, statusPatience+time.Second); return server.Close() })
	b.log.Info("serving metrics", "at", scheme+"://"+listener.Addr().String()+"/metrics", "secretFile", b.settings.StateDir.MetricsToken())
	return meter
}
