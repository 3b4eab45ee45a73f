//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"verax/cmd/internal/rig"
)

func TestAClientSignsInByDiscoveryAndOutlastsRotation(t *testing.T) {
	t.Parallel()
	issuer, bind := "http://"+rig.FreeAddress(t), rig.FreeAddress(t)
	resource := "http://" + bind + "/mcp"
	rig.Start(t, exec.Command("node", script(t, "issuer.js"), issuer, resource)).AwaitURL(issuer + "/jwks")
	state := rig.NewState(t)
	for name, value := range map[string]string{
		"VERAX_BIND": bind, "VERAX_ISSUER": issuer, "VERAX_AUDIENCE": resource, "VERAX_JWKS_URL": issuer + "/jwks", "VERAX_JWKS_FILE": "",
	} {
		state.Set(name, value)
	}
	state.SetRules(`{"id": "read", "tool": "message.read", "requires": ["verax:read"]}`)
	state.Serve()

	// The counts are of one agent, since it started.
	type step struct {
		Ref      string `json:"ref"`
		Key      string `json:"kid"`
		Refusals int    `json:"refusals"`
		SignIns  int    `json:"signIns"`
	}
	out := rig.Start(t, exec.Command("node", script(t, "signin.js"), resource)).Wait().Expect(0).Stdout
	decisions := state.Decisions()
	var got []step
	for text := range strings.Lines(out) {
		call := rig.Decode[step](t, text)
		if line := decisions[call.Ref]; line.Decision != "allow" || line.Outcome != "ok" || line.Caller != "tester" {
			t.Errorf("%+v is logged as %+v", call, line)
		}
		call.Ref = ""
		got = append(got, call)
	}
	want := []step{
		{Key: "key-1", Refusals: 1, SignIns: 1}, // The first agent gets from a 401 to a call.
		{Key: "key-2", Refusals: 1, SignIns: 1}, // A new key works on its first use,
		{Key: "key-1", Refusals: 1, SignIns: 1}, // and the old one while it is published.
		{Key: "key-3", Refusals: 1, SignIns: 1},
		{Key: "key-3", Refusals: 2, SignIns: 1}, // Once it is withdrawn, the first agent refreshes its token.
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	state.Verify()
}
