package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"verax/checkpoint/loopback"
)

// Settings are what a body needs before it listens. Paths are absolute, and
// existed when they were loaded.
type Settings struct {
	EnvFile           string // that they were read from, if any
	Issuer            string
	Audiences         []string
	JWKSURL, JWKSFile string         // exactly one is set
	JWKSRoots         *x509.CertPool // nil for the system's
	StateDir          Dir
	PolicyFile        string
	DownstreamFile    string // empty for no downstream servers
	WatchersFile      string // empty for no remote watchers
	Watchers          []Watcher

	Bind                    string // host:port
	TLSTerminated           bool
	TLSCertFile, TLSKeyFile string   // both or neither
	AllowedOrigins          []string // spelled as a browser sends them
	PublicURL               *url.URL // of the MCP endpoint; nil if unset

	HeartbeatEvery   time.Duration
	HoldWait         time.Duration
	HoldWebhook      string // empty for none
	MemoryQuotaBytes int64

	OperatorBind   string // empty for the default; see OperatorPort
	MetricsBind    string // empty for no metrics
	LogJSON        bool
	LogChildOutput bool // even once a child has seen arguments

	// Warnings name what was set but has no effect. Show them to the user.
	Warnings []string
}

// DefaultPort is where a body listens unless VERAX_BIND says otherwise.
const DefaultPort = 8787

type setting struct {
	name     string
	required bool
	store    func(value) error
}

func (s *Settings) table() []setting {
	const required, optional = true, false
	return []setting{
		{"VERAX_ISSUER", required, into(&s.Issuer, value.word)},
		{"VERAX_AUDIENCE", required, into(&s.Audiences, listOf(value.word))},
		{"VERAX_JWKS_URL", optional, into(&s.JWKSURL, value.secureURL)},
		{"VERAX_JWKS_FILE", optional, into(&s.JWKSFile, value.file)},
		{"VERAX_JWKS_CA_FILE", optional, into(&s.JWKSRoots, value.certificates)},
		{"VERAX_STATE_DIR", required, into(&s.StateDir, value.dir)},
		{"VERAX_POLICY_FILE", required, into(&s.PolicyFile, value.file)},
		{"VERAX_DOWNSTREAM", optional, into(&s.DownstreamFile, value.file)},
		{"VERAX_WATCHERS", optional, s.storeWatchers},
		{"VERAX_BIND", optional, into(&s.Bind, value.address)},
		{"VERAX_TLS_TERMINATED", optional, into(&s.TLSTerminated, value.flag)},
		{"VERAX_TLS_CERT_FILE", optional, into(&s.TLSCertFile, value.file)},
		{"VERAX_TLS_KEY_FILE", optional, into(&s.TLSKeyFile, value.file)},
		{"VERAX_ALLOWED_ORIGINS", optional, into(&s.AllowedOrigins, listOf(value.origin))},
		{"VERAX_PUBLIC_URL", optional, into(&s.PublicURL, value.endpoint)},
		{"VERAX_HEARTBEAT_EVERY_MS", optional, into(&s.HeartbeatEvery, milliseconds(time.Second, time.Hour))},
		{"VERAX_HOLD_WAIT_MS", optional, into(&s.HoldWait, milliseconds(0, time.Hour))},
		{"VERAX_HOLD_WEBHOOK", optional, into(&s.HoldWebhook, value.secureURL)},
		{"VERAX_MEMORY_QUOTA_BYTES", optional, into(&s.MemoryQuotaBytes, number(1, 1<<40))},
		{"VERAX_OPERATOR_BIND", optional, into(&s.OperatorBind, value.localhostAddress)},
		{"VERAX_METRICS_BIND", optional, into(&s.MetricsBind, value.address)},
		{"VERAX_LOG_FORMAT", optional, into(&s.LogJSON, value.isJSON)},
		{"VERAX_LOG_CHILD_OUTPUT", optional, into(&s.LogChildOutput, value.flag)},
	}
}

func into[T any](field *T, parse func(value) (T, error)) func(value) error {
	return func(v value) (err error) {
		*field, err = parse(v)
		return err
	}
}

