package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"verax/checkpoint/must"
)

// serve tells each peer who it is.
func serve(t *testing.T, path string) {
	listener, done := must.Get(Listen(path)), make(chan struct{})
	go func() {
		defer close(done)
		listener.Serve(t.Context(), func(conn net.Conn, peer Peer) { _, _ = io.WriteString(conn, peer.UID) })
	}()
	t.Cleanup(func() { <-done })
}

func TestOwnerIsAdmittedAndNamedAtAnyLengthOfPath(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("a", 200)} {
		path := filepath.Join(t.TempDir(), name, "control.sock")
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		serve(t, path)
		conn := must.Get(Dial(t.Context(), path))
		if got, want := string(must.Get(io.ReadAll(conn))), must.Get(user.Current()).Uid; got != want {
			t.Errorf("the peer is %q, want %q", got, want)
		}
		_ = conn.Close()
		for _, file := range []string{path, SecretPath(path)} {
			if mode := must.Get(os.Stat(file)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
				t.Errorf("%s has mode %o", file, mode)
			}
		}
		if _, err := Listen(path); err == nil {
			t.Error("a socket in use was replaced")
		}
	}
}

func TestStaleSocketIsAbsentAndItsSecretIsNoGoodLater(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.sock")
	if _, err := Dial(t.Context(), path); !errors.Is(err, ErrAbsent) {
		t.Errorf("with no socket: %v", err)
	}
	killed := must.Get(Listen(path))
	_ = killed.listener.Close() // leaves the file, as a kill does
	must.Get(os.Stat(path))
	if _, err := Dial(t.Context(), path); !errors.Is(err, ErrAbsent) {
		t.Errorf("with a stale socket: %v", err)
	}
	serve(t, path)
	_ = must.Get(Dial(t.Context(), path)).Close()
	for _, secret := range [][]byte{killed.secret, nil} {
		if err := os.WriteFile(SecretPath(path), secret, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Dial(t.Context(), path); !errors.Is(err, ErrSecret) {
			t.Errorf("with the secret %q: %v", secret, err)
		}
	}
}

func TestListenerThatNeverAnswersIsSilent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.sock")
	defer must.Get(Listen(path)).Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, path); !errors.Is(err, ErrSilent) {
		t.Errorf("got %v", err)
	}
}

func TestAnotherAccountIsNotTrusted(t *testing.T) {
	for _, peer := range []Peer{{}, {UID: "4000000123"}, {UID: "4000000123", LoginUID: "0"}} {
		if peer.trusted() {
			t.Errorf("%+v is trusted", peer)
		}
	}
}

func TestSharedSocketIsOpenToItsGroupAndStillAsksForTheSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.sock")
	listener, done := must.Get(ListenShared(path)), make(chan struct{})
	go func() {
		defer close(done)
		listener.Serve(t.Context(), func(net.Conn, Peer) {})
	}()
	t.Cleanup(func() { <-done })
	_ = must.Get(Dial(t.Context(), path)).Close()
	for file, want := range map[string]os.FileMode{path: 0o660, SecretPath(path): 0o640} {
		if mode := must.Get(os.Stat(file)).Mode().Perm(); mode != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o, want %o", file, mode, want)
		}
	}
	if err := os.WriteFile(SecretPath(path), []byte(strings.Repeat("0", secretLength)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Dial(t.Context(), path); !errors.Is(err, ErrSecret) {
		t.Errorf("with a wrong secret: %v", err)
	}
}
