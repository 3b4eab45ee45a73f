package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
	"verax/body/downstream"
	"verax/body/operator"
	"verax/cmd/internal/cli"
)

func downstreamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "downstream",
		Short:   "Add, list and pin the tool servers behind the gate",
		Example: "  verax downstream list ~/.verax",
	}
	cmd.AddCommand(downstreamAddCommand(), downstreamListCommand(), downstreamPinCommand())
	return cmd
}

// dirAndName reads [DIR] [NAME]. A lone argument is DIR if it is a path, or holds a ledger.
func dirAndName(args []string) (dir, name string, err error) {
	switch {
	case len(args) > 2:
		return "", "", errors.New(`expected at most DIR and NAME; a server's command goes after "--"`)
	case len(args) == 2:
		return args[0], args[1], nil
	case len(args) == 0:
		return "", "", nil
	case strings.ContainsAny(args[0], `/\`) || strings.HasPrefix(args[0], ".") || isDir(config.Dir(args[0]).Ledger()):
		return args[0], "", nil
	}
	return "", args[0], nil
}

type serversReport struct {
	Body    operator.State    `json:"body"`
	Servers []operator.Server `json:"servers"`
}

func downstreamListCommand() *cobra.Command {
	return operatorCommand(&cobra.Command{
		Use:   "list [DIR]",
		Short: "Show each tool server's health and tools",
		Long: `Show each tool server's health and tools. It exits with 3 if a server is down,
a tool is withheld, or the body does not answer; then it shows the pinned tools.`,
		Example: "  verax downstream list ~/.verax",
		Args:    cobra.MaximumNArgs(1),
	}, onlyDir, func(op *operation, _ string) error {
		servers, err := operator.AskServers.Call(op.cmd.Context(), op.client, operator.None{})
		if away, ok := errors.AsType[*operator.AwayError](err); ok {
			return op.listStoredServers(away)
		} else if err != nil {
			return err
		}
		lines := append(op.serverLines(servers, "served  "), op.serverAdvice(servers)...)
		if err := op.report(serversReport{operator.Running, servers}, lines...); err != nil || !slices.ContainsFunc(servers, operator.Server.NeedsAttention) {
			return err
		}
		return cli.Exit(cli.Attention, nil)
	})
}

func (op *operation) listStoredServers(away *operator.AwayError) error {
	settings, err := localSettings(op.cmd, op.client.Dir)
	if err != nil {
		return errors.Join(away, err)
	}
	specs, err := body.ReadServers(settings)
	if err != nil {
		return errors.Join(away, err)
	}
	servers, err := op.client.StoredServers(specs)
	if err != nil {
		return errors.Join(away, err)
	}
	if err := op.report(serversReport{away.State, servers}, append(op.serverLines(servers, "pinned  "), "Next     "+away.Error())...); err != nil {
		return err
	}
	return cli.Exit(cli.Attention, nil)
}

func (op *operation) serverLines(servers []operator.Server, label string) (lines []string) {
	for _, server := range servers {
		lines = append(lines, serverSummary(server))
		for _, name := range server.Tools {
			lines = append(lines, "  "+label+" "+cell(name))
		}
		for _, name := range server.Withheld {
			lines = append(lines, "  withheld "+cell(name))
		}
	}
	if len(servers) == 0 {
		return []string{"There are no tool servers. Add one with: " + op.commandLine("downstream add") + " NAME -- COMMAND"}
	}
	return lines
}

func serverSummary(server operator.Server) string {
	text := fmt.Sprintf("%s: %s, %s", server.Prefix, server.State, counted(len(server.Tools), "tool"))
	if len(server.Withheld) > 0 {
		text += fmt.Sprintf(", %d withheld", len(server.Withheld))
	}
	if server.Restarts > 0 {
		text += ", " + counted(int(server.Restarts), "restart")
	}
	if server.Problem != "" {
		text += "; last problem: " + server.Problem
	}
	return text
}

func (op *operation) serverAdvice(servers []operator.Server) (lines []string) {
	if slices.ContainsFunc(servers, func(s operator.Server) bool { return s.State == downstream.Down }) {
		lines = append(lines, "Next     a server is down, and the body keeps trying it; the body's log says more")
	}
	if slices.ContainsFunc(servers, func(s operator.Server) bool { return len(s.Withheld) > 0 }) {
		lines = append(lines, "Next     review the withheld tools with: "+op.commandLine("downstream pin"))
	}
	return lines
}
