// Package tlscert serves a certificate from its PEM files, and follows them as they are renewed.
package tlscert

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"verax/checkpoint"
	"verax/policy/userfile"
)

// Files are the paths of a certificate chain and of its key.
type Files struct{ Cert, Key string }

// Load reads the pair once.
func (f Files) Load() (*tls.Certificate, error) {
	once := &follower{Files: f}
	_, err := once.reread()
	return once.good, err
}

// Follow gives a server's configuration, under which each new connection gets
// the last good pair that the files held. They must hold one now.
func (f Files) Follow(log *slog.Logger) (*tls.Config, error) {
	follower := &follower{Files: f, log: log}
	if _, err := follower.reread(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: follower.current, MinVersion: tls.VersionTLS12}, nil
}

type follower struct {
	Files
	log *slog.Logger

	mu        sync.Mutex
	cert, key []byte // as last read, good or bad
	good      *tls.Certificate
}

// current reads both files at each handshake, which costs less than the handshake does.
func (f *follower) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if changed, err := f.reread(); err != nil {
		f.log.Warn("the TLS files have changed and cannot be used; the last good certificate stays", "error", err)
	} else if changed {
		f.log.Info("a renewed TLS certificate is in use", "notAfter", f.good.Leaf.NotAfter)
	}
	return f.good, nil
}

// reread reports each state of the files once. A renewal passes through bad ones, as it writes two files.
func (f *follower) reread() (changed bool, err error) {
	cert, certErr := os.ReadFile(f.Cert)
	key, keyErr := os.ReadFile(f.Key)
	if f.good != nil && bytes.Equal(cert, f.cert) && bytes.Equal(key, f.key) {
		return false, nil
	}
	f.cert, f.key = cert, key
	cert, certTextErr := pemText(f.Cert, cert)
	key, keyTextErr := pemText(f.Key, key)
	if err := errors.Join(certErr, keyErr, certTextErr, keyTextErr); err != nil {
		return false, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return false, err
	}
	f.good = &pair
	return true, nil
}

func pemText(path string, raw []byte) ([]byte, error) {
	text, err := userfile.Text(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint.CleanLines(text), nil
}
