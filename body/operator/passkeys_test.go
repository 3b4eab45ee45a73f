package operator

import (
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/gate"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/audit"
	"verax/ledger/passkey"
	"verax/ledger/passkey/passkeytest"
	"verax/ledger/record"
	"verax/ledger/verify"
	"verax/policy"
)

// heldTool is never run.
type heldTool struct{ gate.Tool }

func (heldTool) Schema() *policy.Schema { return nil }

func TestAPasskeyFromInvitationToExcerpt(t *testing.T) {
	ctx, dir, by := t.Context(), t.TempDir(), record.Actor{By: "account", Via: ViaCLI}
	var skipped atomic.Int64
	options := ledger.Options{Site: ledger.At(dir), Keys: record.GenerateKeys(), Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }}
	must.Succeed(t, ledger.Create(options, "verax/test"))
	l, err := ledger.Open(options)
	must.Succeed(t, err)
	rules, err := policy.Parse([]byte(`{"version":1,"default":"deny","rules":[{"id":"r","tool":"t","mode":"approve","approveWith":"passkey"}]}`))
	must.Succeed(t, err)
	g, err := gate.Open(gate.Options{Ledger: l, Policy: rules, PauseDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	must.Succeed(t, err)
	s := &Service{Ledger: l, Gate: g, ConsoleLink: func(token string) (string, error) { return token, nil }}

	key := passkeytest.New("ignored", "localhost", "http://localhost")
	offered := Passkey{Credential: key.Credential, RPID: key.RPID}
	uninvited := func(token string) {
		t.Helper()
		if _, err := s.Invited(token); err == nil || !errors.Is(s.Enroll(ctx, token, offered), errNotInvited) {
			t.Fatalf("the token %q is taken", token)
		}
	}
	late, err := s.Invite(ctx, by, "")
	must.Succeed(t, err)
	uninvited("")
	skipped.Store(int64(invitationLife))
	uninvited(late.Link)
	invited, err := s.Invite(ctx, by, "laptop")
	must.Succeed(t, err)
	must.Succeed(t, s.Enroll(ctx, invited.Link, offered))
	uninvited(invited.Link)

	held, err := g.Call(ctx, gate.Call{Caller: &auth.Caller{Subject: "agent", Tenant: "a", TokenID: "j"}, Name: "t", Tool: heldTool{}})
	must.Succeed(t, err)
	nonce := []byte(rand.Text())
	challenge, err := s.ApproveChallenge(held.Ref, nonce)
	must.Succeed(t, err)
	must.Succeed(t, s.ApproveWithPasskey(ctx, held.Ref, nonce, key.Assert(challenge)))
	_, err = s.RemovePasskey(ctx, by, "laptop")
	must.Succeed(t, err)
	if left, err := s.Passkeys(); len(left) > 0 || err != nil || s.Inviting() {
		t.Errorf("left: %v, %v; inviting: %v", left, err, s.Inviting())
	}
	must.Succeed(t, errors.Join(g.Close(), l.Close()))

	all, err := Client{Dir: config.Dir(dir)}.AllPasskeys(ctx)
	must.Succeed(t, err)
	file, err := json.Marshal(map[string][]Passkey{"credentials": all})
	must.Succeed(t, err)
	pins, _, err := passkey.ParseCredentials(file)
	must.Succeed(t, err)
	for _, ref := range []uuid.UUID{uuid.Nil(), held.Ref} {
		out := filepath.Join(t.TempDir(), "bundle")
		_, err := audit.Export(ctx, dir, audit.Order{Out: out, Ref: ref})
		must.Succeed(t, err)
		for want, pins := range map[bool][]passkey.Credential{true: pins, false: {key.Credential}} {
			if report, err := audit.Verify(ctx, out, verify.Options{Operators: pins}); err != nil || report.OK != want {
				t.Errorf("the bundle of %s under %q's passkey: %+v, %v", ref, pins[0].Operator, report, err)
			}
		}
	}
}
