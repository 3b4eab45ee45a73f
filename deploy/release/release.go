// Package release signs and checks the programs of a release.
//
// A release carries SHA256SUMS, in the format of sha256sum, and SHA256SUMS.sig,
// the 64 bytes of an Ed25519 signature over that file. Both lie beside the
// programs, so that openssl and sha256sum can make the same check as Verify.
package release

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The files that a release carries beside its programs.
const (
	SumsFile      = "SHA256SUMS"
	SignatureFile = SumsFile + ".sig"
)

// ErrUnsigned means that the running program is no release: it was built with no key.
// A release whose signature is missing or wrong gives another error.
var ErrUnsigned = errors.New("this program was built from source, and is not a signed release")

// publicKey is the release key in base64. The linker sets it in a release.
var publicKey string

// Verify checks the named files in programDir against the list that the release
// key signed. A name is a file's whole name, with ".exe" on Windows.
func Verify(programDir string, names ...string) error {
	if publicKey == "" {
		return ErrUnsigned
	}
	key, err := base64.StdEncoding.DecodeString(publicKey)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return errors.New("the release key in this program is damaged: fetch the release again")
	}
	if err := verify(key, programDir, names); err != nil {
		return fmt.Errorf("checking the release: %w; unpack the whole release again", err)
	}
	return nil
}

func verify(key ed25519.PublicKey, dir string, names []string) error {
	sums, err := os.ReadFile(filepath.Join(dir, SumsFile))
	if err != nil {
		return err
	}
	signature, err := os.ReadFile(filepath.Join(dir, SignatureFile))
	if err != nil {
		return err
	}
	if !ed25519.Verify(key, sums, signature) {
		return fmt.Errorf("%s is not signed by the release key", filepath.Join(dir, SumsFile))
	}
	return Match(sums, "signed", dir, names)
}

// Sign writes into dir the list of the named files' digests, and its signature.
func Sign(key ed25519.PrivateKey, dir string, names ...string) error {
	const public fs.FileMode = 0o644
	var sums []byte
	for _, name := range slices.Sorted(slices.Values(names)) {
		digest, err := CopyAndHash(io.Discard, filepath.Join(dir, name))
		if err != nil {
			return err
		}
		sums = append(sums, Line(digest, name)...)
	}
	if err := os.WriteFile(filepath.Join(dir, SumsFile), sums, public); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, SignatureFile), ed25519.Sign(key, sums), public)
}

// LinkerFlag builds key into a program, as the one that Verify trusts.
func LinkerFlag(key ed25519.PublicKey) string {
	return "-X verax/deploy/release.publicKey=" + base64.StdEncoding.EncodeToString(key)
}

// Line is one line of a list of digests, as sha256sum prints it.
func Line(digest, name string) string { return digest + "  " + name + "\n" }

// CopyAndHash reads the file once, so that the digest is of the very bytes that it wrote.
func CopyAndHash(to io.Writer, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, hash), file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Match names each of the files in dir whose digest is not in sums. how says what the listed files were, as "signed".
func Match(sums []byte, how, dir string, names []string) (problems error) {
	lines := slices.Collect(strings.Lines(string(sums)))
	for _, name := range names {
		path := filepath.Join(dir, name)
		digest, err := CopyAndHash(io.Discard, path)
		if err == nil && !slices.Contains(lines, Line(digest, name)) {
			err = fmt.Errorf("%s is not the file that was %s", path, how)
		}
		problems = errors.Join(problems, err)
	}
	return problems
}
