package body

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body/auth"
	"verax/body/config"
	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/ledger"
	"verax/ledger/record"
)

// LocalTokenTTL is how long the token of a new state directory is valid.
const LocalTokenTTL = 30 * 24 * time.Hour

// LocalGrant is what an agent's first token holds, but for its audience.
func LocalGrant() auth.Grant {
	return auth.Grant{Subject: "local-agent", Scopes: []string{"verax:read", "verax:memory"}, TTL: LocalTokenTTL}
}

// MintToken signs a grant with a state's local issuer.
func MintToken(settings config.Settings, dir config.Dir, grant auth.Grant) (string, error) {
	key, err := os.ReadFile(dir.IssuerKey())
	if err != nil {
		return "", fmt.Errorf("cannot sign for the local issuer: %w", err)
	}
	grant.Audience = settings.Audiences[0]
	return auth.LocalIssuer{Name: settings.Issuer, KeyPEM: key}.Mint(grant)
}

const shippedPolicy = `{
  "version": 1,
  "default": "deny",
  "rules": [
    { "id": "memory-get", "tool": "memory.get", "requires": ["verax:read"], "text": "An agent may read its own memory." },
    { "id": "memory-put", "tool": "memory.put", "requires": ["verax:memory"], "text": "An agent may write its own memory." },
    { "id": "message-read", "tool": "message.read", "requires": ["verax:read"], "text": "An agent may read its own inbox." },
    { "id": "audit-explain", "tool": "audit.explain", "requires": ["verax:read"], "text": "An agent may ask how its calls were decided." }
  ]
}
`

const (
	secretFile = 0o600
	publicFile = 0o644
	secretDir  = fs.ModeDir | 0o700
	publicDir  = fs.ModeDir | 0o755
)

// A stateEntry is a file or directory to make.
type stateEntry struct {
	path    string
	mode    fs.FileMode
	content []byte
}

// InitLocal makes a state directory that is ready to serve on a loopback port,
// with an issuer of its own. It overwrites nothing, and if it fails it removes
// what it made.
func InitLocal(dir config.Dir, port int) (err error) {
	if port < 0 || port > 65535 {
		return fmt.Errorf("%d is not a port", port)
	}
	if dir, err = config.Locate(string(dir)); err != nil {
		return err
	}
	origin := newOrigin()
	keys := record.Keys{Record: checkpoint.GenerateKey(), Effect: checkpoint.GenerateKey(), Checkpoint: checkpoint.GenerateKey()}
	entries, settings, err := planState(dir, port, origin, keys)
	if err != nil {
		return err
	}
	if err := checkVacant(dir, append(entries, settings)); err != nil {
		return err
	}

	var made creation
	defer func() {
		if err != nil {
			made.undo()
		}
	}()
	if err := made.root(string(dir)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := made.add(entry); err != nil {
			return err
		}
	}
	// Adding public/ and the keys has shut out any other init, so this is ours to remove.
	made.entries = append(made.entries, dir.Ledger())
	if err := ledger.Create(ledger.Options{Site: ledger.At(string(dir)), Keys: keys}, origin); err != nil {
		return err
	}
	// The settings come last, so that an init that was killed cannot be served.
	return made.add(settings)
}

