package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"verax/body"
	"verax/body/auth"
	"verax/body/config"
	"verax/body/operator"
	"verax/checkpoint/outbound"
	"verax/checkpoint/tlscert"
	"verax/deploy"
	"verax/ledger"
	"verax/ledger/record"
)

const (
	networkPatience = 3 * time.Second
	maxTokenFile    = 64 << 10
	expiryNotice    = 7 * 24 * time.Hour
)

var errUnset = errors.New("the settings are incomplete")

// A complaints handler hears of a failed fetch, which a verifier only logs.
type complaints struct {
	slog.Handler
	first chan error
}

func (c complaints) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (c complaints) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	for attr := range r.Attrs {
		cause := attr.Value.String()
		if err, is := attr.Value.Any().(error); is {
			cause = outbound.WithoutURL(err).Error()
		}
		text += ": " + cause
	}
	select {
	case c.first <- errors.New(text):
	default:
	}
	return nil
}

func (e *exam) readKeySet(ctx context.Context) (*auth.Verifier, error) {
	s := e.settings
	if s.Issuer == "" || len(s.Audiences) == 0 || (s.JWKSFile == "") == (s.JWKSURL == "") {
		return nil, errUnset
	}
	ctx, cancel := context.WithTimeout(ctx, networkPatience)
	defer cancel()
	heard := complaints{slog.DiscardHandler, make(chan error, 1)}
	verifier, err := body.NewVerifier(ctx, s, slog.New(heard))
	if err == nil && len(heard.first) > 0 {
		err = <-heard.first
	}
	return verifier, err
}

func (e *exam) checkJWKS() []Check {
	switch _, err := e.verifier(); {
	case errors.Is(err, errUnset):
		return unchecked("settings")
	case err != nil && e.settings.JWKSFile != "":
		return failEach(err, "put the issuer's public keys in "+e.settings.JWKSFile)
	case err != nil:
		return failEach(err, "check VERAX_JWKS_URL, any VERAX_JWKS_CA_FILE, and that the issuer can be reached")
	}
	return ok("the issuer's keys can be read")
}

func (e *exam) checkToken(ctx context.Context) []Check {
	path := e.dir.AgentToken()
	renew := fmt.Sprintf(`give the agent a new one, and save it there: %s --sub local-agent --scope "verax:read verax:memory"`, e.command("token"))
	if e.installed() {
		renew = `as an administrator, for the agent's account: verax token --renew`
		if e.agent == nil {
			return warn("not checked: an installed body keeps no agent's token", "run this with sudo from the agent's account")
		}
		path = deploy.TokenPath(e.layout, *e.agent)
	}
	// The file may be the agent's, so nothing but a small, ordinary one is opened.
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ok("there is no token at " + path)
	} else if err == nil && (!info.Mode().IsRegular() || info.Size() > maxTokenFile) {
		return warn(path+" is not checked: it is no small, ordinary file", renew)
	}
	text, err := config.ReadText(path)
	if err != nil {
		return fail(err.Error(), renew)
	}
	verifier, err := e.verifier()
	if err != nil {
		return unchecked("jwks")
	}
	if !sameFile(e.settings.JWKSFile, e.dir.JWKS()) {
		return ok("tokens come from another issuer")
	}
	caller, err := verifier.Check(ctx, strings.TrimSpace(string(text)))
	if err != nil {
		return fail(path+": "+err.Error(), renew)
	}
	if e.revoked(caller.TokenID) {
		return warn(path+" has been revoked", renew)
	}
	return judgeExpiry(path, caller.Expires, renew)
}

// revoked leaves a ledger that cannot be read to the check of the ledger.
func (e *exam) revoked(tokenID string) bool {
	snapshot, err := ledger.Read(ledger.At(string(e.dir)))
	if err != nil {
		return false
	}
	defer snapshot.Close()
	for index, err := range snapshot.Controls(&record.Revoke{}, snapshot.Size()) {
		if err != nil {
			return false
		}
		if _, entry, err := snapshot.Entry(index); err == nil && entry.Control != nil {
			if revoke, is := entry.Control.Action.(*record.Revoke); is && revoke.TokenID == tokenID {
				return true
			}
		}
	}
	return false
}

func judgeExpiry(what string, end time.Time, renew string) []Check {
	when := timeOf(end.UnixMilli())
	switch left := time.Until(end); {
	case left <= 0:
		return fail(what+" expired at "+when, renew)
	case left < expiryNotice:
		return warn(what+" expires soon, at "+when, renew)
	}
	return ok(what + " is valid until " + when)
}

func (e *exam) checkTLS() []Check {
	const renew = "put a current certificate and its key in VERAX_TLS_CERT_FILE and VERAX_TLS_KEY_FILE"
	if e.settings.TLSCertFile == "" {
		return ok("the body has no certificate of its own")
	}
	pair, err := tlscert.Files{Cert: e.settings.TLSCertFile, Key: e.settings.TLSKeyFile}.Load()
	if err != nil {
		return failEach(err, renew)
	}
	return judgeExpiry(e.settings.TLSCertFile, pair.Leaf.NotAfter, renew)
}

func (e *exam) checkPorts() []Check {
	found := e.checkPort("VERAX_BIND", e.settings.Bind)
	if e.settings.MetricsBind != "" {
		found = append(found, e.checkPort("VERAX_METRICS_BIND", e.settings.MetricsBind)...)
	}
	return found
}

func (e *exam) checkPort(setting, address string) []Check {
	if address == "" {
		return unchecked("settings")
	} else if strings.HasSuffix(address, ":0") {
		return ok(setting + " takes any free port")
	}
	status, statusErr := e.status()
	listener, err := net.Listen("tcp", address)
	if err == nil {
		_ = listener.Close()
	}
	remedy := "free the port, or set " + setting + " to another"
	switch hasProcess := status.State != "" && status.State != operator.Stopped; {
	case err == nil && hasProcess:
		return warn("the body runs, but not on "+address, "restart it, so that "+setting+" takes effect")
	case err == nil:
		return ok(address + " is free")
	case hasProcess:
		return ok(address + " is in use, and the body has a process")
	case statusErr != nil && !errors.Is(statusErr, ledger.ErrNoLedger):
		return warn(err.Error(), "unless it is this body that listens there, "+remedy)
	}
	return fail(err.Error(), remedy)
}

func (e *exam) installed() bool { return sameFile(string(e.dir), e.layout.State) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
