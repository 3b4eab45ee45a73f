package body

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/downstream"
	"verax/checkpoint/tlscert"
	"verax/policy"
)

// A SettingsError is a mistake in the settings, or in a file that they name.
type SettingsError struct{ error }

func (e *SettingsError) Unwrap() error { return e.error }

// files are those that an operator edits.
type files struct {
	policy  *policy.Policy
	servers []downstream.Spec
}

func readFiles(settings config.Settings) (f files, err error) {
	var serversErr error
	f.policy, err = config.ParseFile(settings.PolicyFile, policy.Parse)
	f.servers, serversErr = ReadServers(settings)
	return f, errors.Join(err, serversErr, config.CheckNamed(settings.StateDir.Watchers(), "VERAX_WATCHERS", settings.WatchersFile))
}

// ReadServers reads the downstream list as a body would.
func ReadServers(settings config.Settings) ([]downstream.Spec, error) {
	if err := config.CheckNamed(settings.StateDir.Downstream(), "VERAX_DOWNSTREAM", settings.DownstreamFile); err != nil || settings.DownstreamFile == "" {
		return nil, err
	}
	return loadServers(settings, settings.DownstreamFile)
}

// loadServers reads the list, or a draft that is to take its place.
func loadServers(settings config.Settings, path string) ([]downstream.Spec, error) {
	servers, err := config.ParseFile(path, downstream.ParseList)
	downstream.Prepare(servers, settings)
	for i := range servers {
		servers[i].LogOutput = settings.LogChildOutput
	}
	return servers, err
}

// NewVerifier checks tokens as a body with these settings does, until ctx ends.
func NewVerifier(ctx context.Context, s config.Settings, log *slog.Logger) (*auth.Verifier, error) {
	return auth.New(ctx, auth.Options{Issuer: s.Issuer, Audiences: s.Audiences, JWKSURL: s.JWKSURL, JWKSFile: s.JWKSFile, JWKSRoots: s.JWKSRoots, Log: log})
}

// readCertificate gives nil if the body does not speak TLS itself.
func readCertificate(s config.Settings, log *slog.Logger) (*tls.Config, error) {
	if s.TLSCertFile == "" {
		return nil, nil
	}
	certificate, err := tlscert.Files{Cert: s.TLSCertFile, Key: s.TLSKeyFile}.Follow(log)
	if err != nil {
		return nil, fmt.Errorf("VERAX_TLS_CERT_FILE and VERAX_TLS_KEY_FILE: %w", err)
	}
	return certificate, nil
}
