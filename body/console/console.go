package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"verax/body/operator"
)

// lookEvery is how soon an expired invitation, the last passkey's removal or a port that has come free is noticed.
const lookEvery = 2 * time.Second

// A Console listens only while there is a passkey or an invitation to register one.
type Console struct {
	pages *pages

	mu sync.Mutex
	// port is kept once it is chosen, so that the origin stays the same.
	port    string
	server  *http.Server // nil while closed
	origin  string
	stopped bool
}

// New makes a closed console for a port of localhost; 0 asks for a free one.
func New(service *operator.Service, port int, log *slog.Logger) *Console {
	return &Console{pages: &pages{service: service, log: log}, port: strconv.Itoa(port)}
}

// Link opens the listener if need be, and gives the address at which token registers a passkey.
// The token is in the fragment, which a browser puts in no request and no Referer.
func (c *Console) Link(token string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.open(); err != nil {
		return "", err
	}
	return c.origin + "/enroll#" + token, nil
}

// Run opens and closes the listener as passkeys come and go, until ctx ends.
func (c *Console) Run(ctx context.Context) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stopped = true
		c.close()
	}()
	for failing := false; ctx.Err() == nil; {
		err := c.adjust()
		if err != nil && !failing {
			c.pages.log.Error("the operator's page is not served", "err", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(lookEvery):
		}
	}
}

func (c *Console) adjust() error {
	// Look under the lock, so that the invitation behind any link that has been given is seen.
	c.mu.Lock()
	defer c.mu.Unlock()
	// In this order, an invitation that turns into a passkey meanwhile is seen as one of them.
	inviting := c.pages.service.Inviting()
	enrolled, err := c.pages.service.Passkeys()
	if err != nil {
		return err
	}
	if inviting || len(enrolled) > 0 {
		return c.open()
	}
	c.close()
	return nil
}

func (c *Console) open() error {
	if c.stopped {
		return errors.New("the body is stopping")
	} else if c.server != nil {
		return nil
	}
	listeners, port, err := listenOnLocalhost(c.port)
	if err != nil {
		return fmt.Errorf("%w: free the port, or set VERAX_OPERATOR_BIND to another", err)
	}
	site, err := newSite(c.pages, port)
	if err != nil {
		for _, listener := range listeners {
			_ = listener.Close()
		}
		return err
	}
	log := c.pages.log
	server := &http.Server{
		Handler: site, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	for _, listener := range listeners {
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("the operator's page is no longer served", "err", err)
			}
		}()
	}
	c.server, c.port, c.origin = server, port, site.origin
	c.pages.service.SetPage(c.origin)
	log.Info("serving the operator's page", "at", c.origin)
	return nil
}

// close waits for requests under way, since they read the ledger, which closes later.
func (c *Console) close() {
	if c.server == nil {
		return
	}
	c.pages.service.SetPage("")
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx)
	_ = c.server.Close()
	c.server = nil
}

// listenOnLocalhost takes the port at both addresses that localhost can mean.
// Whoever held the other one would have the page's origin.
func listenOnLocalhost(port string) (_ []net.Listener, taken string, _ error) {
	for tries := 1; ; tries++ {
		v4, err := net.Listen("tcp4", "127.0.0.1:"+port)
		if err != nil {
			return nil, "", err
		}
		_, taken, _ = net.SplitHostPort(v4.Addr().String())
		v6, err := net.Listen("tcp6", "[::1]:"+taken)
		if err == nil {
			return []net.Listener{v4, v6}, taken, nil
		} else if !hasIPv6() {
			return []net.Listener{v4}, taken, nil
		}
		if _ = v4.Close(); port != "0" || tries == 8 {
			return nil, "", err
		}
	}
}

func hasIPv6() bool {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err == nil {
		_ = probe.Close()
	}
	return err == nil
}
