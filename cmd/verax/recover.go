package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"strconv"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
	"verax/deploy"
	"verax/deploy/privilege"
	"verax/ledger"
	"verax/policy/visible"
	"verax/watcher/pause"
)

func recoverCommand() *cobra.Command {
	var force bool
	var out *reporter
	cmd := &cobra.Command{
		Use:   "recover [DIR]",
		Short: "Go on from a damaged ledger or a backup, under a new origin",
		Long: `Go on from a damaged ledger or a backup, in place.

The old ledger is kept untouched under DIR/previous. The new one has the same keys and
a new origin, names the old head, and is halted until "verax resume". Memory, mail,
revocations and counters come along as far as they can be read. If it is interrupted,
run it again.`,
		Example: "  verax recover ~/.verax",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := config.Locate(optionalArg(args))
			if err != nil {
				return err
			}
			uid := strconv.Itoa(os.Getuid())
			if account, err := user.Current(); err == nil {
				uid = account.Uid
			}
			// The body must own what is made, and may have left links that root must not follow.
			if err := privilege.BecomeOwner(dir.Keys()); err != nil {
				return err
			}
			site := ledger.At(string(dir))
			keys, err := dir.ReadKeys()
			if err != nil {
				return errors.Join(site.Exists(), err)
			}
			done, err := body.Recover(ledger.Options{Site: site, Keys: keys}, pause.Account(uid), force)
			switch {
			case errors.Is(err, ledger.ErrLocked):
				return fmt.Errorf("a body or another recovery is running in %s: stop it first", dir)
			case errors.Is(err, ledger.ErrHealthy):
				return fmt.Errorf("%w; --force ends its history and opens a new origin all the same", err)
			case errors.Is(err, os.ErrPermission):
				return fmt.Errorf("%w; ledger/, public/ and previous/ must belong to the owner of %s", err, dir.Keys())
			case err != nil:
				return err
			}
			return out.report(done, recoveryLines(dir, done)...)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "recover even from a ledger that is whole")
	out = newReporter(cmd)
	return cmd
}

func recoveryLines(dir config.Dir, done *body.Recovered) (lines []string) {
	line := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	line("The new origin is %s, and it is halted.", done.Origin)
	line("It continues %s.", &done.Previous)
	line("The old ledger is kept in %s.", done.KeptAt)
	if done.Previous.Damage != "" {
		line("Damage: %s", done.Previous.Damage)
	}
	for _, file := range done.Unreadable {
		line("Not read in full: %s", file)
	}
	gate, tools := done.Carried.Gate, done.Carried.Tools
	line("")
	line("Came along:")
	line("  memory items   %d (%d dropped as half readable)", tools.Items, tools.ItemsDropped)
	line("  messages       %d", tools.Messages)
	line("  revocations    %d", gate.Revocations)
	line("  counters       %d", gate.Counters)
	line("  _ref memos     %d", gate.Refs)
	line("  pause orders   %d", gate.Orders)
	line("  pinned servers %d", done.Carried.Pins)
	line("  earlier halts  %d", gate.Halts)
	line("Holds, approvals and cosignatures did not.")
	line(`Nor did passkeys: enrol them again with "verax operator enroll".`)
	if done.Incomplete {
		line("")
		line("WARNING: revocations and counters may be incomplete.")
		if done.FromBackup {
			line("Nothing that happened after the backup was made is here. Never serve the original again.")
		}
		line("A revoked token may work again, today's limits and budgets may be spent again, and a")
		line(`call under a _ref may run again. Repeat any "verax revoke" in doubt before you resume.`)
	}
	line("")
	line("Next:")
	witness := "verax witness " + visible.ShellWord(string(dir))
	if l := deploy.LayoutFor(runtime.GOOS); string(dir) == l.State {
		line("  verax install (as an administrator; it starts the services)")
		witness = "as " + l.Witness.Account + ", once: " + witness + " --key-dir " + visible.ShellWord(l.Witness.Home)
	} else {
		line("  verax serve --env-file %s", visible.ShellWord(dir.EnvFile()))
	}
	line("  verax resume %s", visible.ShellWord(string(dir)))
	line("If you use these watchers:")
	line("  verax-watchtower enroll TOWER %s", visible.ShellWord(dir.VerifierKey()))
	line("  %s --new-origin", witness)
	return lines
}
