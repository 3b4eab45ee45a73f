// Command dist builds a release. "make dist" runs it at the top of the checkout.
package main

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"verax/deploy/release"
)

const allTargets = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64"

func main() {
	key := flag.String("key", "", "the release key: Ed25519, in PEM")
	version := flag.String("version", "", "the version (default: from the commit)")
	targets := flag.String("targets", "", "some of: "+allTargets)
	out := flag.String("out", "dist", "the directory to make")
	flag.Parse()
	if err := run(*key, *version, strings.Fields(cmp.Or(strings.TrimSpace(*targets), allTargets)), *out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// A build holds all that the bytes of a release depend on, besides the source and Go.
type build struct {
	key     ed25519.PrivateKey
	version string
	time    time.Time
	work    string // scratch space
}

func run(keyFile, version string, targets []string, out string) (err error) {
	var b build
	if b.key, err = readKey(keyFile); err != nil {
		return err
	}
	if b.version, b.time, err = stamp(version); err != nil {
		return err
	}
	for _, target := range targets {
		if !slices.Contains(strings.Fields(allTargets), target) {
			return fmt.Errorf("TARGETS names %q, which is none of %s", target, allTargets)
		}
	}
	if _, err := os.Lstat(out); err == nil {
		return fmt.Errorf("%s exists: remove it, or name another directory in DIST", out)
	}
	if out, err = filepath.Abs(out); err != nil {
		return err
	}
	// The release appears whole or not at all, by a rename within one file system.
	if b.work, err = os.MkdirTemp(filepath.Dir(out), ".dist-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	packed := filepath.Join(b.work, "packed")
	if err := os.Mkdir(packed, 0o755); err != nil {
		return err
	}
	var names []string
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		system, arch, _ := strings.Cut(target, "/")
		made, err := b.pack(system, arch, packed)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		fmt.Println(strings.Join(made, "\n"))
		names = append(names, made...)
	}
	if err := release.Sign(b.key, packed, names...); err != nil {
		return err
	}
	return os.Rename(packed, out)
}

func readKey(path string) (ed25519.PrivateKey, error) {
	const remedy = `make one with "openssl genpkey -algorithm ed25519 -out FILE"`
	if path == "" {
		return nil, errors.New("a release must be signed: name the key in RELEASE_KEY, or " + remedy)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("RELEASE_KEY: %w", err)
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an unencrypted Ed25519 private key in PEM: %s", path, remedy)
}

// stamp gives the release's version, and the time that its files carry.
func stamp(version string) (string, time.Time, error) {
	line, err := exec.Command("git", "log", "-1", "--format=%ct").Output()
	if err != nil {
		return "", time.Time{}, fmt.Errorf("a release is built in a git checkout, and dated by its commit: %w", err)
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(string(line)), 10, 64)
	if err != nil {
		return "", time.Time{}, err
	}
	committed := time.Unix(seconds, 0).UTC()
	version = cmp.Or(strings.TrimPrefix(version, "v"), "0.0.0-dev."+committed.Format("20060102150405"))
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`).MatchString(version) {
		return "", time.Time{}, fmt.Errorf("VERSION is %q; write it as 1.2.3 or 1.2.3-rc.1", version)
	}
	return version, committed, nil
}

// pack writes one target's files into out, and names them.
func (b build) pack(system, arch, out string) ([]string, error) {
	name := fmt.Sprintf("verax_%s_%s_%s", b.version, system, arch)
	dir := filepath.Join(b.work, name)
	if err := b.compile(dir, []string{"GOOS=" + system, "GOARCH=" + arch}); err != nil {
		return nil, err
	}
	programs, err := namesIn(dir)
	if err != nil {
		return nil, err
	}
	if err := release.Sign(b.key, dir, programs...); err != nil {
		return nil, err
	}
	signed := tree{release.SumsFile: {source: filepath.Join(dir, release.SumsFile)}, release.SignatureFile: {source: filepath.Join(dir, release.SignatureFile)}}
	for _, program := range programs {
		signed[program] = file{source: filepath.Join(dir, program), program: true}
	}
	papers, err := papers()
	if err != nil {
		return nil, err
	}
	archive := tree{}
	archive.graft(name, signed)
	archive.graft(name, papers)

	if system == "windows" {
		return []string{name + ".zip"}, archive.write(filepath.Join(out, name+".zip"), b.time, writeZip)
	}
	made := []string{name + ".tar.gz"}
	if err := archive.write(filepath.Join(out, made[0]), b.time, writeTarGz); err != nil || system != "linux" {
		return made, err
	}
	deb := fmt.Sprintf("verax_%s_%s.deb", b.version, arch)
	return append(made, deb), b.deb(filepath.Join(out, deb), arch, signed, papers)
}

// compile builds the three programs into dir. No Go setting of this machine may shape them.
func (b build) compile(dir string, env []string, flags ...string) error {
	linker := fmt.Sprintf("-ldflags=-s -w -X verax/cmd/internal/cli.Version=%s %s",
		b.version, release.LinkerFlag(b.key.Public().(ed25519.PublicKey)))
	args := []string{"build", "-trimpath", "-buildvcs=false", linker, "-o", dir + string(filepath.Separator)}
	cmd := exec.Command("go", slices.Concat(args, flags, []string{"./cmd/verax..."})...)
	fixed := []string{"CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=", "GOFIPS140=off", "GOAMD64=v1", "GOARM64=v8.0"}
	return finish(cmd, append(fixed, env...)...)
}

// finish runs cmd with more variables, and shows its complaints.
func finish(cmd *exec.Cmd, env ...string) error {
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd.Args[0], err)
	}
	return nil
}

func namesIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// papers are the manual and the files for a watchtower's machine. Git lists
// them, so that no stray file in the checkout is published.
func papers() (tree, error) {
	listed, err := exec.Command("git", "ls-files", "-z", ":(glob)*.md", "LICENSE", "docs", "deploy/watchtower", "deploy/prometheus/alerts.yml").Output()
	if err != nil {
		return nil, fmt.Errorf("git ls-files: %w", err)
	}
	papers := tree{}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		papers[name] = file{source: name}
	}
	return papers, nil
}
