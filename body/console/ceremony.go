package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
	"github.com/go-webauthn/webauthn/webauthn"

	"verax/body/operator"
	"verax/ledger/passkey"
)

const (
	ceremonyLife  = 5 * time.Minute
	maxCeremonies = 16
	nonceBytes    = 32
)

var errStale = errors.New("that request for a passkey is used or too old; try again")

// A finish takes the authenticator's answer. A table gives it out once, which makes its challenge one-use.
type finish = action

func (s *site) ceremoniesOf(r *http.Request) *table[finish] {
	if current := sessionOf(r); current != nil {
		return current.ceremonies
	}
	return s.enrolments
}

func (s *site) awaitAnswer(r *http.Request, then finish) (path string) {
	base := "/"
	if current := sessionOf(r); current != nil {
		base = current.Base
	}
	return base + "finish/" + s.ceremoniesOf(r).put(then)
}

func (s *site) finishCeremony(w http.ResponseWriter, r *http.Request) (reply, error) {
	then, ok := s.ceremoniesOf(r).take(r.PathValue("ceremony"))
	if !ok {
		return reply{}, errStale
	}
	return then(w, r)
}

func newNonce() []byte {
	nonce := make([]byte, nonceBytes)
	rand.Read(nonce)
	return nonce
}

// A user is what go-webauthn wants to know of whoever holds the passkeys.
type user struct {
	handle      []byte
	name        string
	credentials []webauthn.Credential
}

func (u user) WebAuthnID() []byte                         { return u.handle }
func (u user) WebAuthnName() string                       { return u.name }
func (u user) WebAuthnDisplayName() string                { return u.name }
func (u user) WebAuthnCredentials() []webauthn.Credential { return u.credentials }

// checkableKeys are the kinds that package passkey can check offline.
var checkableKeys = []protocol.CredentialParameter{
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
}

func (s *site) beginEnrolment(_ http.ResponseWriter, r *http.Request) (reply, error) {
	token := r.PostFormValue("token")
	name, err := s.service.Invited(token)
	if err != nil {
		return reply{}, err
	}
	// Every body here is the same relying party. With a handle of its own, a new passkey overwrites no other.
	invited := user{handle: newNonce(), name: name}
	options, begun, err := s.party.BeginRegistration(invited, webauthn.WithCredentialParameters(checkableKeys))
	if err != nil {
		return reply{}, err
	}
	return reply{Create: &options.Response, Finish: s.awaitAnswer(r, func(w http.ResponseWriter, r *http.Request) (reply, error) {
		made, err := s.party.FinishRegistration(invited, *begun, r)
		if err != nil {
			return reply{}, fmt.Errorf("the passkey was refused: %w", err)
		}
		credential := passkey.Credential{ID: made.ID, PublicKey: made.PublicKey, Counter: made.Authenticator.SignCount, Operator: name}
		if err := s.service.Enroll(r.Context(), token, operator.Passkey{Credential: credential, RPID: hostName}); err != nil {
			return reply{}, err
		}
		return s.startSession(w, made.ID)
	})}, nil
}

// An asserted acts on an assertion that has been checked.
type asserted func(context.Context, http.ResponseWriter, passkey.Assertion) (reply, error)

// askPasskey keeps a login among the session's ceremonies.
func (s *site) askPasskey(r *http.Request, challenge []byte, then asserted) (reply, error) {
	options, check, err := s.login(challenge, then)
	if err != nil {
		return reply{}, err
	}
	return reply{Get: options, Finish: s.awaitAnswer(r, check)}, nil
}

// login has any enrolled passkey answer challenge, at this origin and with its user verified.
func (s *site) login(challenge []byte, then asserted) (*protocol.PublicKeyCredentialRequestOptions, finish, error) {
	enrolled, err := s.service.Passkeys()
	if err != nil {
		return nil, nil, err
	} else if len(enrolled) == 0 {
		return nil, nil, errors.New(`no passkey is enrolled; open the link that "verax operator enroll" prints`)
	}
	anyone := user{handle: []byte("operator")}
	for _, key := range enrolled {
		anyone.credentials = append(anyone.credentials, webauthn.Credential{ID: key.ID, PublicKey: key.PublicKey})
	}
	options, begun, err := s.party.BeginLogin(anyone, webauthn.WithChallenge(challenge))
	if err != nil {
		return nil, nil, err
	}
	return &options.Response, func(w http.ResponseWriter, r *http.Request) (reply, error) {
		answer, err := protocol.ParseCredentialRequestResponse(r)
		if err == nil {
			// The ledger knows a passkey by its id and key, and keeps no handle or backup flag to compare.
			answer.Response.UserHandle = nil
			for i := range anyone.credentials {
				anyone.credentials[i].Flags.BackupEligible = answer.Response.AuthenticatorData.Flags.HasBackupEligible()
			}
			_, err = s.party.ValidateLogin(anyone, *begun, answer)
		}
		if err != nil {
			return reply{}, fmt.Errorf("the passkey's answer was refused: %w", err)
		}
		raw := answer.Raw.AssertionResponse
		return then(r.Context(), w, passkey.Assertion{
			CredentialID: answer.RawID, AuthenticatorData: passkey.Bytes(raw.AuthenticatorData),
			ClientDataJSON: passkey.Bytes(raw.ClientDataJSON), Signature: passkey.Bytes(raw.Signature),
		})
	}, nil
}