// Load reads the settings from environ, as os.Environ gives it, and from
// envFile unless that is empty. The environment wins, and an empty value is no
// value. The error joins one line for each missing or bad setting; the settings
// are then those that could be made out, fit for a diagnosis and nothing else.
func Load(environ []string, envFile string) (Settings, error) {
	s := Settings{
		EnvFile: envFile,
		Bind:    fmt.Sprintf("127.0.0.1:%d", DefaultPort), HeartbeatEvery: 10 * time.Second,
		HoldWait: 45 * time.Second, MemoryQuotaBytes: 1 << 20,
	}
	var text string
	var unread error
	if envFile != "" {
		text, unread = readEnvFile(envFile)
	}
	values, problems := parseEnvFile(envFile, text)
	problems = append(problems, s.checkNames(values)...)
	s.overlay(values, environ)

	given := func(name string) bool { return values[name].text != "" }
	var missing []string
	for _, row := range s.table() {
		switch v := values[row.name]; {
		case v.unreadable: // reported with its line already
		case given(row.name):
			if err := row.store(v); err != nil {
				problems = append(problems, fmt.Errorf("%s%s: %w", v.place, row.name, err))
			}
		case row.required:
			missing = append(missing, row.name)
		}
	}
	if !given("VERAX_JWKS_URL") && !given("VERAX_JWKS_FILE") {
		missing = append(missing, "VERAX_JWKS_URL or VERAX_JWKS_FILE")
	}
	problems = append(problems, s.conflicts(given)...)
	if place := values["VERAX_STATE_DIR"].place; place != "" && s.StateDir != "" && Dir(filepath.Dir(envFile)).isCopyOf(s.StateDir) {
		problems = append(problems, fmt.Errorf("%sVERAX_STATE_DIR is %s, but this file lies beside another ledger; "+
			"if the directory was copied or moved, correct every path in the file", place, s.StateDir))
	}
	if len(missing) > 0 {
		problems = append(problems,
			fmt.Errorf("missing settings: %s", strings.Join(missing, ", ")),
			errors.New(`"verax init --local DIR" writes them; then run "verax serve --env-file DIR/verax.env"`))
	}
	return s, cmp.Or(unread, errors.Join(problems...))
}

func (s *Settings) known(name string) bool {
	return slices.ContainsFunc(s.table(), func(row setting) bool { return row.name == name })
}

func looksLikeSetting(name string) bool { return strings.HasPrefix(strings.ToUpper(name), "VERAX_") }

func (s *Settings) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *Settings) checkNames(fromFile map[string]value) (problems []error) {
	for _, name := range slices.Sorted(maps.Keys(fromFile)) {
		switch place := fromFile[name].place; {
		case s.known(name):
		case looksLikeSetting(name):
			problems = append(problems, fmt.Errorf("%s%s is not a setting; correct or remove it", place, name))
		default:
			s.warn("%s%s is not a setting and has no effect", place, name)
		}
	}
	return problems
}

// overlay only warns of an unknown name: the environment is shared with
// programs and scripts that may have a use for it.
func (s *Settings) overlay(values map[string]value, environ []string) {
	for _, pair := range environ {
		name, text, _ := strings.Cut(pair, "=")
		text = strings.TrimSpace(text)
		if text == "" || !looksLikeSetting(name) {
			continue
		}
		if !s.known(name) {
			s.warn("%s in the environment is not a setting and has no effect", name)
			continue
		}
		if old := values[name]; old.text != "" && old.text != text {
			s.warn("%s%s is overridden by the environment", old.place, name)
		}
		values[name] = value{text: text, base: "."}
	}
}

func (s *Settings) conflicts(given func(name string) bool) (problems []error) {
	if given("VERAX_JWKS_URL") && given("VERAX_JWKS_FILE") {
		problems = append(problems, errors.New("VERAX_JWKS_URL and VERAX_JWKS_FILE are both set; keep one"))
	}
	cert, key := given("VERAX_TLS_CERT_FILE"), given("VERAX_TLS_KEY_FILE")
	if cert != key {
		problems = append(problems, errors.New("VERAX_TLS_CERT_FILE and VERAX_TLS_KEY_FILE go together; set both"))
	}
	for _, bind := range []struct{ name, address string }{{"VERAX_BIND", s.Bind}, {"VERAX_METRICS_BIND", s.MetricsBind}} {
		if host, _, err := net.SplitHostPort(bind.address); err == nil && !loopback.Is(host) && !cert && !key && !s.TLSTerminated {
			problems = append(problems, fmt.Errorf("%s: %s is not loopback, so tokens would travel in clear; "+
				"set VERAX_TLS_CERT_FILE and VERAX_TLS_KEY_FILE, or VERAX_TLS_TERMINATED=1 behind a TLS proxy", bind.name, bind.address))
		}
	}
	if given("VERAX_METRICS_BIND") && s.MetricsBind == s.Bind && !strings.HasSuffix(s.Bind, ":0") {
		problems = append(problems, errors.New("VERAX_METRICS_BIND is the agents' address; give metrics a port of their own"))
	}
	if port := portOf(s.OperatorBind); port != 0 && (port == portOf(s.Bind) || port == portOf(s.MetricsBind)) {
		problems = append(problems, errors.New("VERAX_OPERATOR_BIND has the port of the agents or of metrics; give the operator's page its own"))
	}
	if given("VERAX_JWKS_CA_FILE") && !strings.HasPrefix(strings.ToLower(s.JWKSURL), "https:") {
		problems = append(problems, errors.New("VERAX_JWKS_CA_FILE is for an https VERAX_JWKS_URL, and there is none"))
	}
	return problems
}

// Endpoint is the URL that an agent connects to.
func (s Settings) Endpoint() string {
	if s.PublicURL != nil {
		return s.PublicURL.String()
	}
	endpoint := url.URL{Scheme: "http", Host: s.Bind, Path: endpointPath}
	if s.TLSCertFile != "" {
		endpoint.Scheme = "https"
	}
	if host := endpoint.Hostname(); host == "" || net.ParseIP(host).IsUnspecified() {
		endpoint.Host = net.JoinHostPort("localhost", endpoint.Port())
	}
	return endpoint.String()
}
