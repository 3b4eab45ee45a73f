package main

import (
	"time"

	"github.com/spf13/cobra"

	"verax/watcher/watchtower"
)

// act asks for an action on one body, and says that it is done.
func act(cmd *cobra.Command, t target, request watchtower.Request, done string) error {
	if _, err := t.do(cmd, request); err != nil {
		return err
	}
	return printLine(cmd, "%s: %s", request.Origin, done)
}

// actionCommand is for an action that takes nothing but the origin.
func actionCommand(action watchtower.Action, done, short string) *cobra.Command {
	cmd := &cobra.Command{Use: string(action) + " [T] ORIGIN", Short: short, Example: "  verax-watchtower " + string(action) + " tower ORIGIN"}
	return onStore(cmd, 1, func(cmd *cobra.Command, t target, args []string) error {
		return act(cmd, t, watchtower.Request{Action: action, Origin: args[0]}, done)
	})
}

func muteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mute [T] ORIGIN --for DURATION",
		Short: "Excuse a body's silence, and nothing else, for a time",
		Example: `  verax-watchtower mute tower ORIGIN --for 2h
  verax-watchtower mute tower ORIGIN --for 0`,
	}
	length := cmd.Flags().Duration("for", 0, "how long, such as 30m or 48h; 0 unmutes")
	return onStore(cmd, 1, func(cmd *cobra.Command, t target, args []string) error {
		if !cmd.Flags().Changed("for") || *length < 0 {
			return usage("say how long with --for, such as 30m; 0 unmutes")
		}
		done := "unmuted"
		if length.Milliseconds() > 0 {
			done = "muted until " + time.Now().Add(*length).Format(time.RFC3339)
		}
		return act(cmd, t, watchtower.Request{Action: watchtower.Mute, Origin: args[0], ForMs: length.Milliseconds()}, done)
	})
}
