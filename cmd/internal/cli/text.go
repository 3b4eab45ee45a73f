package cli

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"verax/policy/visible"
)

// Visible escapes what a terminal would obey or hide, so that s cannot forge a line.
func Visible(s string) string { return visible.Text(s) }

// PrintJSON writes v as one line of JSON. What Visible would escape is
// written as \u escapes, which leaves the value the same.
func PrintJSON(w io.Writer, v any) error {
	encoded, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return err
	}
	line := make([]byte, 0, len(encoded)+1)
	for _, r := range string(encoded) {
		if !visible.Hidden(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// IsTerminal reports whether a command's input or output is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
