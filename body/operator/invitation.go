package operator

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"verax/ledger/record"
)

const (
	invitationLife = 10 * time.Minute
	maxNameRunes   = 64
)

var errNotInvited = errors.New(`this link is used, replaced, expired or incomplete; "verax operator enroll" gives a new one`)

// An Invitation is a link that enrols one passkey.
type Invitation struct {
	Name        string `json:"name"`
	Link        string `json:"link"`
	ExpiresAtMs int64  `json:"expiresAtMs"`
}

// An invitation is kept in memory only.
type invitation struct {
	name        string
	token       record.Hash
	by          record.Actor
	expiresAtMs int64
	spent       atomic.Bool
}

// Invite makes a link for the operator of that name, or of by's name if it is empty. It replaces any earlier link.
func (s *Service) Invite(_ context.Context, by record.Actor, name string) (Invitation, error) {
	if utf8.RuneCountInString(name) > maxNameRunes || name != strings.TrimSpace(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return Invitation{}, fmt.Errorf("a name has at most %d printable characters, with no space at either end", maxNameRunes)
	}
	if name == "" {
		name = by.By
	}
	token := rand.Text()
	made := &invitation{name: name, token: record.Sum([]byte(token)), by: by, expiresAtMs: s.Ledger.Now().Add(invitationLife).UnixMilli()}
	// First, since the page is open only while there is a passkey or an invitation.
	s.invitation.Store(made)
	link, err := s.ConsoleLink(token)
	if err != nil {
		made.spent.Store(true)
		return Invitation{}, err
	}
	return Invitation{name, link, made.expiresAtMs}, nil
}

func (s *Service) liveInvitation() *invitation {
	if i := s.invitation.Load(); i != nil && !i.spent.Load() && s.Ledger.Now().UnixMilli() < i.expiresAtMs {
		return i
	}
	return nil
}

func (s *Service) invitationOf(token string) *invitation {
	given := record.Sum([]byte(token))
	if i := s.liveInvitation(); i != nil && subtle.ConstantTimeCompare(given[:], i.token[:]) == 1 {
		return i
	}
	return nil
}

// Inviting reports whether an invitation is live.
func (s *Service) Inviting() bool { return s.liveInvitation() != nil }

// Invited gives the operator's name, if token is that of the live invitation.
func (s *Service) Invited(token string) (name string, err error) {
	if i := s.invitationOf(token); i != nil {
		return i.name, nil
	}
	return "", errNotInvited
}

// Enroll spends the invitation on a passkey, which takes the invitation's name.
func (s *Service) Enroll(ctx context.Context, token string, p Passkey) error {
	// One at a time, and live until it is recorded, so that the page does not close in between.
	s.enrolling.Lock()
	defer s.enrolling.Unlock()
	i := s.invitationOf(token)
	if i == nil {
		return errNotInvited
	}
	p.Operator = i.name
	// A browser that leaves must not leave it in doubt whether the link was used.
	if err := s.Gate.Enroll(context.WithoutCancel(ctx), i.by, record.Enroll{Credential: p.Credential, RPID: p.RPID}); err != nil {
		return err
	}
	i.spent.Store(true)
	return nil
}
