package acceptance

import (
	"encoding/json/v2"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/joho/godotenv"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestServeNamesEveryMissingSetting(t *testing.T) {
	t.Parallel()
	rig.Verax(t, "serve").Expect(78,
		"VERAX_ISSUER", "VERAX_AUDIENCE", "VERAX_JWKS_URL", "VERAX_JWKS_FILE", "VERAX_STATE_DIR", "VERAX_POLICY_FILE")
}

func TestServeRefusesAnOpenAddressWithoutTLS(t *testing.T) {
	t.Parallel()
	// The port is taken, so even a body that ignored the rule could not listen.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer taken.Close()
	port := strings.TrimPrefix(taken.Addr().String(), "127.0.0.1")

	state := rig.NewState(t)
	for _, host := range []string{"0.0.0.0", "[::]", ""} {
		state.Set("VERAX_BIND", host+port)
		state.StartServe().Wait().Expect(78, "VERAX_TLS_TERMINATED")
	}
}

func TestServeNamesAMistakeInThePolicy(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	state.SetRules(allow("memory.get", "verax:read"), `{"id": "put", "tool": "memory.put", "requirs": [], "text": "Typo."}`)
	stderr := state.StartServe().Wait().Expect(78, "policy.json", "requirs").Stderr
	if !regexp.MustCompile(`(line |:)3\b`).MatchString(stderr) {
		t.Error("the message does not name line 3")
	}
}

func TestSecondBodyIsRefusedByName(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	g.state.StartServe().Wait().Expect(1, g.state.Dir, "another")

	g.agent.Call("web.echo", `{}`).Allowed()
	if starts := g.state.Verify().Starts.Count; starts != 1 {
		t.Errorf("the ledger holds %d starts, want 1", starts)
	}
}

func TestHealthNeedsNoToken(t *testing.T) {
	t.Parallel()
	rig.NewState(t).Serve().Client("").Get("/healthz").Expect(http.StatusOK)
}

func TestChallengeLeadsToTheIssuer(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	stranger := state.Serve().Client("")

	var metadata struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
	}
	// Only the path is followed: the body may know itself by another port.
	document := stranger.Get(metadataURL(t, stranger.List()).Path).Expect(http.StatusOK).Body
	must.Succeed(t, json.Unmarshal([]byte(document), &metadata))
	settings, err := godotenv.Read(state.Path("verax.env"))
	must.Succeed(t, err)
	if metadata.Resource == "" || !slices.Equal(metadata.Issuers, []string{settings["VERAX_ISSUER"]}) {
		t.Errorf("metadata is %s, want a resource and the issuer %s", document, settings["VERAX_ISSUER"])
	}
}

// metadataURL requires a 401 with an RFC 9728 challenge.
func metadataURL(t *testing.T, answer rig.Answer) *url.URL {
	t.Helper()
	challenge := answer.Expect(http.StatusUnauthorized).Header.Get("WWW-Authenticate")
	match := regexp.MustCompile(`^Bearer .*resource_metadata="([^"]+)"`).FindStringSubmatch(challenge)
	if match == nil {
		t.Fatalf("the challenge %q names no resource_metadata", challenge)
	}
	location, err := url.Parse(match[1])
	must.Succeed(t, err)
	return location
}
