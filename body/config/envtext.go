package config

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// An EnvText is an env file that can be changed without losing its comments. The zero value is empty.
type EnvText struct{ lines []string }

// ReadEnvText checks the lines and their names, but not the values.
func ReadEnvText(path string) (*EnvText, error) {
	text, err := readEnvFile(path)
	if err != nil {
		return nil, err
	}
	values, problems := parseEnvFile(path, text)
	problems = append(problems, new(Settings).checkNames(values)...)
	return &EnvText{splitLines(strings.TrimRight(text, "\r\n"))}, errors.Join(problems...)
}

// Get gives a setting as it is written, or "".
func (e *EnvText) Get(name string) string {
	values, _ := parseEnvFile("", string(e.Bytes()))
	return values[name].text
}

// Set replaces the lines of a setting, or adds one.
func (e *EnvText) Set(name, text string) error {
	line, err := EnvLine(name, text)
	if err != nil {
		return err
	}
	line = strings.TrimSuffix(line, "\n")
	found := false
	for i, old := range e.lines {
		if named, _, _ := parseEnvLine(strings.TrimSpace(old)); named == name {
			e.lines[i], found = line, true
		}
	}
	if !found {
		e.lines = append(e.lines, line)
	}
	return nil
}

// Environ gives the settings as os.Environ would.
func (e *EnvText) Environ() (pairs []string) {
	values, _ := parseEnvFile("", string(e.Bytes()))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+"="+values[name].text)
	}
	return pairs
}

// Bytes gives the file's content.
func (e *EnvText) Bytes() []byte { return []byte(strings.Join(e.lines, "\n") + "\n") }
