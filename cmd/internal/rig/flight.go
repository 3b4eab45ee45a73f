package rig

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"testing"
	"time"

	"verax/checkpoint/must"
)

// A Flight is a call that has been sent, on a connection of its own.
type Flight struct {
	t      testing.TB
	conn   *net.TCPConn
	done   chan struct{}
	answer Answer
	err    error
}

// Begin sends a call and does not wait for its answer.
func (c *Client) Begin(tool, arguments string) *Flight {
	c.t.Helper()
	return c.BeginAll(1, tool, func(int) string { return arguments })[0]
}

// BeginAll sends count calls at once: each gets its last byte only when all the rest is sent.
func (c *Client) BeginAll(count int, tool string, arguments func(i int) string) []*Flight {
	c.t.Helper()
	flights, lastBytes := make([]*Flight, count), make([][]byte, count)
	for i := range flights {
		request, err := c.request(http.MethodPost, "/mcp", callMessage(tool, arguments(i)))
		must.Succeed(c.t, err)
		var wire bytes.Buffer
		must.Succeed(c.t, request.Write(&wire))
		flights[i] = c.dial(request)
		_, err = flights[i].conn.Write(wire.Next(wire.Len() - 1))
		must.Succeed(c.t, err)
		lastBytes[i] = wire.Bytes()
	}
	for i, f := range flights {
		_, err := f.conn.Write(lastBytes[i])
		must.Succeed(c.t, err)
	}
	return flights
}

func (c *Client) dial(request *http.Request) *Flight {
	c.t.Helper()
	conn, err := net.Dial("tcp", request.URL.Host)
	must.Succeed(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	must.Succeed(c.t, conn.SetDeadline(time.Now().Add(patience)))
	f := &Flight{t: c.t, conn: conn.(*net.TCPConn), done: make(chan struct{})}
	go func() {
		defer close(f.done)
		response, err := http.ReadResponse(bufio.NewReader(conn), request)
		if f.err = err; err == nil {
			f.answer, f.err = c.read(response)
		}
	}()
	return f
}

// Ended reports whether Wait would return at once.
func (f *Flight) Ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// Wait returns the answer.
func (f *Flight) Wait() Answer {
	f.t.Helper()
	<-f.done
	must.Succeed(f.t, f.err)
	return f.answer
}

// Leave hangs up, and returns once the body has noticed.
func (f *Flight) Leave() {
	f.t.Helper()
	must.Succeed(f.t, f.conn.CloseWrite())
	WaitFor(f.t, "the body to give the call up", f.Ended)
}

// Tally waits for the answers, and counts them by Kind.
func Tally(flights []*Flight) map[string]int {
	kinds := map[string]int{}
	for _, f := range flights {
		f.t.Helper()
		kinds[f.Wait().Kind()]++
	}
	return kinds
}
