package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"verax/body"
	"verax/body/auth"
	"verax/body/config"
	"verax/checkpoint/durable"
)

// EndpointFile tells accounts that cannot read the settings where the body listens.
func (l Layout) EndpointFile() string { return l.Join(l.State, "endpoint") }

// RenewToken puts a new token of the installed body at TokenPath.
func RenewToken(ctx context.Context, l Layout, who Invoker, grant auth.Grant) error {
	dir := config.Dir(l.State)
	settings, err := config.Load(nil, dir.EnvFile())
	if err != nil {
		return err
	}
	if settings.JWKSFile != dir.JWKS() {
		return fmt.Errorf("the installed body takes the tokens of %s; ask there for a new one", settings.Issuer)
	}
	token, err := body.MintToken(settings, dir, grant)
	if err != nil {
		return err
	}
	return deliverToken(ctx, l, who, token+"\n")
}

func (e *Executor) giveToken(ctx context.Context, who *Invoker) error {
	if who == nil {
		return errors.New("there is no account to give it to")
	}
	return RenewToken(ctx, e.Layout, *who, body.LocalGrant())
}

// ReceiveToken replaces the file at path with one that only this account can read.
func ReceiveToken(path string, token io.Reader) error {
	return durable.WriteSecret(path, token, os.Rename)
}
