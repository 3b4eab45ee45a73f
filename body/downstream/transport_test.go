package downstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func post(t *testing.T, over *transport, url string, size int) (*http.Response, error) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return over.roundTrip(ctx, req, make([]byte, size))
}

// peerOf makes a request, and gives the address that the server saw it come from.
func peerOf(t *testing.T, over *transport, url string) string {
	t.Helper()
	resp, err := post(t, over, url, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	peer, err := readBody(resp)
	if err != nil {
		t.Fatal(err)
	}
	return string(peer)
}

var tellPeer = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })

func (t *transport) newestIdle() *connection {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) == 0 {
		return nil
	}
	return t.idle[len(t.idle)-1]
}

func TestAConnectionIsKeptUntilTheServerClosesIt(t *testing.T) {
	server := httptest.NewServer(tellPeer)
	defer server.Close()
	over := &transport{life: t.Context()}
	// On a busy machine a connection may expire between two requests.
	eventually(t, "a connection is used twice", func() bool {
		first := peerOf(t, over, server.URL)
		return peerOf(t, over, server.URL) == first
	})
	kept := over.newestIdle()
	server.CloseClientConnections()
	eventually(t, "its end arrives", func() bool { return hungUp(kept.tcp) })
	if peerOf(t, over, server.URL) == kept.LocalAddr().String() {
		t.Error("a closed connection was used")
	}
	kept = over.newestIdle()
	eventually(t, "an idle connection is closed", func() bool { return hungUp(kept.tcp) })
}

func TestAStreamsConnectionIsKept(t *testing.T) {
	f := start(t, httpSpec(t, intercept(func(w http.ResponseWriter, r *http.Request, id string) {
		w.Header().Set("Content-Type", eventStream)
		fmt.Fprintf(w, "data: {\"id\":%s,\"result\":{\"peer\":%q}}\n\n", id, r.RemoteAddr)
		_ = http.NewResponseController(w).Flush()
	})))
	seen := map[string]bool{}
	eventually(t, "a connection is used twice", func() bool {
		peer := string(f.expect("echo", `{}`, "ok", "peer").Result)
		defer func() { seen[peer] = true }()
		return seen[peer]
	})
}

// answerWith reads the head of each request and writes response, whatever that is.
func answerWith(t *testing.T, response string, hangUp bool) (url string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	connections = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go func() {
				defer conn.Close()
				_, _ = http.ReadRequest(bufio.NewReader(conn))
				if _, _ = io.WriteString(conn, response); !hangUp {
					<-t.Context().Done()
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String(), connections
}

func TestOddResponsesNeverReachTheNextRequest(t *testing.T) {
	const fine = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n"
	for name, response := range map[string]string{
		"a second one":    "HTTP/1.1 103 Early Hints\r\n\r\n" + fine + "\r\nfine" + fine + "\r\nmore",
		"told to hang up": fine + "Connection: close\r\n\r\nfine",
	} {
		url, connections := answerWith(t, response, false)
		over := &transport{life: t.Context()}
		if got := peerOf(t, over, url) + peerOf(t, over, url); got != "finefine" || connections.Load() != 2 {
			t.Errorf("%s: read %q over %d connections", name, got, connections.Load())
		}
	}
}

func TestARequestThatLeftIsNeverCalledUnsent(t *testing.T) {
	for name, response := range map[string]string{
		"silence":         "",
		"not HTTP":        "SSH-2.0\r\n",
		"endless headers": "HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", maxHeaderBytes) + "\r\n",
		"endless hints":   strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", maxHeaderBytes/8) + "HTTP/1.1 200 OK\r\n\r\n",
	} {
		url, connections := answerWith(t, response, true)
		resp, err := post(t, &transport{life: t.Context()}, url, 1)
		if err == nil {
			_ = resp.Body.Close()
		}
		if err == nil || errors.Is(err, errUnsent) || connections.Load() != 1 {
			t.Errorf("%s: %v, over %d connections", name, err, connections.Load())
		}
	}
}

func TestAnUntrustedCertificateStopsTheRequest(t *testing.T) {
	server := httptest.NewTLSServer(tellPeer)
	defer server.Close()
	resp, err := post(t, &transport{life: t.Context()}, server.URL, 1)
	if err == nil {
		_ = resp.Body.Close()
	}
	if !errors.Is(err, errUnsent) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalIsHeardWhileTheRequestIsStillUnread(t *testing.T) {
	url, connections := answerWith(t, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", false)
	over := &transport{life: t.Context()}
	for range 2 {
		resp, err := post(t, over, url, 64<<20) // more than any socket holds
		if err != nil || resp.StatusCode != http.StatusRequestEntityTooLarge {
			t.Fatal(resp, err)
		}
		_ = resp.Body.Close()
	}
	if connections.Load() != 2 {
		t.Error("a connection was kept in the middle of a request")
	}
}

func TestALargeRequestGoesOnAfterAnEarlyHead(t *testing.T) {
	const size = 16 << 20
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_, _ = control.EnableFullDuplex(), control.Flush()
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}))
	defer server.Close()
	over := &transport{life: t.Context()}
	eventually(t, "its connection is kept", func() bool {
		resp, err := post(t, over, server.URL, size)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readBody(resp); string(got) != fmt.Sprint(size) {
			t.Fatalf("the server read %s: %v", got, err)
		}
		return resp.Body.Close() == nil && over.newestIdle() != nil
	})
}

// TLS reads whole records, so bytes past a response can lie where neither the socket nor our buffer shows them.
func TestWhatTLSHoldsNeverReachesTheNextRequest(t *testing.T) {
	const size = 12000
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%sHTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", size, make([]byte, size))
		_, _ = io.Copy(io.Discard, conn)
	}))
	server.TLS = &tls.Config{DynamicRecordSizingDisabled: true}
	server.StartTLS()
	defer server.Close()
	over := &transport{life: t.Context(), roots: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	for range 2 {
		if got := peerOf(t, over, server.URL); len(got) != size {
			t.Errorf("the answer has %d bytes", len(got))
		}
	}
}

func TestATLSConnectionIsKept(t *testing.T) {
	server := httptest.NewTLSServer(tellPeer)
	defer server.Close()
	over := &transport{life: t.Context(), roots: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	eventually(t, "a connection is used twice", func() bool {
		first := peerOf(t, over, server.URL)
		return peerOf(t, over, server.URL) == first
	})
}

func TestAFailingProxyIsNamedWithoutItsPassword(t *testing.T) {
	proxy, _ := answerWith(t, "", true)
	t.Setenv("HTTPS_PROXY", strings.Replace(proxy, "//", "//me:hunter2@", 1))
	t.Setenv("NO_PROXY", "none.invalid")
	resp, err := post(t, &transport{life: t.Context()}, "https://tools.invalid", 1)
	if err == nil {
		_ = resp.Body.Close()
	}
	if !errors.Is(err, errUnsent) || !strings.Contains(err.Error(), "the proxy "+strings.TrimPrefix(proxy, "http://")) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAKeptConnectionThatTakesNoByteIsReplaced(t *testing.T) {
	url, _ := answerWith(t, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine", false)
	over := &transport{life: t.Context()}
	peerOf(t, over, url)
	// Like a reset just after the look at it: nothing to read, and no way to write.
	if kept := over.newestIdle(); kept != nil {
		_ = kept.tcp.CloseWrite()
	}
	if got := peerOf(t, over, url); got != "fine" {
		t.Errorf("read %q", got)
	}
}
