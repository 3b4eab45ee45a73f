package downstream

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"verax/policy/userfile"
)

// Check says what ParseList would find wrong with an entry that is in no file yet.
func Check(spec Spec) error {
	list, err := json.Marshal([]Spec{spec})
	if err == nil {
		_, err = ParseList(list)
	}
	if mistake, ok := errors.AsType[*userfile.Mistake](err); ok {
		return fmt.Errorf("server %q%s: %s", spec.Prefix, strings.Replace(strings.TrimPrefix(mistake.Key, "[0]"), ".", ", ", 1), mistake.Problem)
	}
	return err
}

// PrefixFor gives a prefix for a server that has this name elsewhere: the name itself, if it can be one.
func PrefixFor(name string) string {
	prefix := strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !prefixShape.MatchString(string(r)) }), "-")
	if slices.Contains(reservedPrefixes, strings.ToLower(prefix)) {
		prefix += "-server"
	}
	return prefix
}
