package main

import (
	"slices"
	"strings"
	"testing"

	"verax/body/operator"
)

func TestRemoveAsksForAForgottenName(t *testing.T) {
	dir := t.TempDir()
	if _, _, err := dirAndPasskey([]string{dir}); err == nil || !strings.Contains(err.Error(), "name the passkey") {
		t.Errorf("a directory alone: %v", err)
	}
	if got, name, err := dirAndPasskey([]string{dir, dir}); got != dir || name != dir || err != nil {
		t.Errorf("a directory and a name: %q, %q, %v", got, name, err)
	}
}

func TestStatusAndApproveLeadToThePage(t *testing.T) {
	const page = "http://localhost:8788"
	if lines := new(operation).statusLines(operator.Status{Page: page}); !slices.Contains(lines, "Page     "+page) {
		t.Errorf("status: %q", lines)
	}
	if err := needsPasskey(operator.Offer{Page: page}); !strings.Contains(err.Error(), page) {
		t.Errorf("approve: %v", err)
	}
}
