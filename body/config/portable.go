package config

import (
	"os"
	"path/filepath"
	"strings"
)

// PortableEnv gives the text of d's env file with each path into d made relative,
// so that a copy of d uses its own files. It also names the settings that point elsewhere.
func (d Dir) PortableEnv() (text string, outside []string, err error) {
	if text, err = readEnvFile(d.EnvFile()); err != nil {
		return "", nil, err
	}
	lines := splitLines(text)
	for i, line := range lines {
		name, typed, err := parseEnvLine(strings.TrimSpace(line))
		isPath := strings.HasSuffix(name, "_FILE") || name == "VERAX_STATE_DIR" || name == "VERAX_DOWNSTREAM" || name == "VERAX_WATCHERS"
		if err != nil || typed == "" || !isPath || !looksLikeSetting(name) {
			continue
		}
		path, _, _ := value{text: typed, base: string(d)}.stat() // it need not exist
		relative, inside := d.Holds(path)
		if name == "VERAX_STATE_DIR" {
			relative = "." // even in a directory that was moved, the copy is of this one
		} else if !inside {
			relative, outside = path, append(outside, name)
		}
		if line, err = EnvLine(name, filepath.ToSlash(relative)); err == nil && relative != "" {
			lines[i] = strings.TrimSuffix(line, "\n")
		}
	}
	return strings.Join(lines, "\n"), outside, nil
}

// Holds gives an absolute path relative to d, if it lies in d by whatever name.
func (d Dir) Holds(path string) (relative string, inside bool) {
	self, err := os.Stat(string(d))
	for parent := path; err == nil && parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil && os.SameFile(info, self) {
			relative, err = filepath.Rel(parent, path)
			return relative, err == nil
		}
	}
	return "", false
}
