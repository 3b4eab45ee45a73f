package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
	"verax/body/downstream"
	"verax/body/operator"
	"verax/cmd/internal/cli"
	"verax/policy/visible"
)

type addReport struct {
	body.Added
	Skipped  []string `json:"skipped"`
	Reloaded bool     `json:"reloaded"`
	// Attention lists what keeps the agent from using the new tools.
	Attention []string `json:"attention"`
}

func downstreamAddCommand() *cobra.Command {
	var flags addFlags
	cmd := &cobra.Command{
		Use:   "add [DIR] [NAME] {-- COMMAND... | --url URL | --from FILE}",
		Short: "Put a tool server behind the gate, and write rules for it",
		Long: `Start a server once to list its tools, add it to the downstream list, write rules
for it and reload. The tools that --allow names run unasked; calls to the rest wait
for an operator. With --from, NAME picks one server, and no NAME takes them all.
For an installed body, secret files are copied into its secrets/.

After an error no file has changed. It exits with 3 if servers were added but an
entry of FILE was not, or the running body does not serve them.`,
		Example: `  verax downstream add fs --allow 'read_*,list_*' -- npx -y @modelcontextprotocol/server-filesystem /srv/docs
  verax downstream add crm --url https://crm.example.com/mcp --bearer-file ~/crm.token
  verax downstream add --from ~/.cursor/mcp.json`,
	}
	flags.register(cmd)
	locate := func(args []string) (dir, name string, err error) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, flags.command = args[:dash], args[dash:]
		}
		if dir, name, err = dirAndName(args); err == nil {
			err = flags.read(name)
		}
		return dir, name, err
	}
	return operatorCommand(cmd, locate, func(op *operation, name string) error {
		settings, err := localSettings(cmd, op.client.Dir)
		if err != nil {
			return err
		}
		source, err := flags.servers(name, settings)
		if err != nil {
			return err
		}
		_, installed := installedAt(op.client.Dir)
		return op.addServers(settings, &flags, source, installed)
	})
}

func (f *addFlags) servers(name string, settings config.Settings) (source imported, err error) {
	if f.from == "" {
		spec, err := f.spec(name)
		if err = cmp.Or(err, downstream.Check(spec)); err != nil {
			return source, cli.Exit(cli.Usage, err)
		}
		source.servers = []downstream.Spec{spec}
	} else if source, err = importServers(f.from, name, settings.Endpoint()); err != nil {
		return source, err
	}
	for i := range source.servers {
		if spec := &source.servers[i]; spec.Command != "" {
			spec.Trust, err = f.trust, errors.Join(err, anchor(spec))
		}
	}
	if f.trust != "" && !slices.ContainsFunc(source.servers, func(s downstream.Spec) bool { return s.Command != "" }) {
		source.notes = append(source.notes, "--trust has no effect, since none of these servers is a command")
	}
	if len(source.servers) == 0 {
		for _, why := range source.skipped {
			err = errors.Join(err, errors.New(why))
		}
	}
	return source, err
}

func (op *operation) addServers(settings config.Settings, flags *addFlags, source imported, installed bool) error {
	addition := body.Addition{Servers: source.servers, Conceal: flags.from != "", Installed: installed, HeldScopes: flags.scopes}
	for _, pattern := range flags.allow {
		addition.Allow = append(addition.Allow, strings.TrimSpace(pattern))
	}
	var log strings.Builder // the handler orders its writes, and the servers are gone before it is read
	added, err := body.AddServers(op.cmd.Context(), settings, addition, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: withoutTime})))
	if _, badSettings := errors.AsType[*body.SettingsError](err); badSettings {
		return cli.Exit(cli.BadSettings, err)
	} else if _, failed := errors.AsType[*body.StartError](err); failed {
		_ = printVisible(op.cmd.ErrOrStderr(), startupLines(log.String())...)
	}
	if err != nil {
		return errors.Join(err, errors.New("nothing was added"))
	}
	report := addReport{Added: added, Skipped: source.skipped}
	report.Warnings = slices.Concat(source.notes, added.Warnings)
	if !installed { // an install keeps no agent's token in its state
		report.Warnings = append(report.Warnings, op.scopeWarnings(settings, added, addition.HeldScopes)...)
	}
	if len(added.SecretFiles) > 0 && flags.from != "" {
		report.Warnings = append(report.Warnings, flags.from+" still holds the imported secrets, where agents and other servers can read them; remove those entries from it")
	}
	report.Reloaded, report.Attention = op.reloadAdded(source.servers)
	if err := op.report(report, op.addedLines(report, source.servers)...); err != nil || len(report.Skipped)+len(report.Attention) == 0 {
		return err
	}
	return cli.Exit(cli.Attention, nil)
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

