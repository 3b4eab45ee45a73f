package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"verax/policy/userfile"
)

// ParseFile reads a file, and names it in an error of parse.
func ParseFile[T any](path string, parse func([]byte) (T, error)) (value T, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if value, err = parse(raw); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return value, err
}

// ReadText reads a file that a person has saved.
func ReadText(path string) ([]byte, error) { return ParseFile(path, userfile.Text) }

// CheckNamed refuses a list in the state directory that has been filled in, and would not be read.
func CheckNamed(list, setting, named string) error {
	here, err := os.Stat(list)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if there, _ := os.Stat(named); err != nil || os.SameFile(here, there) {
		return err
	}
	text, err := ReadText(list)
	if content := string(bytes.Join(bytes.Fields(text), nil)); err != nil || content == "" || content == "[]" {
		return err
	}
	return fmt.Errorf("%s is not empty, but no setting names it; set %s to it, or remove the file", list, setting)
}
