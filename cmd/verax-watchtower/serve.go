package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"verax/checkpoint/loopback"
	"verax/checkpoint/tlscert"
	"verax/cmd/internal/cli"
	"verax/watcher/watchtower"
	"verax/watcher/watchtower/alert"
	"verax/watcher/watchtower/fleet"
)

type serveFlags struct {
	watchtower.Options
	maxSilence, maxMaintenance time.Duration
	cert, key                  string
	terminated                 bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [T]",
		Short: "Hear heartbeats, cosign checkpoints and send alerts",
		Example: `  verax-watchtower serve tower --listen :8790 --tls-cert cert.pem --tls-key key.pem \
    --alertmanager http://127.0.0.1:9093`,
	}
	set := cmd.Flags()
	set.StringVar(&f.Listen, "listen", "127.0.0.1:8790", "the `address` for bodies")
	set.StringVar(&f.StatusListen, "status-listen", "127.0.0.1:8791", "the `address` of the fleet page, JSON and metrics, which ask for no login")
	set.DurationVar(&f.maxSilence, "max-silence", 30*time.Second, "how long a body may go without a heartbeat")
	set.DurationVar(&f.maxMaintenance, "max-maintenance", 30*time.Minute, "the longest silence that a body's maintenance window excuses")
	set.StringArrayVar(&f.Alertmanagers, "alertmanager", nil, "the `URL` of an Alertmanager; repeat it for each instance")
	set.StringVar(&f.Webhook, "webhook", "", "a `URL` that is sent a signed report at each change")
	set.StringVar(&f.cert, "tls-cert", "", "the certificate chain for --listen, a PEM `file`")
	set.StringVar(&f.key, "tls-key", "", "its private key, a PEM `file`")
	set.BoolVar(&f.terminated, "tls-terminated", false, "a proxy in front of --listen does the TLS")
	return onStore(cmd, 0, func(cmd *cobra.Command, t target, _ []string) error {
		if err := f.check(); err != nil {
			return cli.Exit(cli.Usage, err)
		}
		f.Dir, f.Postgres, f.Rules = t.dir, t.dsn, fleet.NewRules(f.maxSilence, f.maxMaintenance)
		f.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		if f.cert != "" {
			var err error
			if f.TLS, err = (tlscert.Files{Cert: f.cert, Key: f.key}).Follow(f.Log); err != nil {
				return cli.Exit(cli.BadSettings, fmt.Errorf("--tls-cert and --tls-key: %w", err))
			}
		}
		return watchtower.Serve(cmd.Context(), f.Options)
	})
}

func (f *serveFlags) check() error {
	host, _, err := net.SplitHostPort(f.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen is HOST:PORT: %w", err)
	case f.maxSilence < time.Second:
		return errors.New("--max-silence must be at least 1s, and should be three heartbeat periods")
	case f.maxMaintenance < 0:
		return errors.New("--max-maintenance cannot be negative; 0 honours no window")
	case (f.cert == "") != (f.key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case f.cert != "" && f.terminated:
		return errors.New("give either --tls-cert or --tls-terminated, not both")
	case f.cert == "" && !f.terminated && !loopback.Is(host):
		return fmt.Errorf("--listen %s is not loopback: give --tls-cert and --tls-key, or --tls-terminated behind a proxy", f.Listen)
	}
	return alert.Options{Alertmanagers: f.Alertmanagers, Webhook: f.Webhook}.Check()
}
