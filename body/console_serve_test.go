package body

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/gate"
	"verax/body/operator"
	"verax/ledger/passkey"
	"verax/ledger/passkey/passkeytest"
	"verax/ledger/record"
	"verax/policy"
)

// A visitor is a browser at the operator's page.
type visitor struct {
	*testing.T
	client http.Client
	origin string
	key    *passkeytest.Authenticator
}

func (v *visitor) check(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

// ask fails the test on another status. Headers are names and values in turn.
func (v *visitor) ask(status int, method, path, body string, headers ...string) string {
	v.Helper()
	request, err := http.NewRequest(method, v.origin+path, strings.NewReader(body))
	v.check(err)
	request.Header.Set("Origin", v.origin)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := v.client.Do(request)
	v.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	v.check(err)
	if response.StatusCode != status || !strings.Contains(response.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		v.Fatalf("%s %s: want %d and no framing, got %s %v %s", method, path, status, response.Status, response.Header, text)
	}
	return string(text)
}

// ceremony posts a form, answers its challenge, and gives the page that is to follow.
func (v *visitor) ceremony(status int, path, form string) string {
	v.Helper()
	type options struct {
		Challenge passkey.Bytes `json:"challenge"`
	}
	var reply struct {
		Create *options `json:"create"`
		Get    *options `json:"get"`
		Finish string   `json:"finish"`
		Go     string   `json:"go"`
	}
	v.check(json.Unmarshal([]byte(v.ask(200, "POST", path, form)), &reply))
	var answer string
	if reply.Create != nil {
		client, attestation := v.key.Create(reply.Create.Challenge)
		answer = fmt.Sprintf(`"clientDataJSON":%q,"attestationObject":%q`, client, attestation)
	} else {
		a := v.key.Assert(reply.Get.Challenge)
		answer = fmt.Sprintf(`"clientDataJSON":%q,"authenticatorData":%q,"signature":%q`, a.ClientDataJSON, a.AuthenticatorData, a.Signature)
	}
	answer = fmt.Sprintf(`{"id":%[1]q,"rawId":%[1]q,"type":"public-key","response":{%s}}`, v.key.Credential.ID, answer)
	v.check(json.Unmarshal([]byte(v.ask(status, "POST", reply.Finish, answer, "Content-Type", "application/json")), &reply))
	// Nothing is kept of a sign-in that failed.
	if again := v.ask(400, "POST", reply.Finish, answer, "Content-Type", "application/json"); status == 200 || path != "/sign-in" {
		v.says(again, "used or too old")
	}
	return reply.Go
}

func (v *visitor) says(page string, wants ...string) {
	v.Helper()
	for _, want := range wants {
		if !strings.Contains(page, want) {
			v.Errorf("no %q in %s", want, page)
		}
	}
}

// heldTool is never run, since no caller waits for it.
type heldTool struct{ gate.Tool }

func (heldTool) Schema() *policy.Schema { return nil }

func TestOperatorsPage(t *testing.T) {
	v, ctx, by := &visitor{T: t}, t.Context(), record.Actor{By: "operator", Via: "test"}
	v.client.Jar, _ = cookiejar.New(nil)
	dir := config.Dir(t.TempDir())
	v.check(InitLocal(dir, config.DefaultPort))
	settings, err := config.Load([]string{"VERAX_BIND=127.0.0.1:0", "VERAX_HOLD_WAIT_MS=0"}, dir.EnvFile())
	v.check(err)
	v.check(os.WriteFile(settings.PolicyFile, []byte(`{"version":1,"default":"deny","rules":[{"id":"r","tool":"t.*","requires":["s"],"mode":"approve","text":"Waits."}]}`), 0o600))
	b, err := Start(settings, "test", slog.New(slog.DiscardHandler))
	v.check(err)
	defer func() { v.client.CloseIdleConnections(); v.check(b.stop()) }()
	invite := func(name string) (token string) {
		invitation, err := operator.Invite.Call(ctx, operator.Client{Dir: dir}, name)
		v.check(err)
		v.origin, token, _ = strings.Cut(invitation.Link, "/enroll#")
		return token
	}
	hold := func(arguments string) string {
		answer, err := b.gate.Call(ctx, gate.Call{
			Caller: &auth.Caller{Subject: "agent", Tenant: "tenant", TokenID: "id", Scopes: []string{"s"}},
			Name:   "t.<marquee>", Tool: heldTool{}, Arguments: []byte(arguments),
		})
		v.check(err)
		return answer.Ref.String()
	}

	token := invite("ada")
	v.key = passkeytest.New("ada", "localhost", v.origin)
	base := v.ceremony(200, "/enroll", "token="+token)
	v.says(v.ask(400, "POST", "/enroll", "token="+token), "link is used")
	v.says(v.ask(200, "GET", base, ""), "Nothing waits")

	// The cookie goes to the session's path alone, and is good nowhere else.
	agentToken, err := os.ReadFile(dir.AgentToken())
	v.check(err)
	home, _ := url.Parse(v.origin + base)
	cookie := v.client.Jar.Cookies(home)[0].String()
	if sent := v.client.Jar.Cookies(home.JoinPath("../..")); len(sent) > 0 {
		t.Errorf("any page of localhost is sent %v", sent)
	}
	for _, path := range []string{"/health", "/activity", "/holds", "/s/guess/"} {
		v.ask(401, "GET", path, "", "Authorization", "Bearer "+strings.TrimSpace(string(agentToken)))
		v.ask(401, "GET", path, "", "Cookie", cookie)
	}
	v.says(v.ask(200, "GET", "/", "", "Cookie", cookie), "Sign in with your passkey")
	v.ask(401, "POST", "/halt", "")
	for _, origin := range []string{"", "null", "http://localhost:1"} {
		v.ask(403, "POST", base+"halt", "", "Origin", origin)
	}
	v.ask(421, "GET", base, "", "Host", "other.example")
	if v6, err := net.Listen("tcp6", "[::1]:"+home.Port()); err == nil {
		t.Error("the page's port is free on ::1", v6.Close())
	}

	small, large := hold(`{"a":"<img src=x>`+"\u202e"+`"}`), hold(`{"a":"`+strings.Repeat("x", 200_000)+`"}`)
	page := v.ask(200, "GET", base, "")
	v.says(page, "t.&lt;marquee&gt;", `&lt;img src=x&gt;\u202e`, `href="hold/`+large)
	if strings.Contains(page, "<marquee") || strings.Contains(page, "<img") || strings.Count(page, ">Approve<") != 1 {
		t.Errorf("markup got through, or a folded call can be approved: %s", page)
	}
	v.says(v.ask(200, "GET", base+"hold/"+large, ""), strings.Repeat("x", 200_000), ">Approve<")

	v.key.Origin = "http://localhost:1"
	v.ceremony(400, base+"approve", "ref="+small)
	v.key.Origin, v.key.Flags = v.origin, passkeytest.UserPresent
	v.ceremony(400, base+"approve", "ref="+small)
	v.ceremony(400, "/sign-in", "")
	v.key.Flags |= passkeytest.UserVerified
	v.ceremony(200, base+"approve", "ref="+small)
	v.ask(200, "POST", base+"reject", "ref="+large)
	if open := v.ask(200, "GET", base+"holds", ""); open != small+" approved\n" {
		t.Errorf("open holds: %q", open)
	}

	base = v.ceremony(200, "/sign-in", "")
	v.ask(200, "POST", base+"halt", "reason=shown")
	cause := regexp.MustCompile(`name="cause" value="(\d+)"`).FindStringSubmatch(v.ask(200, "GET", base+"health", ""))[1]
	v.ask(200, "POST", base+"halt", "reason=later")
	v.ceremony(200, base+"resume", "cause="+cause)
	if halt, err := b.gate.Halted(ctx); err != nil || halt == nil || len(halt.Causes) != 1 || halt.Causes[0].Reason != "later" {
		t.Errorf("after resuming what was shown: %+v, %v", halt, err)
	}

	// With a second passkey the page stays open once the first is removed.
	removed := v.key
	v.key = passkeytest.New("bo", "localhost", v.origin)
	v.ceremony(200, "/enroll", "token="+invite("bo"))
	v.check(b.gate.Unenroll(ctx, by, removed.Credential.ID))
	v.ask(401, "GET", base, "")
	v.key = removed
	v.ceremony(400, "/sign-in", "")
}

func TestOperatorBind(t *testing.T) {
	dir := config.Dir(t.TempDir())
	if err := InitLocal(dir, 9000); err != nil {
		t.Fatal(err)
	}
	const refused = -1
	for bind, want := range map[string]int{"": 9001, "[::1]:7": 7, "localhost:0": 0, ":7": refused, "0.0.0.0:7": refused, "127.0.0.1:9000": refused} {
		settings, err := config.Load([]string{"VERAX_OPERATOR_BIND=" + bind}, dir.EnvFile())
		if (err != nil) != (want == refused) || err == nil && settings.OperatorPort() != want {
			t.Errorf("%q: port %d, %v", bind, settings.OperatorPort(), err)
		}
	}
}
