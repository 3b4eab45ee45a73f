package main

import (
	"fmt"
	"io"
	"os"
	"os/user"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/deploy"
	"verax/policy/visible"
)

func connectCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "connect [DIR]",
		Short:   "Print the lines that connect Claude Code, Cursor and VS Code",
		Example: "  verax connect ~/.verax",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := config.Locate(optionalArg(args))
			if err != nil {
				return err
			}
			if layout, installed := installedAt(dir); installed {
				return connectInstalled(cmd, layout)
			}
			settings, err := localSettings(cmd, dir)
			if err != nil {
				return err
			}
			if _, err := readAgent(cmd.Context(), settings, dir); err != nil {
				cli.Say(cmd, fmt.Sprintf("warning: %s will not work: %v", dir.AgentToken(), err))
				cli.Say(cmd, `"verax token" prints a new one to put there`)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), connectLines(settings.Endpoint(), dir.AgentToken()))
			return err
		},
	}
}

// connectInstalled reads no settings, which are closed to the agent's account.
func connectInstalled(cmd *cobra.Command, layout deploy.Layout) error {
	endpoint, err := os.ReadFile(layout.EndpointFile())
	if err != nil {
		return err
	}
	who, err := deploy.FindInvoker()
	if err != nil {
		return err
	}
	if who == nil {
		self, err := user.Current()
		if err != nil {
			return err
		}
		who = &deploy.Invoker{UID: self.Uid, Home: self.HomeDir}
	}
	tokenFile := deploy.TokenPath(layout, *who)
	if _, err := os.Stat(tokenFile); err != nil {
		cli.Say(cmd, fmt.Sprintf(`warning: %v; with the local issuer, "sudo verax token --renew" writes it`, err))
	}
	_, err = io.WriteString(cmd.OutOrStdout(), connectLines(strings.TrimSpace(string(endpoint)), tokenFile))
	return err
}

// connectLines names the token's file, never the token. The variable's name
// does not start with VERAX_, which the body would take for a mistyped setting.
func connectLines(endpoint, tokenFile string) string {
	load, variable := `export MCP_VERAX_TOKEN="$(cat %s)"`, "$MCP_VERAX_TOKEN"
	if runtime.GOOS == "windows" {
		load, variable = `$env:MCP_VERAX_TOKEN = Get-Content -LiteralPath %s`, "$env:MCP_VERAX_TOKEN"
	}
	return fmt.Sprintf(`Connect an agent to %[1]s. First load its token:
  %[2]s

Claude Code, in that shell:
  claude mcp add --transport http verax %[3]s --header "Authorization: Bearer %[4]s"

Cursor, started from that shell, in ~/.cursor/mcp.json:
  {"mcpServers": {"verax": {"url": %[1]q, "headers": {"Authorization": "Bearer ${env:MCP_VERAX_TOKEN}"}}}}

VS Code, in .vscode/mcp.json (when it asks, paste the contents of %[5]s):
  {"servers": {"verax": {"type": "http", "url": %[1]q, "headers": {"Authorization": "Bearer ${input:verax-token}"}}},
   "inputs": [{"id": "verax-token", "type": "promptString", "description": "Verax token", "password": true}]}
`, endpoint, fmt.Sprintf(load, visible.ShellWord(tokenFile)), visible.ShellWord(endpoint), variable, cli.Visible(tokenFile))
}
