package main

import (
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/deploy"
)

// localSettings loads what "verax serve --env-file DIR/verax.env" would.
func localSettings(cmd *cobra.Command, dir config.Dir) (config.Settings, error) {
	settings, err := config.Load(os.Environ(), dir.EnvFile())
	if err != nil {
		return config.Settings{}, cli.Exit(cli.BadSettings, err)
	}
	for _, warning := range settings.Warnings {
		cli.Say(cmd, "warning: "+warning)
	}
	return settings, nil
}

// installedAt gives this system's layout, and whether dir is the state of an install.
func installedAt(dir config.Dir) (deploy.Layout, bool) {
	layout := deploy.LayoutFor(runtime.GOOS)
	_, err := os.Stat(layout.EndpointFile())
	return layout, err == nil && string(dir) == layout.State
}
