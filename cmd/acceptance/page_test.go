package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
	"verax/ledger/passkey"
	"verax/ledger/passkey/passkeytest"
)

// A browser is an operator at the body's page, with a passkey.
type browser struct {
	t      *testing.T
	client http.Client
	key    *passkeytest.Authenticator
}

func newBrowser(t *testing.T, key *passkeytest.Authenticator) *browser {
	b := &browser{t: t, key: key}
	b.client.Jar, _ = cookiejar.New(nil)
	t.Cleanup(b.client.CloseIdleConnections)
	return b
}

// A pageReply is what the page's script is told to do next.
type pageReply struct {
	Get struct {
		Challenge passkey.Bytes `json:"challenge"`
	} `json:"get"`
	Finish string `json:"finish"`
	Go     string `json:"go"`
}

func (b *browser) post(status int, path, contentType, body string) pageReply {
	b.t.Helper()
	request, err := http.NewRequest(http.MethodPost, b.key.Origin+path, strings.NewReader(body))
	must.Succeed(b.t, err)
	request.Header = http.Header{"Origin": {b.key.Origin}, "Content-Type": {contentType}}
	response, err := b.client.Do(request)
	must.Succeed(b.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		b.t.Fatalf("%s: want HTTP %d, got %s %s (%v)", path, status, response.Status, text, err)
	}
	return rig.Decode[pageReply](b.t, text)
}

// assert posts a form, answers its challenge, and gives the page that is to follow.
func (b *browser) assert(status int, path, form string) string {
	b.t.Helper()
	asked := b.post(http.StatusOK, path, "application/x-www-form-urlencoded", form)
	a := b.key.Assert(asked.Get.Challenge)
	return b.post(status, asked.Finish, "application/json", fmt.Sprintf(
		`{"id":%[1]q,"rawId":%[1]q,"type":"public-key","response":{"clientDataJSON":%q,"authenticatorData":%q,"signature":%q}}`,
		a.CredentialID, a.ClientDataJSON, a.AuthenticatorData, a.Signature)).Go
}
