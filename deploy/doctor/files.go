package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body/config"
	"verax/checkpoint/socket"
	"verax/deploy"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
	"verax/policy/visible"
)

func (e *exam) checkPolicy() (found []Check) {
	rules, err := e.policy()
	if err != nil {
		return failEach(err, "correct the file that VERAX_POLICY_FILE names")
	}
	for _, warning := range rules.Warnings() {
		found = append(found, warn(warning, "correct "+e.policyFile())...)
	}
	if status, err := e.status(); err == nil && !status.State.Away() {
		if hash, err := record.SumJSON(rules.Document()); err != nil || hash != status.PolicyHash {
			found = append(found, warn(e.policyFile()+" is not the policy in force", e.command("reload"))...)
		}
	}
	return orOK(found, e.policyFile()+" is valid")
}

func (e *exam) checkPermissions() (found []Check) {
	if runtime.GOOS == "windows" {
		return warn("access lists are not checked", "review them with: icacls "+visible.ShellQuote(string(e.dir)))
	}
	state, err := os.Stat(string(e.dir))
	if err != nil {
		return unchecked("ledger")
	}
	forbid := func(bits fs.FileMode, verb, chmod string, paths ...string) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Mode()&bits != 0 {
				detail := fmt.Sprintf("%s has mode %04o, which lets other accounts %s it", path, info.Mode().Perm(), verb)
				found = append(found, fail(detail, "chmod "+chmod+" "+visible.ShellQuote(path))...)
			}
		}
	}
	s := e.settings
	secrets := []string{e.dir.IssuerKey(), e.dir.AgentToken(), e.dir.MetricsToken(), socket.SecretPath(e.dir.ControlSocket())}
	for _, role := range config.KeyRoles(&record.Keys{}) {
		secrets = append(secrets, e.dir.PrivateKey(role.Name))
	}
	if state.Mode()&0o011 != 0 { // Else nobody gets as far as the ledger.
		secrets = append(secrets, e.dir.Ledger())
	}
	forbid(0o077, "use", "go-rwx", secrets...)
	forbid(0o006, "use", "o-rwx", s.TLSKeyFile) // A group often shares a certificate's key.
	forbid(0o002, "change", "o-w", e.dir.Pause())
	if e.installed() && state.Mode()&fs.ModeSticky != 0 { // The group is the body's, and can replace nothing.
		forbid(0o007, "use", "o-rwx", e.dir.Secrets())
		forbid(0o002, "change", "o-w", string(e.dir))
	} else {
		forbid(0o077, "use", "go-rwx", e.dir.Secrets())
		forbid(0o022, "change", "go-w", string(e.dir))
	}
	forbid(0o022, "change", "go-w", e.dir.Keys(), e.dir.LocalIssuer(), e.dir.Public(),
		s.EnvFile, e.policyFile(), s.JWKSFile, s.DownstreamFile, s.WatchersFile)
	return orOK(found, "no mode lets another account read a key or change a setting")
}

func (e *exam) checkManifest() []Check {
	if !e.installed() {
		return ok("this is not an installed body, so there is no manifest")
	}
	if err := deploy.CheckManifest(e.layout); err != nil {
		return failEach(err, `find out what changed it, then run "verax install" from a release that you trust`)
	}
	return ok("the installed programs match their manifest")
}

func (e *exam) checkDisk() []Check {
	const remedy = "free some space on that disk; never delete a file in ledger/"
	path := e.dir.Ledger()
	for !exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	usage, err := vfs.Default.GetDiskUsage(path)
	if err != nil {
		return fail(path+": "+err.Error(), asOwner)
	}
	rules, err := e.policy()
	if err != nil { // The default margin stands in for that of a broken policy.
		if rules, err = policy.Parse([]byte(`{"version": 1, "default": "deny", "rules": []}`)); err != nil {
			return unchecked("policy")
		}
	}
	free, margin := usage.AvailBytes, uint64(max(rules.DiskFreeBytes(), 0))
	detail := fmt.Sprintf("%d MiB free at %s; calls get HTTP 507 below %d MiB", free>>20, path, margin>>20)
	if free < margin {
		return fail(detail, remedy)
	} else if status, _ := e.status(); status.DiskLow {
		return fail(fmt.Sprintf("the body finds its disk low, with %d MiB free, and calls get HTTP 507", free>>20), remedy)
	} else if free/2 < margin {
		return warn(detail, remedy)
	}
	return ok(detail)
}

func (e *exam) checkLedger() (found []Check) {
	keys, keysErr := e.dir.ReadKeys()
	site := ledger.At(string(e.dir))
	snapshot, err := ledger.Read(site)
	switch {
	case errors.Is(err, ledger.ErrNoLedger) && !exists(e.dir.Checkpoint()):
		return fail(err.Error(), "name the body's state directory, or make one: "+e.command("init --local"))
	case errors.Is(err, fs.ErrPermission):
		return fail(err.Error(), asOwner)
	case keysErr != nil:
		found = fail(keysErr.Error(), restoreKeys)
	}
	cure := fmt.Sprintf("see what is lost with: %s; then stop the body and run: %s", e.command("verify"), e.command("recover"))
	if err != nil {
		return append(found, failEach(err, cure)...)
	}
	defer snapshot.Close()
	genesis, err := snapshot.Genesis()
	if err == nil {
		err = snapshot.Whole()
	}
	if err != nil {
		return append(found, failEach(err, cure)...)
	}
	if keysErr == nil && keys.Public() != genesis.Keys {
		found = fail(e.dir.Keys()+" holds another ledger's keys", restoreKeys)
	}
	if err := site.Unmarked(); err != nil {
		found = append(found, fail(err.Error(), e.command("recover"))...)
	}
	return orOK(found, fmt.Sprintf(`%s holds its signed head, with %d entries; "verax verify" reads them all`, genesis.Origin, snapshot.Size()))
}

const restoreKeys = "put keys/ back from a backup, readable by the body's account"
