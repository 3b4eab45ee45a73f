//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestADownstreamBehindAProxy(t *testing.T) {
	t.Parallel()
	// The body does not take this address for loopback, and Linux does.
	const host = "0.0.0.0"
	certificate := rig.NewCertificate(t, host)
	plain, err := url.Parse(rig.NewToolServer(t, "echo").HTTP("web").URL)
	must.Succeed(t, err)
	plain.Path = ""
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	front := &http.Server{Handler: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(plain) }}}
	go func() { _ = front.ServeTLS(listener, certificate.Cert, certificate.Key) }()
	defer front.Close()

	for scheme, command := range map[string]func(port string) *exec.Cmd{
		"http": func(port string) *exec.Cmd {
			settings := filepath.Join(rig.TempDir(t), "tinyproxy.conf")
			rig.WriteFile(t, settings, "Listen 127.0.0.1\nPort "+port+"\nBasicAuth verax right\n")
			return exec.Command("tinyproxy", "-d", "-c", settings)
		},
		"socks5": func(port string) *exec.Cmd {
			return exec.Command("microsocks", "-i", "127.0.0.1", "-p", port, "-u", "verax", "-P", "right")
		},
	} {
		address := rig.FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		rig.Start(t, command(port))
		rig.WaitFor(t, "the proxy", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
		state := rig.NewState(t)
		state.SetDownstream(rig.Downstream{Prefix: "web", URL: fmt.Sprintf("https://%s:%d/mcp", host, listener.Addr().(*net.TCPAddr).Port)})
		state.SetRules(`{"id": "all", "tool": "web.*"}`)
		serve := func(password string) *rig.Body {
			cmd := rig.Command(t, "verax", "serve", "--env-file", state.Path("verax.env"))
			cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+certificate.CA, "NO_PROXY=", "no_proxy=", "HTTPS_PROXY="+scheme+"://verax:"+password+"@"+address)
			return rig.Start(t, cmd).Listening()
		}
		body := serve("right")
		for range 3 {
			body.Client(state.AgentToken()).Call("web.echo", `{}`).Allowed()
		}
		body.Stop()
		serve("wrong").Await(`downstream is down.*(the proxy answered HTTP 40[17]|authentication failed)`)
	}
}
