package operator

import (
	"verax/body/config"
	"verax/policy/visible"
)

// CommandLine is what an operator types to give verb to the body in dir.
func CommandLine(verb string, dir config.Dir) string {
	return "verax " + verb + " " + visible.ShellQuote(string(dir))
}
