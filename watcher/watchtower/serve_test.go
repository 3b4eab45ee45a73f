package watchtower

import (
	"bufio"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"

	"verax/checkpoint/must"
)

// A pipeListener needs no files, of which a test may have too few for a crowd.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return new(net.TCPAddr) }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) dial(t *testing.T) net.Conn {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	l <- far
	synctest.Wait()
	return near
}

func TestALargeFleetPaysOneHandshakeABeat(t *testing.T) {
	for _, c := range []struct {
		open    int
		path    string
		hangsUp bool
	}{
		{2048, "/heartbeat", false},
		{2049, "/heartbeat", true},
		{3584, "/add-checkpoint", false},
		{3585, "/add-checkpoint", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			listener, served := make(pipeListener), make(chan error)
			go func() {
				served <- serveHTTP(t.Context(), listener, http.NotFoundHandler(), slog.New(slog.DiscardHandler))
			}()
			t.Cleanup(func() { must.Succeed(t, <-served) })
			var last net.Conn
			for range c.open {
				last = listener.dial(t)
			}
			_, err := fmt.Fprintf(last, "POST %s HTTP/1.1\r\nHost: tower\r\n\r\n", c.path)
			must.Succeed(t, err)
			answer, err := http.ReadResponse(bufio.NewReader(last), nil)
			must.Succeed(t, err)
			defer answer.Body.Close()
			if answer.Close != c.hangsUp {
				t.Errorf("with %d connections open, hanging up after %s is %t", c.open, c.path, answer.Close)
			}
		})
	}
}
