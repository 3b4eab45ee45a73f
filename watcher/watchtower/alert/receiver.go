package alert

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"verax/checkpoint/outbound"
)

const postTimeout = 10 * time.Second

// A receiver takes JSON at a URL, of which all but the host may be secret.
type receiver struct {
	url    string
	client *http.Client
	health health
}

// newReceiver adds path to the address, unless that ends with it.
func newReceiver(name, address, path string, log *slog.Logger) (*receiver, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil, fmt.Errorf("the address of %s is not a URL: want http://HOST:PORT/… or https://HOST/…", name)
	}
	if path != "" {
		u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), path)+path, ""
	}
	return &receiver{
		url: u.String(),
		client: &http.Client{
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: couriers, IdleConnTimeout: time.Minute},
			Timeout:       postTimeout,
			CheckRedirect: outbound.NoRedirect,
		},
		health: health{log: log, subject: name + " at " + u.Host},
	}, nil
}

// post reports whether the receiver took the document.
func (r *receiver) post(ctx context.Context, document []byte) bool {
	return r.health.note(ctx, outbound.WithoutURL(r.try(ctx, document)))
}

func (r *receiver) try(ctx context.Context, document []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(document))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
