package pulse

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"verax/body/config"
	"verax/checkpoint/outbound"
)

// What one call to a remote watcher may cost.
const (
	maxAnswerBytes = 16 << 10
	maxLoggedRunes = 300
	maxPatience    = 10 * time.Second
)

// A remote is the connection to one watcher, which is trusted with nothing.
type remote struct {
	config.Watcher
	client *http.Client
}

func newRemote(w config.Watcher) remote {
	var onlyHTTP1 http.Protocols
	onlyHTTP1.SetHTTP1(true)
	return remote{w, &http.Client{
		CheckRedirect: outbound.NoRedirect,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, Protocols: &onlyHTTP1, DisableCompression: true,
			TLSClientConfig: &tls.Config{RootCAs: w.Roots, MinVersion: tls.VersionTLS12},
			// A dial outlives the call that began it, so it needs limits of its own.
			DialContext: (&net.Dialer{Timeout: maxPatience}).DialContext, TLSHandshakeTimeout: maxPatience,
			MaxResponseHeaderBytes: maxAnswerBytes, IdleConnTimeout: time.Minute,
		},
	}}
}

// An answer is what a watcher said. As an error, it is one that was not wanted.
type answer struct {
	status int
	text   []byte
}

func (a *answer) Error() string {
	return fmt.Sprintf("it answered %d %s: %s", a.status, http.StatusText(a.status), bytes.TrimSpace(a.text))
}

func (r remote) post(ctx context.Context, call, contentType string, content []byte) (*answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL.JoinPath(call).String(), bytes.NewReader(content))
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	request.Header.Set("Content-Type", contentType)
	// Both calls are safe to repeat. This unsent header lets net/http do so when a kept connection has died.
	request.Header["Idempotency-Key"] = nil
	response, err := r.client.Do(request)
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return &answer{response.StatusCode, text}, err
}

// loggable shortens an error, any part of which may be the watcher's words, and
// takes out the credentials that those may echo.
func (r remote) loggable(err error) string {
	text := err.Error()
	if user := r.URL.User; user != nil {
		password, _ := user.Password()
		for _, secret := range []string{base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password)), password, user.Username()} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "***")
			}
		}
	}
	return fmt.Sprintf("%.*s", maxLoggedRunes, text)
}
