package visible

import (
	"regexp"
	"runtime"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellQuote quotes word for a POSIX shell, or on Windows for PowerShell.
func ShellQuote(word string) string {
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

// ShellWord is word as it can be printed, and pasted into a shell.
func ShellWord(word string) string { return Text(ShellQuote(word)) }
