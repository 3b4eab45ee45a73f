// Package body wires a body together, starts it and stops it.
package body

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"verax/body/config"
	"verax/body/console"
	"verax/body/downstream"
	"verax/body/endpoint"
	"verax/body/gate"
	"verax/body/operator"
	"verax/body/pulse"
	"verax/body/tools"
	"verax/checkpoint/socket"
	"verax/ledger"
	"verax/ledger/record"
)

// stopPatience is how long running calls get to finish when the body is told to stop.
const stopPatience = 30 * time.Second

// A Body is a running gateway.
type Body struct {
	// URL is where its MCP endpoint listens.
	URL string

	settings config.Settings
	log      *slog.Logger
	ledger   *ledger.Ledger
	keys     record.Keys
	gate     *gate.Gate
	pulse    *pulse.Pulse
	catalog  *endpoint.Catalog
	reloads  reloads

	// stops undo the steps of Start, and run last to first.
	stops []func() error
	// broke takes the error of a listener that has ended by itself.
	broke chan error
}

// Start opens the ledger and listens. Clients are told version. A *SettingsError means that nothing was tried.
func Start(settings config.Settings, version string, log *slog.Logger) (_ *Body, err error) {
	b := &Body{settings: settings, log: log, broke: make(chan error, 1)}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.stop())
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	b.onStop(func() error { cancel(); return nil })

	files, filesErr := readFiles(settings)
	certificate, tlsErr := readCertificate(settings, log)
	tokens, tokensErr := NewVerifier(ctx, settings, log)
	if err := errors.Join(filesErr, tlsErr, tokensErr); err != nil {
		return nil, &SettingsError{err}
	}
	if err := b.openLedger(); err != nil {
		return nil, err
	}
	// The port is taken before the start is recorded, so that a clash leaves no entry.
	// No connection is accepted until the gate has closed what a crash left open.
	listener, err := net.Listen("tcp", settings.Bind)
	if err != nil {
		return nil, fmt.Errorf("%w: free the port, or set VERAX_BIND to another", err)
	}
	b.onStop(func() error { _ = listener.Close(); return nil })
	metrics, err := b.listenForMetrics()
	if err != nil {
		return nil, err
	}
	control, err := socket.Listen(settings.StateDir.ControlSocket())
	if err != nil {
		return nil, err
	}
	b.onStop(func() error { control.Close(); return nil })

	if b.gate, err = gate.Open(gate.Options{
		Ledger: b.ledger, Policy: files.policy, PauseDir: settings.StateDir.Pause(), HoldWait: settings.HoldWait,
		InputValid: tools.InputValid, OnHold: b.startWebhook(), Log: log,
	}); err != nil {
		return nil, err
	}
	b.onStop(b.gate.Close)
	if err := b.startPulse(); err != nil {
		return nil, err
	}
	if err := b.openCatalog(files.servers); err != nil {
		return nil, err
	}
	b.serveAgents(listener, certificate, endpoint.New(endpoint.Options{
		Settings: settings, Version: version, Tokens: tokens, Gate: b.gate, Catalog: b.catalog, Log: log,
		Meter: b.serveMetrics(metrics, certificate),
	}))
	b.onStop(b.endReloads)
	// Once it stops, a halt goes by way of the pause directory, which the gate still reads.
	actions := &operator.Service{Ledger: b.ledger, Gate: b.gate, Issuer: settings.Issuer, Catalog: b.catalog, ReloadFiles: b.Reload, Outdated: b.outdated, Beat: b.pulse.Beat}
	b.serveConsole(actions)
	b.background(func(ctx context.Context) { actions.Serve(ctx, control) })
	log.Info("listening", "url", b.URL, "origin", b.ledger.Origin())
	return b, nil
}

// startWebhook gives what the gate is to tell of each new hold, or nil.
func (b *Body) startWebhook() func(gate.Hold) {
	if b.settings.HoldWebhook == "" {
		return nil
	}
	webhook := operator.NewWebhook(b.settings.HoldWebhook, b.settings.StateDir, b.log)
	b.background(webhook.Run)
	return webhook.Notify
}

// serveConsole never fails a start: agents are served, and the command line works, without the page.
func (b *Body) serveConsole(actions *operator.Service) {
	page := console.New(actions, b.settings.OperatorPort(), b.log)
	actions.ConsoleLink = page.Link
	b.background(page.Run)
}

// AwaitServer waits for the first attempt of every downstream, and reports whether one of them is up.
func (b *Body) AwaitServer(ctx context.Context, prefix string) bool {
	select {
	case <-b.catalog.Settled():
	case <-ctx.Done():
	}
	return slices.ContainsFunc(b.catalog.Health(), func(h downstream.Health) bool { return h.Prefix == prefix && h.State == downstream.Up })
}

// background runs work until its turn comes to stop, and waits for it then.
func (b *Body) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	b.onStop(func() error { cancel(); <-done; return nil })
}

func (b *Body) openLedger() (err error) {
	dir := b.settings.StateDir
	site := ledger.At(string(dir))
	if err := site.Exists(); err != nil {
		if _, statErr := os.Stat(dir.Checkpoint()); statErr == nil && errors.Is(err, ledger.ErrNoLedger) {
			return withCure(fmt.Errorf("%w: %w, and has the checkpoint of one", ledger.ErrDamaged, err))
		}
		return &SettingsError{fmt.Errorf(`VERAX_STATE_DIR: %w: check the path, or make one with "verax init --local"`, err)}
	}
	if b.keys, err = dir.ReadKeys(); err != nil {
		return err
	}
	if b.ledger, err = ledger.Open(ledger.Options{Site: site, Keys: b.keys}); err != nil {
		return withCure(err)
	}
	b.onStop(b.ledger.Close)
	return nil
}

func (b *Body) serveAgents(listener net.Listener, certificate *tls.Config, handler http.Handler) {
	b.URL = "http://" + listener.Addr().String() + "/mcp"
	if certificate != nil {
		b.URL = "https://" + listener.Addr().String() + "/mcp"
		listener = tls.NewListener(listener, certificate)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(b.log.Handler(), slog.LevelDebug),
	}
	go func() { b.broke <- server.Serve(listener) }()
	b.onStop(func() error {
		b.gate.Drain()
		drained := drain(server, stopPatience)
		// Without their servers, the calls that are left end at once, and write their rows.
		if b.catalog.Close(); !drained {
			drain(server, time.Second)
		}
		return server.Close()
	})
}

func drain(server *http.Server, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return server.Shutdown(ctx) == nil
}

// Wait serves until ctx ends, then lets running calls finish and records a stop.
// After a write error it returns at once, and the process must end.
func (b *Body) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		b.log.Info("stopping")
		return b.stop()
	case err := <-b.broke:
		return errors.Join(err, b.stop())
	case <-b.ledger.Failed():
		b.catalog.Close()
		return b.ledger.Err()
	}
}

func (b *Body) onStop(stop func() error) { b.stops = append(b.stops, stop) }

func (b *Body) stop() (err error) {
	for _, stop := range slices.Backward(b.stops) {
		err = errors.Join(err, stop())
	}
	return err
}
