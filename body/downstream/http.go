package downstream

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	eventStream   = "text/event-stream"
)

var errSessionGone = &failure{what: "no longer knows the session"}

// An httpLink is a Streamable HTTP session. Calls in flight outlive its end,
// since each has a connection of its own.
type httpLink struct {
	server   *server
	pool     context.Context
	ctx      context.Context
	end      context.CancelCauseFunc
	template *http.Request // read-only after the handshake
	version  string        // empty until then
	notices  chan struct{} // a slot for each notice under way
}

func newHTTPLink(pool context.Context, s *server) (link, error) {
	template, err := http.NewRequestWithContext(pool, http.MethodPost, s.spec.URL, nil)
	if err != nil {
		return nil, errors.New("the url is not valid") // err would repeat it
	}
	template.Header.Set("User-Agent", "verax")
	headers, err := s.spec.values()
	if err != nil {
		return nil, err
	}
	hidden := maps.Clone(headers)
	if user := template.URL.User; user != nil {
		password, _ := user.Password()
		template.SetBasicAuth(user.Username(), password)
		hidden["url:password"], hidden["url:user"] = password, template.Header.Get("Authorization")
	}
	s.output.learn(s.spec.Headers, hidden)
	for name, value := range headers {
		template.Header.Set(name, value)
	}
	template.Header.Set("Content-Type", "application/json")
	template.Header.Set("Accept", "application/json, "+eventStream)
	l := &httpLink{server: s, pool: pool, template: template, notices: make(chan struct{}, maxNotices)}
	l.ctx, l.end = context.WithCancelCause(pool)
	return l, nil
}

func (l *httpLink) hasSession() bool { return l.template.Header.Get(sessionHeader) != "" }

// send posts one message.
func (l *httpLink) send(ctx context.Context, h head, line []byte) (*http.Response, error) {
	req := *l.template
	req.Header = h.headers(req.Header)
	return l.server.transport.roundTrip(ctx, &req, line)
}

func (l *httpLink) exchange(ctx context.Context, req request) (message, error) {
	answer, err := l.converse(ctx, req)
	if err == nil {
		return answer.checked()
	}
	cut := ctx.Err()
	if l.pool.Err() != nil {
		cut = errStopped
	}
	switch wasUnsent := errors.Is(err, errUnsent); {
	case cut != nil && wasUnsent:
		err = unsent(cut)
	case cut != nil:
		err = cut
	case wasUnsent:
		l.end(err) // the supervisor logs it and starts afresh
	}
	return message{}, err
}

// converse posts req and reads its answer.
func (l *httpLink) converse(ctx context.Context, req request) (message, error) {
	resp, err := l.send(ctx, req.head, req.line)
	if err != nil {
		return message{}, err
	}
	if session := resp.Header.Get(sessionHeader); req.method == mcp.MethodInitialize && session != "" {
		l.template.Header.Set(sessionHeader, session)
	}
	if isStream(resp) {
		return l.awaitEvent(ctx, resp.Body, req)
	}
	defer resp.Body.Close()

	switch status := resp.StatusCode; {
	case l.version == "":
	case status == http.StatusNotFound && l.hasSession():
		return message{}, unsent(errSessionGone)
	case status == http.StatusNotFound, status == http.StatusBadRequest:
		// Many servers say this of a forgotten session or of another era's request, but it
		// proves nothing about the call. Reading the list puts the link to the test.
		signal(l.server.stale)
	}
	body, err := readBody(resp)
	if err != nil {
		return message{}, err
	}
	var room [1]message
	messages, _ := parse(room[:0], body) // without an answer, the status decides
	answer, found := l.pick(messages, req.id)
	switch status := resp.StatusCode; {
	case found && (status/100 == 2 || answer.failure != nil):
		return answer, nil
	case status/100 == 4 && len(messages) == 1 && messages[0].id == nil && isRPCError(messages[0]):
		return messages[0], nil // refused before its id was read
	case status/100 == 2:
		return message{}, errMalformed
	}
	return message{}, statusFailure(resp.StatusCode)
}

// pick returns the answer to request id, and hears the other messages.
func (l *httpLink) pick(messages []message, id uint64) (answer message, found bool) {
	for i := range messages {
		if id != 0 && messages[i].answers() == id {
			answer, found = messages[i], true
		} else if l.version != "" {
			l.server.hear(l, &messages[i])
		}
	}
	return answer, found
}

// isRPCError tells a JSON-RPC error from any other body with an "error" in it.
func isRPCError(m message) bool {
	var details struct {
		Code    *int    `json:"code"`
		Message *string `json:"message"`
	}
	return json.Unmarshal(m.failure, &details) == nil && details.Code != nil && *details.Code < 0 && details.Message != nil
}

func isStream(resp *http.Response) bool {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return resp.StatusCode == http.StatusOK && strings.EqualFold(strings.TrimSpace(mediaType), eventStream)
}

func readBody(resp *http.Response) (body []byte, err error) {
	switch size := resp.ContentLength; {
	case size > maxAnswer:
		return nil, errTooLarge
	case size >= 0:
		body, err = ReadClaimed(resp.Body, int(size))
	default:
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	}
	if err != nil {
		return nil, &failure{what: "broke off its answer", cause: err}
	}
	if len(body) > maxAnswer {
		return nil, errTooLarge
	}
	return body, nil
}

func statusFailure(status int) error {
	if status/100 == 3 {
		return &failure{what: fmt.Sprintf("answered with a redirect (HTTP %d), which is not followed; its url must be the final one", status)}
	}
	return &failure{what: fmt.Sprintf("answered HTTP %d %s", status, http.StatusText(status))}
}

func (l *httpLink) notify(ctx context.Context, line []byte) error {
	resp, err := l.send(ctx, head{}, line)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return statusFailure(resp.StatusCode)
	}
	return nil
}

func (l *httpLink) post(line []byte) {
	select {
	case l.notices <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-l.notices }()
		ctx, cancel := context.WithTimeout(l.pool, dialTimeout)
		defer cancel()
		if err := l.notify(ctx, line); err != nil {
			l.server.log.Debug("a notice did not reach the downstream", "error", l.server.output.mask(err.Error()))
		}
	}()
}

func (l *httpLink) agree(version string) {
	l.template.Header.Set(versionHeader, version)
	l.version = version
}

func (l *httpLink) modern() bool { return l.version == modernRevision }

func (l *httpLink) cancel(id uint64) {
	if !l.modern() { // there, hanging up has said it
		l.post(cancelNotice(id))
	}
}

func (l *httpLink) suspect(err error)     { l.end(err) }
func (l *httpLink) life() context.Context { return l.ctx }

// close frees the session on the server, unless the link broke: calls may
// still be running in it then, and the server has probably forgotten it.
func (l *httpLink) close() {
	broke := l.ctx.Err() != nil && l.pool.Err() == nil
	l.end(errStopped)
	if broke || !l.hasSession() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.pool), grace)
	defer cancel()
	req := *l.template
	req.Method = http.MethodDelete
	// The server's own transport has ended with it.
	if resp, err := (&transport{life: ctx}).roundTrip(ctx, &req, nil); err == nil {
		_ = resp.Body.Close()
	}
}
