package downstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

// events reads server-sent events, and remembers how to resume their stream.
type events struct {
	lines  *bufio.Reader
	lastID string
	retry  time.Duration
}

// next returns the data of the next event that has any.
func (e *events) next() ([]byte, error) {
	var data []byte
	for id := e.lastID; ; {
		line, err := readLine(e.lines, maxAnswer+len("data: \r"), func([]byte) {})
		if err != nil {
			return nil, err
		}
		if len(line) == 0 {
			if e.lastID = id; len(data) > 0 {
				return data, nil
			}
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if len(data) == 0 {
				data = value
			} else {
				data = append(append(data, '\n'), value...)
			}
			if len(data) > maxAnswer {
				return nil, errTooLarge
			}
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// readEvents reads body up to the answer to request id; for 0, to its end.
func (l *httpLink) readEvents(e *events, body io.Reader, id uint64) (message, error) {
	e.lines = bufio.NewReaderSize(body, 1024) // most answers are small, and longer lines still work
	var room [1]message
	for {
		data, err := e.next()
		if err != nil {
			return message{}, err
		}
		if answer, found := l.pick(salvage(room[:0], data), id); found {
			return answer, nil
		}
	}
}

// awaitEvent finds a request's answer in a stream. Before 2026-07-28, a stream with event ids
// is resumed if it ends early, which sends nothing again.
func (l *httpLink) awaitEvent(ctx context.Context, body io.ReadCloser, req request) (message, error) {
	var e events
	for {
		answer, err := l.readEvents(&e, body, req.id)
		if err == nil {
			body.(*responseBody).finish()
			return answer, nil
		}
		_ = body.Close()
		if !errors.Is(err, errTooLarge) && e.lastID != "" && !req.modern {
			sleep(ctx, max(e.retry, firstBackoff), l.pool.Done())
			if body, err = l.openEvents(ctx, e.lastID); err == nil {
				continue
			}
		}
		if errors.Is(err, errTooLarge) {
			return message{}, err
		}
		// As a cause, a resumption that was not sent cannot pass for a call that was not.
		return message{}, &failure{what: "ended its stream without an answer", cause: err}
	}
}

var errNoStream = errors.New("the server offers no event stream")

func (l *httpLink) openEvents(ctx context.Context, lastID string) (io.ReadCloser, error) {
	req := l.template.Clone(ctx)
	req.Method = http.MethodGet
	req.Header.Del("Content-Type")
	req.Header.Set("Accept", eventStream)
	if lastID != "" {
		req.Header.Set("Last-Event-ID", lastID)
	}
	resp, err := l.server.transport.roundTrip(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	if isStream(resp) {
		return resp.Body, nil
	}
	_ = resp.Body.Close()
	// 409 says that the server has yet to notice the end of our last stream.
	if resp.StatusCode >= 500 || resp.StatusCode == http.StatusConflict || resp.StatusCode == http.StatusTooManyRequests {
		return nil, statusFailure(resp.StatusCode)
	}
	return nil, errNoStream
}

// listen holds the session's own stream open, if the server has one.
func (l *httpLink) listen() {
	go func() {
		for delay, opened := time.Duration(0), false; l.ctx.Err() == nil; {
			since := time.Now()
			body, err := l.openEvents(l.ctx, "")
			if opened || !errors.Is(err, errNoStream) {
				// A change may have gone unheard, or the session with the stream.
				signal(l.server.stale)
			}
			if errors.Is(err, errNoStream) {
				return
			}
			var e events
			if err == nil {
				opened = true
				_, _ = l.readEvents(&e, body, 0) // however it ends, it is opened again
				_ = body.Close()
			}
			if time.Since(since) > stableAfter {
				delay = 0
			}
			delay = longer(delay)
			sleep(l.ctx, max(delay, e.retry), nil)
		}
	}()
}
