package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/joho/godotenv"
)

func readEnvFile(path string) (string, error) {
	text, err := ReadText(path)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf(`%s does not exist; "verax init --local DIR" makes a state directory with its settings`, path)
	}
	return string(text), err
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

// parseEnvFile gives godotenv a line at a time. Given the whole file, it keeps
// the last of two values in silence, and its errors quote all that follows.
func parseEnvFile(path, text string) (values map[string]value, problems []error) {
	values = map[string]value{}
	for i, line := range splitLines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		place := fmt.Sprintf("%s:%d: ", path, i+1)
		name, text, err := parseEnvLine(line)
		if old, twice := values[name]; err == nil && twice && old.text != text {
			err = fmt.Errorf("%s has another value at %skeep one", name, old.place)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s%w", place, err))
		}
		if name != "" {
			values[name] = value{text: text, base: filepath.Dir(path), place: place, unreadable: err != nil}
		}
	}
	return values, problems
}

// parseEnvLine accepts a value only if it came through as typed. godotenv
// turns "$HOME/x" into "/x" and "C:\new" into two lines.
func parseEnvLine(line string) (name, text string, err error) {
	pairs, err := godotenv.Unmarshal(line)
	for name, text = range pairs {
		break
	}
	left, typed, _ := strings.Cut(line, "=")
	if err != nil || len(pairs) != 1 || name == "" || !strings.HasSuffix(strings.TrimSpace(left), name) {
		return "", "", errors.New("expected one NAME=value on this line, with any quotation marks closed")
	}
	typed = strings.TrimSpace(typed)
	spelled := text
	if strings.IndexAny(typed, `'"`) == 0 {
		spelled = typed[:1] + text + typed[:1]
	} else if strings.Contains(" "+text, " #") {
		return name, typed, fmt.Errorf("%s: it is unclear where the comment starts; put the value in single quotes", name)
	}
	rest, same := strings.CutPrefix(typed, spelled)
	if rest = strings.TrimSpace(rest); !same || rest != "" && rest[0] != '#' {
		return name, typed, fmt.Errorf(`%s: $ and \ are not expanded; write the value out in full, in single quotes`, name)
	}
	return name, strings.TrimSpace(text), nil
}

// EnvLine spells one line of an env file, so that Load reads text back.
func EnvLine(name, text string) (string, error) {
	for _, quote := range []string{`'`, `"`, ``} {
		line := name + "=" + quote + text + quote
		if _, back, err := parseEnvLine(line); err == nil && back == text && !strings.ContainsAny(text, "\r\n") {
			return line + "\n", nil
		}
	}
	return "", fmt.Errorf("an env file cannot hold %q; choose a plainer name", text)
}
