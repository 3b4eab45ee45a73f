package endpoint

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"verax/body/auth"
	"verax/body/gate"
)

var errNotBearer = errors.New(`the Authorization header is not "Bearer" and a token`)

// BearerToken gives a request's token, or nothing.
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// authenticate gives the caller, or answers 401 and gives nil.
func (e *endpoint) authenticate(w http.ResponseWriter, r *http.Request) *auth.Caller {
	token := BearerToken(r)
	if token == "" {
		if r.Header.Get("Authorization") != "" { // none at all is how discovery begins
			e.refusals.note(r.RemoteAddr, errNotBearer)
		}
		e.challenge(w, r, "", "Send a token as \"Authorization: Bearer …\".")
		return nil
	}
	caller, err := e.Tokens.Check(r.Context(), token)
	if err == nil && e.Gate.Revoked(caller.TokenID) {
		err = gate.ErrRevoked
	}
	if err != nil {
		e.refuseToken(w, r, err)
		return nil
	}
	return caller
}

func (e *endpoint) refuseToken(w http.ResponseWriter, r *http.Request, why error) {
	e.refusals.note(r.RemoteAddr, why)
	e.challenge(w, r, `error="invalid_token", `, fmt.Sprintf("The token is refused: %v.", why))
}

func (e *endpoint) challenge(w http.ResponseWriter, r *http.Request, problem, message string) {
	resource := e.resource(r)
	metadata := resource.Scheme + "://" + resource.Host + server.ProtectedResourceMetadataPath(resource.String())
	w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer %sresource_metadata=%q", problem, metadata))
	turnAway(w, http.StatusUnauthorized, message)
}

// A refusalLog says why tokens fail, at a rate at which strangers cannot fill a disk.
type refusalLog struct {
	log *slog.Logger

	mu     sync.Mutex
	since  time.Time
	logged int
}

const refusalsLoggedAMinute = 60

func (l *refusalLog) note(from string, why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > time.Minute {
		l.since, l.logged = time.Now(), 0
	}
	switch l.logged++; {
	case l.logged <= refusalsLoggedAMinute:
		l.log.Warn("token refused", "from", from, "why", why)
	case l.logged == refusalsLoggedAMinute+1:
		l.log.Warn("more tokens are refused this minute than are logged")
	}
}
