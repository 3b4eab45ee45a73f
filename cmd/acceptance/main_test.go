// Package acceptance tests the built programs from outside, as their users meet them.
package acceptance

import (
	"os"
	"testing"

	"verax/body/config"
	"verax/cmd/internal/rig"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(knockEnv); dir != "" {
		knock(config.Dir(dir))
	} else {
		rig.Main(m)
	}
}
