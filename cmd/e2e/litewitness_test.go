//go:build e2e && unix

package e2e

import (
	"crypto/ed25519"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// serveSSHAgent holds a new key for one client.
func serveSSHAgent(t *testing.T) (socket, fingerprint string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	must.Succeed(t, err)
	keyring := agent.NewKeyring()
	must.Succeed(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	public, err := ssh.NewPublicKey(key.Public())
	must.Succeed(t, err)

	socket = filepath.Join(rig.TempDir(t), "agent.sock")
	listener, err := net.Listen("unix", socket)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_ = agent.ServeAgent(keyring, conn) // It ends with the client.
		}
	}()
	return socket, ssh.FingerprintSHA256(public)
}

func TestAStockWitnessCosignsOurCheckpoints(t *testing.T) {
	t.Parallel()
	state := newBeatingState(t)
	db, address := filepath.Join(rig.TempDir(t), "witness.db"), rig.FreeAddress(t)
	witnessctl := func(args ...string) {
		args = append(args, "-db", db, "-origin", state.Origin())
		rig.Start(t, exec.Command(installed(t, "witnessctl"), args...)).Wait().Expect(0)
	}
	witnessctl("add-log")
	witnessctl("add-key", "-key", state.VerifierKey())
	socket, fingerprint := serveSSHAgent(t)
	witness := rig.Start(t, exec.Command(installed(t, "litewitness"),
		"-name", "witness.example", "-db", db, "-listen", address, "-ssh-agent", socket, "-key", fingerprint))
	key := witness.Await(`vkeys="?([^"\s]+)"?\n`)[1]
	witness.AwaitURL("http://" + address + "/")
	state.SetWatchers(rig.Watcher{URL: "http://" + address, Key: key})
	state.Run("verify", "--watcher-key", key).Expect(1)

	// Each head after the first takes a proof, and a body that restarts must find its place again.
	for range 2 {
		body := state.Serve()
		for range 2 {
			requireServed(state, body)
			state.AwaitCosigned()
		}
		body.Kill()
		state.Verify("--watcher-key", key)
	}
}
