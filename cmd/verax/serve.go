package main

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/deploy"
)

func serveCommand() *cobra.Command {
	var envFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the body",
		Long: `Run the body: the MCP server that agents connect to.

Settings come from VERAX_* variables and from --env-file. It exits with 78, and
does not listen, until issuer, JWKS, audience, state directory and policy are set.`,
		Example: "  verax serve --env-file ~/.verax/verax.env",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := config.Load(os.Environ(), envFile)
			if err != nil {
				return cli.Exit(cli.BadSettings, err)
			}
			if err := deploy.CheckMachine(string(settings.StateDir)); err != nil {
				return cli.Exit(cli.BadSettings, err)
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			if settings.LogJSON {
				log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
			}
			for _, warning := range settings.Warnings {
				log.Warn(warning)
			}
			// Before the start, so that an early SIGHUP does not end the process.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			defer signal.Stop(hangups)
			body.TuneRuntime()
			running, err := body.Start(settings, cli.Version, log)
			if _, badSettings := errors.AsType[*body.SettingsError](err); badSettings {
				return cli.Exit(cli.BadSettings, err)
			} else if err != nil {
				return err
			}
			running.ReloadOn(hangups)
			if err := deploy.NotifyReady(); err != nil {
				log.Warn("systemd cannot be told that the body is ready", "err", err)
			}
			return running.Wait(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&envFile, "env-file", "", "read settings from this `file`")
	return cmd
}
