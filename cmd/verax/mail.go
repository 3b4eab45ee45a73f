package main

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"verax/body/operator"
	"verax/body/tools"
	"verax/cmd/internal/cli"
)

// mailFlags are those of outbox and inbox.
type mailFlags struct {
	box             tools.Box
	subject, tenant string
	put             string
	remove          bool
}

func outboxCommand() *cobra.Command {
	flags := &mailFlags{box: tools.Outbox}
	cmd := flags.command(&cobra.Command{
		Use:     "outbox [DIR]",
		Short:   "Read the messages that an agent has sent",
		Long:    "Read the messages that a tenant has sent. With no tenant, list those that have some.",
		Example: "  verax outbox\n  verax outbox --sub local-agent --take --json",
	})
	cmd.Flags().BoolVar(&flags.remove, "take", false, "remove the messages once they are printed")
	return cmd
}

func inboxCommand() *cobra.Command {
	flags := &mailFlags{box: tools.Inbox}
	cmd := flags.command(&cobra.Command{
		Use:     "inbox [DIR]",
		Short:   "Read an agent's inbox, or put a message in it",
		Long:    "Read a tenant's inbox, or put a message in it. With no tenant, list those that have mail.",
		Example: "  verax inbox --sub local-agent --put \"Stop after this task.\"\n  verax inbox --sub local-agent --clear",
	})
	cmd.Flags().StringVar(&flags.put, "put", "", "add a message with this `text`")
	cmd.Flags().BoolVar(&flags.remove, "clear", false, "remove the messages once they are printed")
	cmd.MarkFlagsMutuallyExclusive("put", "clear")
	return cmd
}

func (f *mailFlags) command(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringVar(&f.subject, "sub", "", "the tenant, by its token's `subject`")
	cmd.Flags().StringVar(&f.tenant, "tenant", "", "the tenant, by its `key`")
	cmd.MarkFlagsMutuallyExclusive("sub", "tenant")
	return operatorCommand(cmd, onlyDir, func(op *operation, _ string) error {
		given := cmd.Flags().Changed
		switch {
		case !utf8.ValidString(f.subject) || !utf8.ValidString(f.tenant) || !utf8.ValidString(f.put):
			return cli.Exit(cli.Usage, errors.New("a flag's text is not UTF-8"))
		case f.subject == "" && f.tenant == "" && (f.remove || given("put") || given("sub") || given("tenant")):
			return cli.Exit(cli.Usage, errors.New("name the tenant with --sub or --tenant"))
		case f.subject == "" && f.tenant == "":
			return op.listTenants(f.box)
		}
		tenant, err := op.findTenant(f)
		if err != nil {
			return err
		} else if !given("put") {
			return op.readMail(operator.Address{Tenant: tenant, Box: f.box}, f.remove)
		}
		message, err := operator.PutMail.Call(cmd.Context(), op.client, operator.Letter{Tenant: tenant, Text: f.put})
		if err != nil {
			return err
		}
		return op.report(message, fmt.Sprintf("Put message %d in the inbox of tenant %s.", message.Seq, tenant))
	})
}

func (op *operation) findTenant(f *mailFlags) (string, error) {
	if f.tenant != "" {
		return f.tenant, nil
	}
	tenant, err := operator.AskTenantOf.Call(op.cmd.Context(), op.client, f.subject)
	if err == nil && tenant.Caller == "" {
		cli.Say(op.cmd, fmt.Sprintf("%q has not called lately: check its spelling, and use --tenant if its token has a tenant or org claim", f.subject))
	}
	return tenant.Key, err
}

func (op *operation) listTenants(box tools.Box) error {
	tenants, err := operator.AskTenants.Call(op.cmd.Context(), op.client, operator.None{})
	if err != nil {
		return err
	}
	count := func(t tools.Tenant) int64 {
		if box == tools.Inbox {
			return t.Inbox
		}
		return t.Outbox
	}
	if tenants = slices.DeleteFunc(tenants, func(t tools.Tenant) bool { return count(t) == 0 }); len(tenants) == 0 {
		return op.reportNone(fmt.Sprintf("Every %s is empty.", box))
	}
	return reportEach(op.reporter, tenants, func(t tools.Tenant) string {
		return fmt.Sprintf("%s  %4d  %s", t.Key, count(t), cell(t.Caller))
	})
}

// readMail removes only what it has printed, and only once it has.
func (op *operation) readMail(at operator.Address, remove bool) error {
	messages, err := operator.AskMail.Call(op.cmd.Context(), op.client, at)
	if err != nil {
		return err
	} else if len(messages) == 0 {
		return op.reportNone(fmt.Sprintf("The %s is empty.", at.Box))
	}
	if err := reportEach(op.reporter, messages, messageLine); err != nil || !remove {
		return err
	}
	_, err = operator.TakeMail.Call(op.cmd.Context(), op.client, operator.Taking{Address: at, Through: messages[len(messages)-1].Seq})
	return err
}

func messageLine(m tools.Message) string {
	party := "from " + cell(m.From)
	if m.To != "" {
		party = "to " + cell(m.To)
	}
	return fmt.Sprintf("%d  %s  %s  %q", m.Seq, timeText(m.AtMs), party, m.Text)
}
