package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/policy/visible"
)

func initCommand() *cobra.Command {
	var local bool
	var port int
	cmd := &cobra.Command{
		Use:   "init --local [DIR]",
		Short: "Make a state directory that is ready to serve",
		Long: `Make a state directory that is ready to serve on this machine: settings, a policy,
keys, a new ledger, and a token for one agent. Nothing is overwritten.
DIR defaults to VERAX_STATE_DIR, else ~/.verax.`,
		Example: "  verax init --local ~/.verax --port 8787",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !local {
				return cli.Exit(cli.Usage, errors.New("init needs --local, as it makes a token issuer for this machine alone"))
			}
			if port < 1 || port > 65535 {
				return cli.Exit(cli.Usage, fmt.Errorf("--port must be from 1 to 65535, not %d", port))
			}
			dir, err := config.Locate(optionalArg(args))
			if err != nil {
				return err
			}
			if err := body.InitLocal(dir, port); err != nil {
				return err
			}
			settings, err := config.Load(nil, dir.EnvFile())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Made %s. Start the body with:\n  verax serve --env-file %s\n\n%s",
				cli.Visible(string(dir)), visible.ShellWord(dir.EnvFile()), connectLines(settings.Endpoint(), dir.AgentToken()))
			return err
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "make a token issuer for this machine")
	cmd.Flags().IntVar(&port, "port", config.DefaultPort, "the loopback port to serve on")
	return cmd
}
