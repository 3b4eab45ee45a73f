package downstream

import (
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAQuotedHeaderIsMasked(t *testing.T) {
	t.Parallel()
	const token = `zqzq/sesame&"sesame`
	quoted, _ := jsontext.AppendQuote(nil, token)
	refusal := func(padding int, text string) string {
		return `"error":{"code":-1,"message":"` + strings.Repeat(" ", padding) + text[1:] + `}`
	}
	for name, member := range map[string]string{
		"refusal":    refusal(0, string(quoted)),
		"at the cut": refusal(270, string(quoted)),
		"escaped":    refusal(0, strings.NewReplacer("/", `\/`, "&", `\u0026`).Replace(string(quoted))),
		"revision":   `"result":{"protocolVersion":"` + strings.Repeat(" ", 35) + string(quoted[1:]) + `}`,
	} {
		spec := httpSpec(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			messages, _ := parse(nil, body)
			fmt.Fprintf(w, `{"id":%s,%s}`, []byte(messages[0].id), member)
		}))
		spec.Headers = map[string]Value{"Authorization": {Text: "Bearer " + token}}
		f := start(t, spec)
		for _, shown := range []string{f.log.String(), f.Health()[0].Problem} {
			if strings.Contains(shown, "zqzq") || !strings.Contains(shown, "$Auth") {
				t.Errorf("%s: %s", name, shown)
			}
		}
	}
}

func TestASecretThatBeginsWithAnotherIsMaskedWhole(t *testing.T) {
	var s secrets
	s.learn(nil, map[string]string{"A": "12345678", "B": "12345678-more", "C": "true"})
	if got := s.mask("12345678-more 12345678 true"); got != "$B $A true" {
		t.Error(got)
	}
}
