package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"verax/cmd/internal/cli"
	"verax/deploy"
	"verax/deploy/privilege"
	"verax/watcher/statedir"
)

// A deployment is what install and uninstall report.
type deployment struct {
	deploy.Plan

	Applied     bool   `json:"applied"`
	Error       string `json:"error,omitempty"`
	Endpoint    string `json:"endpoint,omitempty"`
	VerifierKey string `json:"verifierKey,omitempty"`
	TokenFile   string `json:"tokenFile,omitempty"`

	dryRun, asJSON bool
}

func installCommand() *cobra.Command {
	var o deploy.Options
	var d deployment
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Run the body and its watchers as services, out of the agent's reach",
		Long: `Copy the programs to an administrator's directory, and start the body, the watchdog and
the witness as services, each under its own account.

A failed install undoes itself. A repeated one upgrades, and keeps the ledger and the settings.`,
		Example: "  verax install --dry-run\n  sudo verax install --grant ~/project",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkInstallFlags(cmd, &o); err != nil {
				return cli.Exit(cli.Usage, err)
			}
			layout := deploy.LayoutFor(runtime.GOOS)
			unlock, err := d.lock(layout)
			if err != nil {
				return d.print(cmd, err)
			}
			defer unlock()
			plan, facts := deploy.PlanInstall(cmd.Context(), o, layout)
			if err := d.apply(cmd, layout, plan); !d.Applied {
				return d.print(cmd, err)
			}
			if d.Endpoint = facts.Endpoint; facts.LocalIssuer && facts.Invoker != nil {
				d.TokenFile = deploy.TokenPath(layout, *facts.Invoker)
			}
			key, err := deploy.VerifierKey(layout)
			if err == nil {
				d.VerifierKey = key.String()
			}
			return d.print(cmd, err)
		},
	}
	set := cmd.Flags()
	set.IntVar(&o.Port, "port", 0, "the port to listen on (default: the installed one, else 8787)")
	set.BoolVar(&o.Unsigned, "unsigned", false, "install a build from source, which has no signature")
	set.StringVar(&o.EnvFile, "env-file", "", "take the settings from this `file`")
	set.StringVar(&o.Policy, "policy", "", "take the policy from this `file`")
	set.StringVar(&o.Watchers, "watchers", "", "take the list of remote watchers from this `file`")
	set.StringVar(&o.Agent, "agent", "", "on Windows, the `account` that runs the agent")
	set.StringArrayVar(&o.Grants, "grant", nil, "let the body's tools change this `folder`; may be repeated")
	d.addFlags(cmd)
	return cmd
}

func checkInstallFlags(cmd *cobra.Command, o *deploy.Options) error {
	if cmd.Flags().Changed("port") && (o.Port < 1 || o.Port > 65535) {
		return fmt.Errorf("--port %d is not from 1 to 65535", o.Port)
	}
	for i, typed := range o.Grants {
		dir, err := statedir.Absolute(".", typed)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return fmt.Errorf("--grant: %w", err)
		}
		if info, err := os.Stat(dir); typed == "" || err != nil || !info.IsDir() {
			return fmt.Errorf("--grant: %q is not a folder", typed)
		}
		o.Grants[i] = dir
	}
	return nil
}

func (d *deployment) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&d.dryRun, "dry-run", false, "print the plan and whatever would stop it, and change nothing")
	cmd.Flags().BoolVar(&d.asJSON, "json", false, "print JSON")
}

// lock comes before the plan, whose facts another install would change.
func (d *deployment) lock(layout deploy.Layout) (unlock func(), err error) {
	if d.dryRun || !privilege.Elevated() {
		return func() {}, nil
	}
	return deploy.Lock(layout.LockFile())
}

func (d *deployment) apply(cmd *cobra.Command, layout deploy.Layout, plan deploy.Plan) (err error) {
	d.Plan = plan
	report := func(text string) {
		if !d.asJSON {
			_ = printVisible(cmd.OutOrStdout(), "  "+text)
		}
	}
	if !d.dryRun {
		executor := deploy.Executor{Layout: layout, Report: report}
		err = executor.Apply(cmd.Context(), plan)
		d.Applied = err == nil
		return err
	}
	for _, step := range plan.Steps {
		report(step.Text)
	}
	return plan.Blocked("would stop: ")
}

func (d *deployment) print(cmd *cobra.Command, failure error) error {
	if d.asJSON {
		if failure != nil {
			d.Error = failure.Error()
		}
		return errors.Join(failure, cli.PrintJSON(cmd.OutOrStdout(), d))
	}
	if failure != nil {
		return failure
	}
	lines := d.Notes
	if d.dryRun {
		lines = []string{"Nothing was changed."}
	}
	if d.Endpoint != "" {
		lines = append(lines, "Verax is serving "+d.Endpoint, "Its verifier key: "+d.VerifierKey)
	}
	if d.TokenFile != "" {
		lines = append(lines, "The agent's token is in "+d.TokenFile+`; "verax connect" shows how to use it`)
	}
	return printVisible(cmd.OutOrStdout(), lines...)
}
