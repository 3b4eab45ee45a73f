package console

import (
	_ "embed"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"verax/checkpoint/loopback"
	"verax/policy/visible"
	"verax/watcher/style"
)

const (
	// hostName is the relying party too: WebAuthn takes no address.
	hostName     = "localhost"
	maxBodyBytes = 64 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
		"base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)

//go:embed console.js
var script string

var signInPage, enrollPage = parsePage("signin.html"), parsePage("enroll.html")

// A site is the pages at one origin, with the passkey ceremonies and sessions that guard them.
type site struct {
	*pages
	host, origin string
	party        *webauthn.WebAuthn
	sessions     *table[*session]
	enrolments   *table[finish] // begun only with a live invitation
	signIns      *signIns
	mux          *http.ServeMux
}

func newSite(p *pages, port string) (_ *site, err error) {
	host := strings.TrimSuffix(net.JoinHostPort(hostName, port), ":80") // as a browser spells it
	s := &site{
		pages: p, host: host, origin: "http://" + host, mux: http.NewServeMux(),
		sessions: newTable[*session](maxSessions, sessionLife), enrolments: newTable[finish](maxCeremonies, ceremonyLife), signIns: newSignIns(),
	}
	s.party, err = webauthn.New(&webauthn.Config{
		RPID: hostName, RPDisplayName: "Verax", RPOrigins: []string{s.origin},
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			UserVerification: protocol.VerificationRequired, ResidentKey: protocol.ResidentKeyRequirementPreferred,
		},
	})

	private := p.routes()
	private.Handle("POST /approve", action(s.beginApproval))
	private.Handle("POST /resume", action(s.beginResume))
	private.Handle("POST /finish/{ceremony}", action(s.finishCeremony))
	private.Handle("POST /sign-out", action(s.signOut))

	s.mux.Handle("/", s.signedIn(private))
	s.mux.HandleFunc("GET /style.css", style.Serve)
	s.mux.HandleFunc("GET /console.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		_, _ = io.WriteString(w, script)
	})
	s.mux.HandleFunc("GET /enroll", func(w http.ResponseWriter, r *http.Request) {
		evictWorkers(w)
		s.render(w, r, enrollPage, view{Title: "Register a passkey"})
	})
	s.mux.Handle("POST /enroll", action(s.beginEnrolment))
	s.mux.Handle("POST /sign-in", action(s.beginSignIn))
	s.mux.Handle("POST /sign-in/{challenge}", action(s.finishSignIn))
	s.mux.Handle("POST /finish/{ceremony}", action(s.finishCeremony))
	return s, err
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Frame-Options", "DENY")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")

	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch name, _, _ := net.SplitHostPort(r.Host); {
	case r.Host != s.host && reads && loopback.Is(name):
		http.Redirect(w, r, s.origin+r.URL.EscapedPath(), http.StatusTemporaryRedirect)
	case r.Host != s.host:
		http.Error(w, "This page is served only as "+s.origin+".", http.StatusMisdirectedRequest)
	case involvesWorker(r):
		evictWorkers(w)
		http.Error(w, workerRefusal, http.StatusForbidden)
	case !reads && r.Header.Get("Origin") != s.origin:
		http.Error(w, "Only the page at "+s.origin+" may post here.", http.StatusForbidden)
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		s.mux.ServeHTTP(w, r)
	}
}

// A reply tells the page's script what comes next: a ceremony, another page, or a sentence.
type reply struct {
	Create *protocol.PublicKeyCredentialCreationOptions `json:"create,omitzero"`
	Get    *protocol.PublicKeyCredentialRequestOptions  `json:"get,omitzero"`
	// Finish is where the authenticator's answer is to be posted.
	Finish string `json:"finish,omitzero"`
	Go     string `json:"go,omitzero"`
	Say    string `json:"say,omitzero"`
}

// An action answers a form.
type action func(http.ResponseWriter, *http.Request) (reply, error)

func (act action) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var next reply
	err := r.ParseForm()
	if err == nil {
		next, err = act(w, r)
	}
	if err != nil {
		writeJSON(w, http.StatusBadRequest, reply{Say: "Not done: " + visible.Text(err.Error())})
		return
	}
	if next.Finish != "" {
		evictWorkers(w)
	}
	writeJSON(w, http.StatusOK, next)
}

func writeJSON(w http.ResponseWriter, status int, answer reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// go-webauthn's types are tagged for the first encoding/json.
	_ = json.MarshalWrite(w, answer, jsonv1.DefaultOptionsV1())
}
