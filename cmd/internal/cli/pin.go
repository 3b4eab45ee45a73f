package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"verax/checkpoint"
	"verax/policy/userfile"
)

// maxTextFile is far above the size of any public key, checkpoint or token.
const maxTextFile = 256 << 10

// ReadPin reads a public key that a user gives: PEM or a verifier key, itself or as the name of a file.
func ReadPin(arg string) (checkpoint.PublicKey, error) {
	if strings.TrimSpace(arg) == "" {
		return checkpoint.PublicKey{}, errors.New("it is empty; name a key file or give the key itself")
	}
	key, notLiteral := checkpoint.ParsePublicKey([]byte(arg))
	// PEM may be a private key, which an error about a file name would repeat.
	if notLiteral == nil || strings.Contains(arg, "-----BEGIN") {
		return key, notLiteral
	}
	text, err := ReadText(arg, "a public key")
	if unopened, ok := errors.AsType[*os.PathError](err); ok && unopened.Op == "open" {
		return key, fmt.Errorf("neither a file (%w) nor a key (%w)", err, notLiteral)
	} else if err != nil {
		return key, err
	}
	if key, err = checkpoint.ParsePublicKey(text); err != nil {
		return key, fmt.Errorf("%s: %w", arg, err)
	}
	return key, nil
}

// ReadCheckpoint gives a saved checkpoint as it was signed, whatever an editor did to its lines.
func ReadCheckpoint(path string) ([]byte, error) {
	text, err := ReadText(path, "a checkpoint")
	return checkpoint.CleanLines(text), err
}

// ReadText reads a small file that a user has saved, or a pipe. what says what it should hold.
func ReadText(path, what string) ([]byte, error) { return ReadTextUpTo(maxTextFile, path, what) }

// ReadTextUpTo is ReadText with another limit.
func ReadTextUpTo(limit int64, path, what string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	} else if int64(len(raw)) > limit {
		return nil, fmt.Errorf("%s is over %d KiB, too large to be %s", path, limit>>10, what)
	}
	text, err := userfile.Text(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
