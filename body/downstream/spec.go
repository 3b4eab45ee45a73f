package downstream

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/jsontext"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"verax/body/downstream/confine"
	"verax/checkpoint/loopback"
	"verax/ledger/record"
	"verax/policy/userfile"
)

// A Spec is one entry of downstream.json: a command or a url.
type Spec struct {
	Prefix string `json:"prefix"`

	Command string           `json:"command,omitzero"`
	Args    []string         `json:"args,omitzero"`
	Cwd     string           `json:"cwd,omitzero"`
	Env     map[string]Value `json:"env,omitzero"`
	Trust   string           `json:"trust,omitzero"`

	URL     string           `json:"url,omitzero"`
	Headers map[string]Value `json:"headers,omitzero"`

	TimeoutMs *int64   `json:"timeoutMs,omitzero"`
	Tools     []string `json:"tools,omitzero"` // nil offers all

	// LogOutput logs what the server prints even once it has seen arguments.
	LogOutput bool `json:"-"`

	// Set by Prepare.
	dir     string // of the list
	secrets [sha256.Size]byte
	sandbox *confine.Sandbox
}

// Record gives as much of the entry as can hold no secret.
func (s *Spec) Record() record.Server {
	server := record.Server{Prefix: s.Prefix, Command: s.Command}
	if u, err := url.Parse(s.URL); err == nil {
		server.Host = u.Host
	}
	return server
}

func (s *Spec) timeout() time.Duration {
	if s.TimeoutMs == nil {
		return defaultTimeout
	}
	return time.Duration(*s.TimeoutMs) * time.Millisecond
}

// setupTimeout lets a server with quick calls still be slow to start.
func (s *Spec) setupTimeout() time.Duration { return max(s.timeout(), defaultTimeout) }

var (
	prefixShape      = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	reservedPrefixes = []string{"memory", "message", "audit", "spend", "verax"}

	// reservedHeaders belong to the transport. An idempotency key would be the
	// same for every call, and invites proxies to repeat or replay them.
	reservedHeaders = []string{
		"Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type",
		"Expect", "Host", "Idempotency-Key", "Last-Event-Id", "Trailer", "Transfer-Encoding", "Upgrade",
		"X-Idempotency-Key", sessionHeader, versionHeader,
	}
)

// ParseList reads downstream.json. Its error is a *userfile.Mistake, which
// never repeats a url or the value of a header or variable.
func ParseList(raw []byte) ([]Spec, error) {
	text, err := userfile.Text(raw)
	if err != nil {
		return nil, err
	}
	var specs []Spec
	if err := userfile.DecodeJSON(text, &specs); err != nil {
		return nil, err
	}
	taken := make(map[string]bool)
	for i, spec := range specs {
		e := entry{spec, text, jsontext.Pointer("/" + strconv.Itoa(i))}
		if err := e.check(); err != nil {
			return nil, err
		}
		if taken[spec.Prefix] {
			return nil, e.mistake("an earlier server has this prefix; give each its own", "prefix")
		}
		taken[spec.Prefix] = true
	}
	return specs, nil
}

// An entry is a Spec with its place in the file.
type entry struct {
	Spec
	text  []byte
	place jsontext.Pointer
}

func (e entry) mistake(problem string, keys ...string) error {
	place := e.place
	for _, key := range keys {
		place = place.AppendToken(key)
	}
	return userfile.At(e.text, place, "%s", problem)
}

func (e entry) check() error {
	switch {
	case !prefixShape.MatchString(e.Prefix):
		return e.mistake(`a server needs a prefix of letters, digits, "-" and "_", such as "fs"`, "prefix")
	case slices.Contains(reservedPrefixes, strings.ToLower(e.Prefix)):
		return e.mistake("this prefix is kept for the built-in tools; choose another", "prefix")
	case e.TimeoutMs != nil && (*e.TimeoutMs < 1 || *e.TimeoutMs > maxTimeout.Milliseconds()):
		return e.mistake("must be from 1 to "+strconv.FormatInt(maxTimeout.Milliseconds(), 10)+" milliseconds", "timeoutMs")
	case e.Tools != nil && len(e.Tools) == 0:
		return e.mistake("an empty list would offer no tool; name some, or leave the key out to offer all", "tools")
	case slices.Contains(e.Tools, ""):
		return e.mistake("a tool's name cannot be empty", "tools", strconv.Itoa(slices.Index(e.Tools, "")))
	case e.Trust != "" && e.Trust != SameUser:
		return e.mistake(`the only value is "same-user"`, "trust")
	case e.Command != "" && e.URL != "":
		return e.mistake(`a server has a "command" or a "url", not both`, "url")
	case e.Command != "":
		return e.checkCommand()
	case e.URL != "":
		return cmp.Or(e.checkURL(), e.checkHeaders())
	}
	return e.mistake(`a server needs a "command" or a "url"`)
}

func (e entry) checkCommand() error {
	if e.Headers != nil {
		return e.mistake(`applies only to a server with a "url"; a command takes "env"`, "headers")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(e.Env[name].written(), "\x00"):
			return e.mistake(`a variable needs a name without "=", and cannot hold a NUL character`, "env", name)
		case strings.HasPrefix(strings.ToUpper(name), "VERAX_"):
			return e.mistake("VERAX_ settings are never given to a server; remove it", "env", name)
		}
	}
	return nil
}

func (e entry) checkURL() error {
	const forCommands = `applies only to a server with a "command"; remove it`
	u, err := url.Parse(e.URL)
	switch {
	case e.Args != nil:
		return e.mistake(forCommands, "args")
	case e.Cwd != "":
		return e.mistake(forCommands, "cwd")
	case e.Env != nil:
		return e.mistake(forCommands, "env")
	case e.Trust != "":
		return e.mistake(forCommands, "trust")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return e.mistake("must be a URL such as https://tools.example.com/mcp", "url")
	case u.Scheme == "http" && !loopback.Is(u.Hostname()):
		return e.mistake("must use https, unless the host is localhost or a loopback address", "url")
	}
	for name := range e.Headers {
		if u.User != nil && strings.EqualFold(name, "Authorization") {
			return e.mistake("the url holds credentials too; keep one of the two", "headers", name)
		}
	}
	return nil
}

func (e entry) checkHeaders() error {
	seen := make(map[string]bool)
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		canonical := http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return e.mistake("is not a header name; leave out spaces and the colon", "headers", name)
		case !httpguts.ValidHeaderFieldValue(e.Headers[name].written()):
			return e.mistake("the value holds a line break or another control character; remove it", "headers", name)
		case slices.Contains(reservedHeaders, canonical):
			return e.mistake("Verax manages this header itself; remove it", "headers", name)
		case seen[canonical]:
			return e.mistake("this header is given twice; keep one", "headers", name)
		}
		seen[canonical] = true
	}
	return nil
}