// startupLines gives each line of a log once, since a server that dies is started again
// and says the same. The error tells why it is down.
func startupLines(log string) (lines []string) {
	for line := range strings.Lines(log) {
		if line = strings.TrimSpace(line); !slices.Contains(lines, line) && !strings.HasPrefix(line, `level=WARN msg="downstream is down"`) {
			lines = append(lines, line)
		}
	}
	return lines
}

// reloadAdded also looks at how the body fares, since its PATH and its pins are not this command's.
func (op *operation) reloadAdded(added []downstream.Spec) (reloaded bool, attention []string) {
	_, err := operator.Reload.Call(op.cmd.Context(), op.client, operator.None{})
	if away, ok := errors.AsType[*operator.AwayError](err); ok && away.State == operator.Stopped {
		return false, nil
	} else if err != nil {
		return false, []string{"the files are written, but the reload failed: " + err.Error()}
	}
	servers, err := operator.AskServers.Call(op.cmd.Context(), op.client, operator.None{})
	if err != nil {
		return true, []string{err.Error()}
	}
	for _, spec := range added {
		if at := slices.IndexFunc(servers, func(s operator.Server) bool { return s.Prefix == spec.Prefix }); at < 0 {
			attention = append(attention, "the running body reads another list, which lacks "+spec.Prefix+"; restart it")
		} else if servers[at].NeedsAttention() {
			attention = append(attention, serverSummary(servers[at])+"; see: "+op.commandLine("downstream list"))
		}
	}
	return true, attention
}

func (op *operation) scopeWarnings(settings config.Settings, added body.Added, held []string) []string {
	var needed []string
	if len(added.Allowed) > 0 {
		needed = []string{body.ReadScope}
	}
	if len(added.Held) > 0 {
		needed = append(needed, held...)
	}
	needed = slices.Compact(slices.Sorted(slices.Values(needed)))
	tokenFile := op.client.Dir.AgentToken()
	agent, err := readAgent(op.cmd.Context(), settings, op.client.Dir)
	if err != nil {
		return []string{fmt.Sprintf("an agent's token needs the scopes %q; %s cannot be checked: %v", strings.Join(needed, " "), tokenFile, err)}
	}
	missing := slices.DeleteFunc(needed, func(scope string) bool { return slices.Contains(agent.Scopes, scope) })
	if len(missing) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the agent's token lacks %s; give it a new one: %s --sub %s --scope %s > %s", strings.Join(missing, " and "), op.commandLine("token"),
		visible.ShellWord(agent.Subject), visible.ShellWord(strings.Join(slices.Concat(agent.Scopes, missing), " ")), visible.ShellWord(tokenFile))}
}

func (op *operation) addedLines(report addReport, servers []downstream.Spec) (lines []string) {
	for _, spec := range servers {
		lines = append(lines, "Added    "+spec.Prefix)
	}
	for _, group := range []struct {
		label string
		items []string
	}{
		{"Allowed  ", report.Allowed}, {"Held     ", report.Held}, {"Secret   ", report.SecretFiles},
		{"Skipped  ", report.Skipped}, {"Warning  ", report.Warnings}, {"Problem  ", report.Attention},
	} {
		for _, item := range group.items {
			lines = append(lines, group.label+item)
		}
	}
	if report.Reloaded {
		lines = append(lines, "The body has reloaded.")
	} else if len(report.Attention) == 0 {
		lines = append(lines, "Next     "+(&operator.AwayError{State: operator.Stopped, Dir: op.client.Dir}).Error())
	}
	return lines
}
