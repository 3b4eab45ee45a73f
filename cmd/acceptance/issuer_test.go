package acceptance

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

var base64url = base64.RawURLEncoding.EncodeToString

// An issuer publishes one key, with no alg, over HTTPS under a private CA.
type issuer struct {
	*httptest.Server
	key atomic.Pointer[ed25519.PrivateKey]
}

// newIssuer makes state trust it, for the audiences "api" and "gw".
func newIssuer(t *testing.T, state *rig.State) *issuer {
	t.Helper()
	i := &issuer{}
	i.rotate()
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k","x":%q}]}`, base64url(i.key.Load().Public().(ed25519.PublicKey)))
	}))
	files := rig.NewCertificate(t, "127.0.0.1")
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	must.Succeed(t, err)
	i.TLS, i.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	i.StartTLS()
	t.Cleanup(i.Close)
	for name, value := range map[string]string{
		"VERAX_ISSUER": "idp", "VERAX_AUDIENCE": "api, gw", "VERAX_JWKS_FILE": "", "VERAX_JWKS_URL": i.URL, "VERAX_JWKS_CA_FILE": files.CA,
	} {
		state.Set(name, value)
	}
	return i
}

func (i *issuer) rotate() {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	i.key.Store(&key)
}

func (i *issuer) token(claims string) string {
	signed := base64url([]byte(`{"alg":"EdDSA","kid":"k"}`)) + "." + base64url([]byte(`{"iss":"idp","sub":"a","exp":4102444800,`+claims+`}`))
	return signed + "." + base64url(ed25519.Sign(*i.key.Load(), []byte(signed)))
}

const readerClaims = `"aud":"gw","scope":"verax:read"`

func TestTokensAsIssuersShapeThem(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	idp, body := newIssuer(t, state), state.Serve()
	for _, claims := range []string{
		readerClaims, `"aud":["account","gw"],"scope":["x","verax:read"]`, `"aud":"api","scp":"x verax:read"`, `"aud":["api"],"scp":["verax:read"]`,
	} {
		body.Client(idp.token(claims)).Call("message.read", `{}`).Allowed()
	}
	for token, why := range map[string]string{
		idp.token(`"scope":"x"`):     `no audience (aud); expected one of [\"api\" \"gw\"]`,
		idp.token(`"aud":"account"`): `is \"account\"; expected one of [\"api\" \"gw\"]`,
		"aGVhZGVy.a2V5.aXY.Y3Q.dGFn": "encrypted",
		"2YotnFZFEjr1zCsicMWpAA":     "opaque",
	} {
		body.Client(token).List().Expect(http.StatusUnauthorized)
		if body.Await(regexp.QuoteMeta(why)); strings.Contains(body.Stderr(), token) {
			t.Errorf("the log holds %s", token)
		}
	}
}

func TestRotationsInARowThenAnOutage(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	idp, body := newIssuer(t, state), state.Serve()
	old := body.Client(idp.token(readerClaims))
	old.Call("message.read", `{}`).Allowed()
	for range 2 {
		idp.rotate()
		body.Client(idp.token(readerClaims)).Call("message.read", `{}`).Allowed()
	}
	idp.Close()
	old.List().Expect(http.StatusUnauthorized)
	body.Await("cannot refresh the issuer's keys")
	body.Client(idp.token(readerClaims+`,"jti":"new"`)).Call("message.read", `{}`).Allowed()
}

func TestAnIssuersPrivateCAMustBeNamed(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	idp := newIssuer(t, state)
	state.Set("VERAX_JWKS_CA_FILE", "")
	body := state.Serve()
	body.Client(idp.token(readerClaims)).List().Expect(http.StatusUnauthorized)
	body.Await("x509: ")
}

func TestDiscoveryBehindAProxy(t *testing.T) {
	t.Parallel()
	for _, public := range []string{"gw.example/team/mcp", "gw.example/team/mcp/", "gw.example:8443/caf%C3%A9/mcp", "gw.example/mcp"} {
		state := rig.NewState(t)
		state.Set("VERAX_PUBLIC_URL", "https://"+public)
		body := state.Serve()
		host, path, _ := strings.Cut(public, "/")
		stranger, agent := body.Client(""), body.Client(state.AgentToken())
		stranger.Header.Set("Host", host)

		challenge := stranger.PostTo("/"+path, `{}`).Expect(http.StatusUnauthorized).Header.Get("WWW-Authenticate")
		_, named, _ := strings.Cut(strings.TrimSuffix(challenge, `"`), `resource_metadata="https://`+host)
		for _, metadata := range []string{named, "/.well-known/oauth-protected-resource/" + path} {
			if page := stranger.Get(metadata).Expect(http.StatusOK); !strings.Contains(page.Body, `"resource":"https://`+public+`"`) {
				t.Errorf("%s: %s", metadata, page)
			}
		}
		agent.Header.Set("Origin", "https://"+host) // from a proxy that rewrites the Host
		agent.List().Expect(http.StatusOK)
		agent.Header.Set("Host", strings.ToUpper(host))
		agent.List().Expect(http.StatusOK)
		agent.Header.Set("Host", "other.example")
		agent.Header.Set("X-Forwarded-Host", host)
		agent.List().Expect(http.StatusForbidden)
	}
}

func TestAPublicPathThatCannotBeRoutedStopsTheStart(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	for _, path := range []string{"a%20b/mcp", "{team}/mcp", "*/mcp"} {
		state.Set("VERAX_PUBLIC_URL", "https://gw.example/"+path)
		state.StartServe().Wait().Expect(78, "VERAX_PUBLIC_URL")
	}
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	state, first, second := rig.NewState(t), rig.NewCertificate(t, "127.0.0.1"), rig.NewCertificate(t, "127.0.0.1")
	state.Set("VERAX_TLS_CERT_FILE", first.Cert)
	state.Set("VERAX_TLS_KEY_FILE", first.Key)
	state.Set("VERAX_METRICS_BIND", "127.0.0.1:0")
	body, tower := state.StartServe(), rig.NewWatchtower(t)
	tower.TLS = first
	tower.Serve()
	addresses := []string{body.Await(`url=https://(\S+)/mcp`)[1], body.Await(`at=https://(\S+)/metrics`)[1], tower.Listen}
	requireSignedBy := func(ca string) {
		t.Helper()
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(rig.ReadFile(t, ca)))
		for _, address := range addresses {
			conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots})
			must.Succeed(t, err)
			_ = conn.Close()
		}
	}
	requireSignedBy(first.CA)
	rig.WriteFile(t, first.Cert, rig.ReadFile(t, second.Cert))
	requireSignedBy(first.CA)
	body.Await("the last good certificate stays")
	tower.Await("the last good certificate stays")
	rig.WriteFile(t, first.Key, "\ufeff"+strings.ReplaceAll(rig.ReadFile(t, second.Key), "\n", "\r\n"))
	requireSignedBy(second.CA)
}

func TestCommandsTrustTheIssuersCAAsTheBodyDoes(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	rig.WriteFile(t, state.Path("local-issuer/agent.token"), newIssuer(t, state).token(readerClaims))
	if said := state.Run("connect").Expect(0).Stderr; said != "" {
		t.Error(said)
	}
}
