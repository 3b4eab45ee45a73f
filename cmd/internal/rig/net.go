package rig

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"verax/checkpoint/must"
)

var portsTaken atomic.Int64

// FreeAddress gives a loopback address for a server that must be told its port, or get it
// back after a restart. It lies below the ports that the system hands out by itself.
func FreeAddress(t testing.TB) (address string) {
	t.Helper()
	WaitFor(t, "a free port", func() bool {
		address = fmt.Sprintf("127.0.0.1:%d", 20000+(int64(os.Getpid())*211+portsTaken.Add(1))%12000)
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
	return address
}

// Exchange makes one plain HTTP request. It dials on the caller's goroutine, and so in
// the network namespace of the caller's thread.
func Exchange(method, url, body string) (status int, answer string, err error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	conn, err := net.Dial("tcp", request.URL.Host)
	if err != nil {
		return 0, "", err
	}
	defer conn.Close()
	defer time.AfterFunc(patience, func() { _ = conn.Close() }).Stop()
	if err := request.Write(conn); err != nil {
		return 0, "", err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// Fetch gets a URL, and requires a 200.
func Fetch(t testing.TB, url string) string {
	t.Helper()
	status, answer, err := Exchange(http.MethodGet, url, "")
	must.Succeed(t, err)
	if status != http.StatusOK {
		t.Fatalf("%s answers %d: %s", url, status, answer)
	}
	return answer
}

// AwaitURL waits until the program answers there with a 200.
func (p *Process) AwaitURL(url string) {
	p.t.Helper()
	WaitFor(p.t, p.String()+" to serve "+url, func() bool {
		if p.Exited() {
			p.t.Fatalf("%s exited %d", p, p.Wait().Code)
		}
		status, _, _ := Exchange(http.MethodGet, url, "")
		return status == http.StatusOK
	})
}

// A Certificate is the paths of a server's PEM files, and of the private CA that signed it.
type Certificate struct{ CA, Cert, Key string }

// NewCertificate makes a CA, and with it a certificate for one IP address.
func NewCertificate(t testing.TB, ip string) Certificate {
	t.Helper()
	dir := TempDir(t)
	save := func(name, kind string, der []byte, err error) string {
		must.Succeed(t, err)
		WriteFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
		return filepath.Join(dir, name)
	}
	caPublic, caKey, err := ed25519.GenerateKey(nil)
	must.Succeed(t, err)
	public, key, err := ed25519.GenerateKey(nil)
	must.Succeed(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: ip}, NotBefore: from, NotAfter: until, IPAddresses: []net.IP{net.ParseIP(ip)}}

	var c Certificate
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caKey)
	c.CA = save("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, public, caKey)
	c.Cert = save("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	c.Key = save("key.pem", "PRIVATE KEY", der, err)
	return c
}
