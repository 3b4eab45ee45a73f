package downstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"verax/checkpoint/loopback"
)

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

func addressOf(u *url.URL) (string, error) {
	return httpguts.PunycodeHostPort(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])))
}

// dial connects to a server, through the environment's proxy unless it is on this
// machine. It also gives the socket beneath.
func (t *transport) dial(ctx context.Context, target *url.URL) (conn net.Conn, tcp *net.TCPConn, err error) {
	var via *url.URL
	if !loopback.Is(target.Hostname()) {
		if via, err = httpproxy.FromEnvironment().ProxyFunc()(target); err != nil {
			return nil, nil, err
		}
	}
	first := cmp.Or(via, target)
	address, err := addressOf(first)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil && via != nil {
			err = fmt.Errorf("through the proxy %s: %w", address, err)
		}
	}()
	if conn, err = new(net.Dialer).DialContext(ctx, "tcp", address); err != nil {
		return nil, nil, err
	}
	socket := conn.(*net.TCPConn)
	unwatch := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if conn, err = t.secure(conn, first); err == nil && via != nil {
		if err = tunnel(conn, via, target); err == nil {
			conn, err = t.secure(conn, target)
		}
	}
	if !unwatch() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, nil, err
	}
	return conn, socket, nil
}

func (t *transport) secure(conn net.Conn, peer *url.URL) (net.Conn, error) {
	if peer.Scheme != "https" {
		return conn, nil
	}
	name, err := httpguts.PunycodeHostPort(peer.Hostname())
	if err != nil {
		return nil, err
	}
	secured := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: t.roots})
	return secured, secured.Handshake()
}

// tunnel has the proxy at the other end of conn connect it to target.
func tunnel(conn net.Conn, via, target *url.URL) error {
	address, err := addressOf(target)
	if err != nil {
		return err
	}
	if via.Scheme != "http" && via.Scheme != "https" {
		socks, err := proxy.FromURL(via, dialled{conn})
		if err == nil {
			_, err = socks.Dial("tcp", address)
		}
		return err
	}
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := via.User; user != nil {
		password, _ := user.Password()
		connect.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := connect.Write(conn); err != nil {
		return err
	}
	// Nothing is lost in the buffer: in TLS the client speaks first.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), connect) //nolint:bodyclose // the body is the tunnel
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return err
}

// dialled hands the SOCKS client the connection that is already made.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }
