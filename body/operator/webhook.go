package operator

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"uuid"

	"verax/body/config"
	"verax/body/gate"
	"verax/checkpoint/outbound"
)

const (
	webhookQueue    = 256
	webhookPatience = 10 * time.Second
	webhookAttempts = 4
	firstRetry      = time.Second // and twice as long each time
)

// A Webhook tells a URL that a call waits. Nothing that it does or suffers reaches the call.
type Webhook struct {
	url     string // its path and query are often a secret
	dir     config.Dir
	log     *slog.Logger
	client  *http.Client
	queue   chan notice
	dropped atomic.Int64
}

// A notice has nothing that came from the call's arguments.
type notice struct {
	Text        string    `json:"text"`
	Ref         uuid.UUID `json:"ref"`
	Caller      string    `json:"caller"`
	Tool        string    `json:"tool"`
	Rule        string    `json:"rule"`
	ExpiresAtMs int64     `json:"expiresAtMs"`
	Command     string    `json:"command"`
}

// NewWebhook makes a webhook for the body in dir. It sends once it is Run.
func NewWebhook(target string, dir config.Dir, log *slog.Logger) *Webhook {
	return &Webhook{url: target, dir: dir, log: log, queue: make(chan notice, webhookQueue), client: &http.Client{
		Timeout:       webhookPatience,
		CheckRedirect: outbound.NoRedirect,
	}}
}

// Notify never blocks. When the queue is full the notice is dropped, and counted in the log.
func (w *Webhook) Notify(hold gate.Hold) {
	n := notice{Ref: hold.Defer.Ref, Caller: hold.Caller, Tool: hold.Tool, Rule: hold.Rule, ExpiresAtMs: hold.ExpiresAtMs}
	n.Command = CommandLine("approve", w.dir) + " " + n.Ref.String()
	n.Text = fmt.Sprintf("A call to %s by %s waits for approval until %s: %s",
		inert(n.Tool), inert(n.Caller), time.UnixMilli(n.ExpiresAtMs).UTC().Format(time.RFC3339), inert(n.Command))
	select {
	case w.queue <- n:
	default:
		w.dropped.Add(1)
	}
}

var chatMarkup = strings.NewReplacer("`", `\x60`, "<", `\x3c`, ">", `\x3e`, "&", `\x26`)

// inert keeps text from becoming a link, a mention or a new line in a chat.
func inert(text string) string {
	quoted := strconv.Quote(text)
	return "`" + chatMarkup.Replace(quoted[1:len(quoted)-1]) + "`"
}

// Run sends notices, in order, until ctx ends.
func (w *Webhook) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case n := <-w.queue:
			if err := w.deliver(ctx, n); err != nil && ctx.Err() == nil {
				w.log.Warn("VERAX_HOLD_WEBHOOK was not told of a hold", "ref", n.Ref, "err", err)
			}
			if dropped := w.dropped.Swap(0); dropped > 0 {
				w.log.Warn("VERAX_HOLD_WEBHOOK is too slow, and was not told of some holds", "holds", dropped)
			}
		}
	}
}

func (w *Webhook) deliver(ctx context.Context, n notice) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	for attempt, wait := 1, firstRetry; ; attempt, wait = attempt+1, 2*wait {
		again, err := w.post(ctx, body)
		if !again || attempt == webhookAttempts {
			return outbound.WithoutURL(err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(wait):
		}
	}
}

func (w *Webhook) post(ctx context.Context, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	code := response.StatusCode
	if code/100 == 2 {
		return false, nil
	}
	return code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout, fmt.Errorf("it answered HTTP %d", code)
}