func planState(dir config.Dir, port int, origin string, keys record.Keys) (entries []stateEntry, settings stateEntry, err error) {
	issuer, err := auth.NewLocalIssuer()
	if err != nil {
		return nil, settings, err
	}
	bind := fmt.Sprintf("127.0.0.1:%d", port)
	audience := config.Settings{Bind: bind}.Endpoint()
	jwks, jwksErr := issuer.JWKS()
	grant := LocalGrant()
	grant.Audience = audience
	token, mintErr := issuer.Mint(grant)
	if err := errors.Join(jwksErr, mintErr); err != nil {
		return nil, settings, err
	}

	settings = stateEntry{path: dir.EnvFile(), mode: secretFile}
	for _, pair := range [][2]string{
		{"VERAX_ISSUER", issuer.Name},
		{"VERAX_AUDIENCE", audience},
		{"VERAX_BIND", bind},
		{"VERAX_STATE_DIR", string(dir)},
		{"VERAX_JWKS_FILE", dir.JWKS()},
		{"VERAX_POLICY_FILE", dir.Policy()},
		{"VERAX_DOWNSTREAM", dir.Downstream()},
		{"VERAX_WATCHERS", dir.Watchers()},
	} {
		line, err := config.EnvLine(pair[0], pair[1])
		if err != nil {
			return nil, settings, err
		}
		settings.content = append(settings.content, line...)
	}

	verifierKey := checkpoint.VerifierKey{Name: origin, Key: keys.Checkpoint.Public()}
	entries = []stateEntry{
		{dir.Keys(), secretDir, nil},
		{dir.LocalIssuer(), secretDir, nil},
		{dir.Pause(), secretDir, nil},
		{dir.Public(), publicDir, nil},
		{dir.VerifierKey(), publicFile, []byte(verifierKey.String() + "\n")},
		{dir.Policy(), secretFile, []byte(shippedPolicy)},
		{dir.Downstream(), secretFile, []byte("[]\n")},
		{dir.Watchers(), secretFile, []byte("[]\n")},
		{dir.IssuerKey(), secretFile, issuer.KeyPEM},
		{dir.JWKS(), publicFile, jwks},
		{dir.AgentToken(), secretFile, []byte(token + "\n")},
	}
	for _, role := range config.KeyRoles(&keys) {
		entries = append(entries,
			stateEntry{dir.PrivateKey(role.Name), secretFile, role.Key.PEM()},
			stateEntry{dir.PublicKey(role.Name), publicFile, role.Key.Public().PEM()})
	}
	return entries, settings, nil
}

func checkVacant(dir config.Dir, entries []stateEntry) error {
	if _, err := os.Lstat(dir.Ledger()); err == nil {
		return fmt.Errorf("%s %w; serve it, or choose another directory", dir, ledger.ErrExists)
	}
	for _, entry := range append(entries, stateEntry{path: dir.Starts()}) {
		if _, err := os.Lstat(entry.path); err == nil {
			return fmt.Errorf("%s already exists, and init overwrites nothing; choose another directory", entry.path)
		}
	}
	return nil
}

// A creation remembers what it made, so that it can remove that and no more.
type creation struct{ parents, entries []string }

// root makes dir private if it is new or empty. A directory with other things
// in it keeps its mode, since others may rely on that.
func (c *creation) root(dir string) error {
	for path := dir; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		c.parents = append(c.parents, path)
	}
	if err := os.MkdirAll(dir, secretDir.Perm()); err != nil {
		return err
	}
	for _, path := range c.parents {
		if err := durable.SyncDir(vfs.Default, filepath.Dir(path)); err != nil {
			return err
		}
	}
	others, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(others) == 0 {
		return os.Chmod(dir, secretDir.Perm())
	}
	info, err := os.Stat(dir)
	if err == nil && info.Mode()&0o022 != 0 && runtime.GOOS != "windows" {
		return fmt.Errorf("other users can write to %s, and so could replace the policy; choose a new directory", dir)
	}
	return err
}

func (c *creation) add(entry stateEntry) error {
	if entry.mode.IsDir() {
		if err := os.Mkdir(entry.path, entry.mode.Perm()); err != nil {
			return err
		}
		c.entries = append(c.entries, entry.path)
	} else {
		file, err := os.OpenFile(entry.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.mode)
		if err != nil {
			return err
		}
		c.entries = append(c.entries, entry.path)
		_, err = file.Write(entry.content)
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	// A ledger that outlived its keys could never be continued.
	return durable.SyncDir(vfs.Default, filepath.Dir(entry.path))
}

func (c *creation) undo() {
	for _, path := range slices.Backward(c.entries) {
		_ = os.RemoveAll(path)
	}
	for _, path := range c.parents {
		_ = os.Remove(path)
	}
}
