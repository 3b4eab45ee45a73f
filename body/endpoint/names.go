package endpoint

import (
	"regexp"

	"verax/ledger/record"
)

// Clients refuse dots, and add a prefix of their own within a limit of 64.
const (
	maxListedName = 48
	hashDigits    = 12
)

var (
	// A prefix with no underscore ends at the first one, so no two such names meet.
	plainName  = regexp.MustCompile(`^[A-Za-z0-9-]+(\.[A-Za-z0-9_-]+)?$`)
	hashedName = regexp.MustCompile(`_[0-9a-f]{12}$`)
	unsafeText = regexp.MustCompile(`[^A-Za-z0-9_-]`)
)

// ListedName gives the name under which clients see prefix.tool. It depends on
// nothing else, and differs for different tools, so a name never moves.
func ListedName(name string) string {
	listed := unsafeText.ReplaceAllString(name, "_")
	if plainName.MatchString(name) && len(listed) <= maxListedName && !hashedName.MatchString(listed) {
		return listed
	}
	kept := listed[:min(len(listed), maxListedName-1-hashDigits)]
	return kept + "_" + record.Sum([]byte(name)).String()[:hashDigits]
}
