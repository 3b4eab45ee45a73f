//go:build e2e && unix

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"verax/checkpoint/must"
)

// leaveWorker serves the page's origin while the body is stopped, and registers a worker that loads pages with load.
func (d *desk) leaveWorker(load string) {
	d.t.Helper()
	d.body.Stop()
	listener, err := net.Listen("tcp", strings.Replace(d.origin, "http://localhost", "127.0.0.1", 1))
	must.Succeed(d.t, err)
	other := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/worker.js" {
			w.Header().Set("Content-Type", "text/javascript")
			fmt.Fprintf(w, `onfetch = (e) => { if (e.request.mode === "navigate") e.respondWith(%s) }`, load)
			return
		}
		fmt.Fprint(w, `<!doctype html><body><script>navigator.serviceWorker.register("/worker.js");
			navigator.serviceWorker.ready.then(() => document.body.append("in place"))</script>`)
	})}}
	other.Start()
	d.do("open", d.origin)
	d.shows("in place")
	other.Close()
	d.restart()
}

func TestAServiceWorkerLeftOnThePagesOriginIsEvicted(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	requireEvicted := func() {
		t.Helper()
		d.do("open", d.origin)
		d.do("press", "Sign in")
		d.shows(nothingWaits)
	}
	d.leaveWorker(`fetch(e.request)`)
	d.shows("left a service worker")
	requireEvicted()

	// Without credentials, the browser ignores Clear-Site-Data.
	d.leaveWorker(`fetch(e.request.url, {credentials: "omit"})`)
	d.do("press", "Sign in")
	d.shows("service worker controls this page")
	requireEvicted()
}
