package acceptance

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestRevokedTokenIsTurnedAwayUnrecorded(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t, patient)
		g.agent.Call("web.echo", `{}`).Allowed() // The body has the token cached from here on.
		waiting := g.agent.Begin("web.write", `{}`)
		hold := g.state.AwaitHolds(1)[0]

		g.state.Run("revoke", claimsOf(t, g.state.AgentToken()).ID).Expect(0)
		g.agent.Call("web.echo", `{}`).Expect(http.StatusUnauthorized)
		g.agent.List().Expect(http.StatusUnauthorized)
		waiting.Wait().Expect(http.StatusUnauthorized)
		g.state.Run("approve", hold, "--from-script").Expect(1)

		restart(g)
		g.agent.Call("web.echo", `{}`).Expect(http.StatusUnauthorized)
		requireHidden(t, g.pending(t), hold)
		if decisions := g.state.Decisions(); len(decisions) != 2 {
			t.Errorf("want only the allow and the hold from before, got %+v", decisions)
		}
		g.tenant(claimsOf(t, g.state.AgentToken()).Subject).Call("web.echo", `{}`).Allowed()
	})
}

func TestTokenWithNoIDIsRevokedByItsHash(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	token, bystander := g.withID(t, g.state.Token("first", "verax:read"), ""), g.withID(t, g.state.Token("second", "verax:read"), "")
	agent := g.body.Client(token)
	agent.Call("web.echo", `{}`).Allowed()

	signedPart, _, _ := strings.CutLast(token, ".")
	g.state.Run("revoke", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(signedPart)))).Expect(0)
	agent.Call("web.echo", `{}`).Expect(http.StatusUnauthorized)
	g.body.Client(bystander).Call("web.echo", `{}`).Allowed()
}

type claims struct {
	ID      string         `json:"jti,omitzero"`
	Subject string         `json:"sub"`
	Others  jsontext.Value `json:",embed"`
}

func claimsOf(t *testing.T, token string) claims {
	t.Helper()
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	must.Succeed(t, err)
	return rig.Decode[claims](t, payload)
}

// withID signs a token again with the key of the gateway's own issuer, and that jti or none.
func (g *gateway) withID(t *testing.T, token, id string) string {
	t.Helper()
	c := claimsOf(t, token)
	c.ID = id
	payload, err := json.Marshal(c)
	must.Succeed(t, err)
	block, _ := pem.Decode([]byte(rig.ReadFile(t, g.state.Path("local-issuer/key.pem"))))
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	must.Succeed(t, err)

	signedPart := strings.Split(token, ".")[0] + "." + base64url(payload)
	digest := sha256.Sum256([]byte(signedPart))
	r, s, err := ecdsa.Sign(rand.Reader, key.(*ecdsa.PrivateKey), digest[:])
	must.Succeed(t, err)
	return signedPart + "." + base64url(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}
