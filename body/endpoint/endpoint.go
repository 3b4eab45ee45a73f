// Package endpoint is the agent's side of the body: MCP over Streamable HTTP,
// with no sessions.
//
// mcp-go answers the handshake. tools/list and tools/call are served here as raw
// JSON, because its typed forms drop unknown fields and round large numbers.
package endpoint

import (
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/mark3labs/mcp-go/server"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/gate"
)

// Options are what an endpoint is made of.
type Options struct {
	Settings config.Settings
	Version  string
	Tokens   *auth.Verifier
	Gate     *gate.Gate
	Catalog  *Catalog
	Log      *slog.Logger
	Meter    *Meter // nil if nothing is counted
}

type endpoint struct {
	Options
	handshake http.Handler
	refusals  *refusalLog
	cancels   cancels
	load      *load
}

// New gives the handler of the agents' listener.
func New(o Options) http.Handler {
	e := &endpoint{Options: o, load: newLoad(), refusals: &refusalLog{log: o.Log}}
	e.handshake = server.NewStreamableHTTPServer(
		server.NewMCPServer("verax", o.Version, server.WithToolCapabilities(false)),
		server.WithStateLess(true), server.WithDisableStreaming(true),
		server.WithDisableLocalhostProtection(true), // knowsHost also knows the public name
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))

	router := chi.NewRouter()
	// A load balancer asks by address, and learns nothing here.
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"ok":true}`+"\n")
	})
	router.Group(func(router chi.Router) {
		router.Use(e.guard)
		paths := []string{"/mcp"}
		if public := o.Settings.PublicURL; public != nil && public.Path != "" {
			// For a proxy that passes the path on. Clients differ on keeping a last slash.
			paths = append(paths, public.Path, strings.TrimSuffix(public.Path, "/"))
		}
		router.HandleFunc(server.WellKnownProtectedResourcePath, e.serveMetadata)
		for _, path := range paths {
			router.HandleFunc(path, e.serveMCP)
			router.HandleFunc(server.WellKnownProtectedResourcePath+path, e.serveMetadata)
		}
	})
	return router
}

// resource is the endpoint's URL as the client knows it. The Host has been checked.
func (e *endpoint) resource(r *http.Request) url.URL {
	if e.Settings.PublicURL != nil {
		return *e.Settings.PublicURL
	}
	resource := url.URL{Scheme: "http", Host: r.Host, Path: "/mcp"}
	if r.TLS != nil || e.Settings.TLSTerminated {
		resource.Scheme = "https"
	}
	return resource
}

// serveMetadata tells a client where tokens come from (RFC 9728).
func (e *endpoint) serveMetadata(w http.ResponseWriter, r *http.Request) {
	resource := e.resource(r)
	server.NewProtectedResourceMetadataHandler(server.ProtectedResourceMetadataConfig{
		Resource:               resource.String(),
		AuthorizationServers:   []string{e.Settings.Issuer},
		ScopesSupported:        e.Gate.Policy().Scopes(),
		BearerMethodsSupported: []string{"header"},
	}).ServeHTTP(w, r)
}
