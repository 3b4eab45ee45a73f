package operator

import (
	"regexp"
	"runtime"
	"strings"

	"verax/body/config"
)

// CommandLine is what an operator types to give verb to the body in dir.
func CommandLine(verb string, dir config.Dir) string {
	return "verax " + verb + " " + ShellWord(string(dir))
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellWord quotes word for a POSIX shell, or on Windows for PowerShell.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	escape := strings.NewReplacer(`'`, `'\''`)
	if runtime.GOOS == "windows" {
		// PowerShell ends a string at curly quotes too.
		escape = strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")
	}
	return "'" + escape.Replace(word) + "'"
}
