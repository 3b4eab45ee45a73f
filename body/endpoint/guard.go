package endpoint

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"verax/checkpoint/loopback"
)

// guard keeps out web pages that a browser was tricked into sending here.
func (e *endpoint) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e.Meter != nil {
			w = &meteredWriter{ResponseWriter: w, meter: e.Meter}
		}
		if !e.knowsHost(r) {
			turnAway(w, http.StatusForbidden, "This Host is not the gateway's. If it should be, set VERAX_PUBLIC_URL.")
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" {
			if !e.knowsOrigin(r, origin) {
				turnAway(w, http.StatusForbidden, "This Origin may not call the gateway. If it should, add it to VERAX_ALLOWED_ORIGINS.")
				return
			}
			if allowCORS(w, r, origin); r.Method == http.MethodOptions {
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func (e *endpoint) knowsHost(r *http.Request) bool {
	host := hostOf(r.Host)
	if loopback.Is(host) {
		return true
	}
	if public := e.Settings.PublicURL; public != nil && strings.EqualFold(host, public.Hostname()) {
		return true
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return host != "" && (strings.EqualFold(host, hostOf(e.Settings.Bind)) || (local != nil && host == hostOf(local.String())))
}

// knowsOrigin takes the public URL for the gateway's own too, as a proxy may rewrite the Host.
func (e *endpoint) knowsOrigin(r *http.Request, origin string) bool {
	if public := e.Settings.PublicURL; public != nil && origin == public.Scheme+"://"+public.Host {
		return true
	}
	return origin == "http://"+r.Host || origin == "https://"+r.Host || slices.Contains(e.Settings.AllowedOrigins, origin)
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

func allowCORS(w http.ResponseWriter, r *http.Request, origin string) {
	header := w.Header()
	header.Set("Vary", "Origin")
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	if asked := r.Header.Get("Access-Control-Request-Headers"); asked != "" {
		header.Set("Access-Control-Allow-Headers", asked)
	}
}
