package watchtower

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"verax/checkpoint"
	"verax/checkpoint/socket"
	"verax/watcher/watchtower/alert"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/status"
	"verax/watcher/watchtower/store"
)

// An open TLS connection costs tens of kilobytes, so a large fleet cannot keep one for each
// body. Past keptConnections, a connection ends with its answer, unless that is to a checkpoint:
// a heartbeat follows, and would cost a second handshake. Past crowdedConnections it ends in
// any case, so that idle ones never take every place. Past maxConnections, it waits.
const (
	keptConnections    = 2048
	crowdedConnections = 3584
	maxConnections     = 4096
)

// Options are the settings of Serve.
type Options struct {
	Dir      Dir
	Postgres string
	// Listen is the address for bodies, which has TLS unless that is nil.
	Listen, StatusListen string
	TLS                  *tls.Config
	Rules                fleet.Rules
	Alertmanagers        []string
	Webhook              string
	Log                  *slog.Logger
}

// Serve runs a watchtower until ctx ends, or its store needs a restart.
func Serve(ctx context.Context, o Options) (err error) {
	key, name, err := o.Dir.Key()
	if err != nil {
		return err
	}
	cosigner, err := checkpoint.NewCosigner(name, key)
	if err != nil {
		return err
	}
	var bodies store.Store
	err = whileLocked(ctx, func() (err error) {
		bodies, err = o.Dir.OpenStore(ctx, o.Postgres)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bodies.Close()) }()
	control, err := socket.Listen(o.Dir.path(socketName))
	if err != nil {
		return err
	}
	defer control.Close()
	public, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer public.Close()
	private, err := new(net.ListenConfig).Listen(ctx, "tcp", o.StatusListen)
	if err != nil {
		return fmt.Errorf("--status-listen: %w", err)
	}
	defer private.Close()

	public = netutil.LimitListener(public, maxConnections)
	if o.TLS != nil {
		public = tls.NewListener(public, o.TLS)
	}
	tower := New(bodies, cosigner, o.Rules, o.Log)
	page := status.Handler(status.Options{Store: bodies, Name: name, Rules: o.Rules, Key: key, Watching: tower.Watching})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(ctx, public, tower.Handler(), o.Log) })
	group.Go(func() error { return serveHTTP(ctx, private, page, o.Log) })
	group.Go(func() error { return tower.Watch(ctx) })
	group.Go(func() error {
		control.Serve(ctx, func(conn net.Conn, peer socket.Peer) { tower.answerOperator(ctx, conn, peer) })
		return nil
	})
	group.Go(func() error {
		return alert.Run(ctx, alert.Options{Store: bodies, Key: key, Name: name, Alertmanagers: o.Alertmanagers, Webhook: o.Webhook, Log: o.Log})
	})
	o.Log.Info("watching", "name", name, "listen", public.Addr().String(), "status", private.Addr().String())
	return group.Wait()
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	var open atomic.Int64
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if n := open.Load(); n > crowdedConnections || n > keptConnections && r.URL.Path != checkpointPath {
				w.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed, http.StateHijacked:
				open.Add(-1)
			}
		},
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		// Anyone can fail a handshake, as often as they like.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	if server.Shutdown(patience) != nil {
		_ = server.Close()
	}
	return err
}

// whileLocked outwaits an operator's command that has the store, or a tower that is about to listen.
func whileLocked(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(storePatience)
	for {
		err := try()
		if !errors.Is(err, store.ErrLocked) || time.Now().After(deadline) || ctx.Err() != nil {
			return err
		}
		time.Sleep(tickEvery / 4)
	}
}
