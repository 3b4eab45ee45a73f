// Command verax runs the body, operates it, and checks its evidence.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"verax/cmd/internal/cli"
	"verax/cmd/verax/demo"
)

func main() { os.Exit(cli.Run(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "verax",
		Short: "A policy gate and a signed ledger between an AI agent and its tools",
		Example: `  verax init --local ~/.verax
  verax serve --env-file ~/.verax/verax.env
  verax verify ~/.verax`,
	}
	root.AddCommand(
		logCommand(),
		explainCommand(),
		exportCommand(),
		verifyCommand(),
		reconcileCommand(),
		keysCommand(),
		witnessCommand(),
		demo.Command(rootCommand),
		initCommand(),
		serveCommand(),
		installCommand(),
		uninstallCommand(),
		tokenCommand(),
		connectCommand(),
		policyCommand(),
		downstreamCommand(),
		statusCommand(),
		doctorCommand(),
		pendingCommand(),
		approveCommand(),
		rejectCommand(),
		passkeysCommand(),
		haltCommand(),
		resumeCommand(),
		maintenanceCommand(),
		revokeCommand(),
		reloadCommand(),
		backupCommand(),
		recoverCommand(),
		outboxCommand(),
		inboxCommand(),
	)
	return root
}

// optionalArg returns the DIR of a command that lets it be left out.
func optionalArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
