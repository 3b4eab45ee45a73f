package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/auth"
	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/deploy"
	"verax/deploy/privilege"
)

func tokenCommand() *cobra.Command {
	var grant auth.Grant
	var scopes []string
	var renew bool
	var receive string
	cmd := &cobra.Command{
		Use:   `token [DIR] --sub SUBJECT --scope "SCOPE ..."`,
		Short: "Print a new token from the local issuer",
		Example: `  verax token ~/.verax --sub reviewer --scope "verax:read verax:act" --ttl 8h
  sudo verax token --renew`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if receive != "" {
				return deploy.ReceiveToken(receive, cmd.InOrStdin())
			}
			if renew && !cmd.Flags().Changed("sub") {
				grant.Subject = body.LocalGrant().Subject
			}
			if renew && scopes == nil {
				scopes = body.LocalGrant().Scopes
			}
			switch grant.Scopes, err = readScopes(scopes, 1); {
			case strings.TrimSpace(grant.Subject) == "" || cli.Visible(grant.Subject) != grant.Subject:
				return cli.Exit(cli.Usage, errors.New("--sub must name the agent, in visible characters"))
			case err != nil:
				return cli.Exit(cli.Usage, err)
			case grant.TTL < 2*time.Second: // exp is rounded down to a second
				return cli.Exit(cli.Usage, errors.New("--ttl must be at least 2s"))
			}
			dir, err := config.Locate(optionalArg(args))
			if err != nil {
				return err
			} else if renew {
				return renewToken(cmd, dir, grant)
			}
			settings, err := localSettings(cmd, dir)
			if err != nil {
				return err
			}
			token, err := body.MintToken(settings, dir, grant)
			if err != nil {
				return err
			}
			if _, err := callerOf(cmd.Context(), settings, token); err != nil {
				return fmt.Errorf("the body would refuse a token from the local issuer: %w", err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			return err
		},
	}
	cmd.Flags().StringVar(&grant.Subject, "sub", "", "who the token speaks for")
	cmd.Flags().StringArrayVar(&scopes, "scope", nil, "its scopes, with spaces between them")
	cmd.Flags().DurationVar(&grant.TTL, "ttl", body.LocalTokenTTL, "how long it is valid, such as 30m or 8h")
	cmd.Flags().BoolVar(&renew, "renew", false, "replace the token that an install gave to the invoking user")
	cmd.Flags().StringVar(&receive, "receive", "", "write standard input to this `file`, as the child of an install")
	cmd.Flag("receive").Hidden = true
	return cmd
}

func renewToken(cmd *cobra.Command, dir config.Dir, grant auth.Grant) error {
	layout, installed := installedAt(dir)
	if !installed {
		return errors.New("--renew is for an installed body; for another, leave it out and the token is printed")
	}
	who, err := deploy.FindInvoker()
	if err != nil {
		return err
	}
	if !privilege.Elevated() || who == nil {
		return errors.New(`from the agent's account, run "sudo verax token --renew"`)
	}
	if err := deploy.RenewToken(cmd.Context(), layout, *who, grant); err != nil {
		return err
	}
	cli.Say(cmd, fmt.Sprintf("%s has a new token for %q, valid for %s", deploy.TokenPath(layout, *who), strings.Join(grant.Scopes, " "), grant.TTL))
	return nil
}

// readScopes reads the values of --scope, which must name no fewer scopes than least.
func readScopes(typed []string, least int) ([]string, error) {
	scopes := strings.Fields(strings.Join(typed, " "))
	if all := strings.Join(scopes, ""); len(scopes) < least || strings.Contains(all, ",") || cli.Visible(all) != all {
		return nil, errors.New(`--scope must list scopes with spaces between them, such as "verax:read verax:act"`)
	}
	return scopes, nil
}

// callerOf checks a token as the body would.
func callerOf(ctx context.Context, settings config.Settings, token string) (*auth.Caller, error) {
	verifier, err := body.NewVerifier(ctx, settings, nil)
	if err != nil {
		return nil, err
	}
	return verifier.Check(ctx, token)
}

// readAgent checks the token that "verax init" made.
func readAgent(ctx context.Context, settings config.Settings, dir config.Dir) (*auth.Caller, error) {
	token, err := os.ReadFile(dir.AgentToken())
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	return callerOf(ctx, settings, strings.TrimSpace(string(token)))
}
