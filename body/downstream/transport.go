package downstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

// A transport sends HTTP/1.1 requests to one server, each on a connection of its own and,
// unless large, in its caller's goroutine. So it knows whether a failed request left, which net/http's
// does not tell, and it follows no redirect. net/http still writes and parses the messages.
type transport struct {
	life  context.Context // its end closes every connection
	roots *x509.CertPool  // nil for the system's

	mu   sync.Mutex
	idle []*connection // newest last
}

type connection struct {
	net.Conn
	tcp    *net.TCPConn // beneath any TLS
	limit  io.LimitedReader
	reader *bufio.Reader
	sent   bool // some of the present request has left
	// written takes the result of writing each request. Until then, sent is the writer's.
	written chan error

	expiry *time.Timer // runs while it is idle
	unbind func() bool // from the transport's life
}

func (c *connection) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.sent = c.sent || n > 0
	return n, err
}

// cut may be called at any time, and ends a read or write in progress.
func (c *connection) cut() { _ = c.tcp.Close() }

func (c *connection) close() {
	c.unbind()
	c.cut()
}

// roundTrip makes content the body of req, and gives a response whose Body is a *responseBody.
// The end of ctx hangs up. Its error wraps errUnsent if no byte of the request left.
func (t *transport) roundTrip(ctx context.Context, req *http.Request, content []byte) (*http.Response, error) {
	if len(content) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(content)), int64(len(content))
	}
	c, err := t.take(ctx, req)
	if err != nil {
		return nil, unsent(&failure{what: "cannot be reached", cause: err})
	}
	body := &responseBody{transport: t, conn: c, unwatch: context.AfterFunc(ctx, c.cut)}
	resp, err := c.exchange(req)
	if err != nil {
		_ = body.Close() // which ends the writing
		switch writeErr := <-c.written; {
		case c.sent:
			return nil, &failure{what: "dropped the connection", cause: err}
		case c.expiry != nil: // a kept connection that has just ended says nothing of the server
			return t.roundTrip(ctx, req, content)
		default:
			return nil, unsent(&failure{what: "cannot be reached", cause: errors.Join(writeErr, err)})
		}
	}
	body.source, body.reusable, body.ended = resp.Body, !resp.Close, resp.Body == http.NoBody
	resp.Body = body
	return resp, nil
}

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, pipeBuffer) }}

func (c *connection) send(req *http.Request) {
	w := writers.Get().(*bufio.Writer)
	w.Reset(c)
	c.sent = false
	err := errors.Join(req.Write(w), w.Flush())
	w.Reset(nil)
	writers.Put(w)
	if !c.sent {
		c.cut() // no answer is to come
	}
	c.written <- err
}

func (c *connection) exchange(req *http.Request) (*http.Response, error) {
	// A server may answer before it has all of a request, and then hang up or read no more.
	if req.ContentLength > pipeBuffer {
		go c.send(req)
	} else {
		c.send(req)
	}
	for c.limit.N = maxHeaderBytes; ; {
		resp, err := http.ReadResponse(c.reader, req)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode >= http.StatusOK {
			c.limit.N = math.MaxInt64
			return resp, nil
		}
	}
}

// rested reports whether all of the request is written, and nothing past the response has been read.
func (c *connection) rested() bool {
	if len(c.written) == 0 || <-c.written != nil || c.reader.Buffered() > 0 {
		return false
	}
	if c.Conn == net.Conn(c.tcp) {
		return true
	}
	// TLS has buffers of its own. Past its deadline, a read gives only what they hold.
	_ = c.SetReadDeadline(time.Unix(1, 0))
	_, err := c.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded) && c.SetReadDeadline(time.Time{}) == nil
}

// take gives the newest idle connection that the server has not closed, or a new one.
func (t *transport) take(ctx context.Context, req *http.Request) (*connection, error) {
	if err := cmp.Or(ctx.Err(), t.life.Err()); err != nil {
		return nil, err
	}
	for c := t.pop(); c != nil; c = t.pop() {
		if c.expiry.Stop() && !hungUp(c.tcp) {
			return c, nil
		}
		c.close()
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	conn, tcp, err := t.dial(ctx, req.URL)
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: conn, tcp: tcp, limit: io.LimitedReader{R: conn}, written: make(chan error, 1)}
	c.reader, c.unbind = bufio.NewReader(&c.limit), context.AfterFunc(t.life, c.cut)
	return c, nil
}

func (t *transport) pop() (c *connection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.idle) - 1; last >= 0 {
		c = t.idle[last]
		t.idle = slices.Delete(t.idle, last, last+1)
	}
	return c
}

func (t *transport) keep(c *connection) {
	if c.expiry == nil {
		c.expiry = time.AfterFunc(idleConnTimeout, c.close)
	} else {
		c.expiry.Reset(idleConnTimeout)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) == maxIdleConns {
		t.idle[0].close()
		t.idle = slices.Delete(t.idle, 0, 1)
	}
	t.idle = append(t.idle, c)
}

// A responseBody holds its connection until it is closed, which must happen once.
type responseBody struct {
	source          io.Reader
	transport       *transport
	conn            *connection
	unwatch         func() bool // false if the request's context has cut the connection
	reusable, ended bool
}

func (b *responseBody) Read(into []byte) (int, error) {
	n, err := b.source.Read(into)
	b.ended = b.ended || errors.Is(err, io.EOF)
	return n, err
}

// Close keeps the connection if exactly this response has been read from it.
func (b *responseBody) Close() error {
	if b.unwatch() && b.reusable && b.ended && b.conn.rested() {
		b.transport.keep(b.conn)
	} else {
		b.conn.close()
	}
	return nil
}

// finish is Close for a stream whose end is due. It reads that in the background,
// beyond the request's context, so that the connection can be kept.
func (b *responseBody) finish() {
	b.reusable = b.unwatch() && b.reusable
	b.unwatch = time.AfterFunc(grace, b.conn.cut).Stop
	go func() {
		_, _ = io.CopyN(io.Discard, b, pipeBuffer)
		_ = b.Close()
	}()
}
