package acceptance

import (
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
	"verax/ledger"
)

func TestSecretArgumentsAreNotKeptWhileTheirServerIsDown(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	state.SetDownstream(rig.Downstream{Prefix: "db", Command: state.Path("missing")})
	state.SetRules(`{"id": "login", "tool": "db.login", "keep": "hash"}`)
	agent := state.Serve().Client(state.AgentToken())

	ref := agent.Call("db_login", `{"password":"hunter2"}`).Denied("unknown-tool")
	agent.Call("db_login_0123456789ab", `{"password":"hunter2"}`).Denied("no-rule")
	if tool := state.Decisions()[ref].Tool; tool != "db.login" {
		t.Errorf("the refusal names %s", tool)
	}
	snapshot, err := ledger.Read(ledger.At(state.Dir))
	must.Succeed(t, err)
	defer snapshot.Close()
	for stored, err := range snapshot.Entries(0, snapshot.Size()) {
		if err != nil || stored.Arguments != nil {
			t.Errorf("entry %d keeps %s (%v)", stored.Index, stored.Arguments, err)
		}
	}
}
