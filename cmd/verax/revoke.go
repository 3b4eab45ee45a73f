package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"verax/body/auth"
	"verax/body/operator"
	"verax/cmd/internal/cli"
)

func revokeCommand() *cobra.Command {
	var tokenFile string
	cmd := &cobra.Command{
		Use:   "revoke [DIR] {JTI | --token-file FILE}",
		Short: "Refuse a token for good, and end its holds",
		Long: `Refuse a token for good, and end the holds that it opened. Name it by its id,
which "verax explain" shows for any of its calls, or by a file that holds it.`,
		Example: "  verax revoke ~/.verax JTI\n  verax revoke --token-file ~/.verax/local-issuer/agent.token",
		Args:    cobra.MaximumNArgs(2),
	}
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "read the id from the token in this `file`")
	locate := func(args []string) (dir, id string, err error) { return dirAndTokenID(args, tokenFile != "") }
	return operatorCommand(cmd, locate, func(op *operation, id string) (err error) {
		if tokenFile != "" {
			if id, err = readTokenID(tokenFile); err != nil {
				return fmt.Errorf("--token-file: %w", err)
			}
		}
		done, err := operator.Revoke.Call(cmd.Context(), op.client, id)
		if err != nil {
			return err
		}
		return op.report(done, fmt.Sprintf("Revoked %s. Holds ended with it: %d.", cell(id), done.HoldsEnded))
	})
}

// dirAndTokenID is strict, since a mistake would report success and leave the token good.
func dirAndTokenID(args []string, fromFile bool) (dir, id string, err error) {
	for _, arg := range args {
		if err := auth.CheckTypedID(arg); errors.Is(err, auth.ErrWholeToken) {
			return "", "", fmt.Errorf("%w: put it in a file, and name that with --token-file", err)
		}
	}
	switch {
	case fromFile && len(args) < 2:
		return optionalArg(args), "", nil
	case fromFile:
		return "", "", errors.New("give a token's id or --token-file, not both")
	case len(args) == 0:
		return "", "", errors.New("give the token's id (jti), or --token-file")
	}
	id = args[len(args)-1]
	if _, err := os.Stat(id); err == nil {
		return "", "", fmt.Errorf("%s is a path, not a token's id: give the id (jti), or name a token's file with --token-file", id)
	}
	return optionalArg(args[:len(args)-1]), id, auth.CheckTypedID(id)
}

func readTokenID(path string) (string, error) {
	if err := auth.CheckTypedID(path); errors.Is(err, auth.ErrWholeToken) {
		return "", errors.New("that is a token; name a file that holds it")
	}
	text, err := cli.ReadText(path, "a token")
	if err != nil {
		return "", err
	}
	// base64 skips line breaks, so a wrapped token would parse and then hash to another id.
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token, on one line, and nothing else", path)
	}
	return auth.TokenID(words[0])
}
