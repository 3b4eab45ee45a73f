package auth

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"verax/checkpoint/outbound"
	"verax/policy/userfile"
)

// A keyring holds the newest key set. Checks never wait for a fetch unless
// the set in hand has failed them.
type keyring struct {
	read    func(context.Context) ([]byte, error)
	log     *slog.Logger
	gap     time.Duration // between two fetches, so that strangers cannot have the issuer flooded
	current atomic.Pointer[keySet]
	wanted  chan struct{} // flag: a check waits for a fetch
	ended   <-chan struct{}

	mu   sync.Mutex
	next chan struct{} // closed at the end of a fetch that has not begun yet; nil if nobody waits
}

// load keeps the keys in hand through an outage. A well-formed set is always
// taken, even an empty one: the issuer has withdrawn its keys.
func (k *keyring) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	source, err := k.read(ctx)
	if err != nil {
		return err
	}
	set, err := parseKeySet(source)
	if err != nil {
		return err
	}
	if !bytes.Equal(source, k.current.Load().source) {
		close(k.current.Swap(set).replaced)
	}
	if len(set.keys) == 0 {
		return fmt.Errorf("no signing key for ES256, EdDSA or RS256 (of %d bits or more)", minRSABits)
	}
	return nil
}

// verify gives the set that vouches for jwt. The issuer may have rotated its keys,
// even under the same key id, so only a fetch begun after jwt came can refuse it.
func (k *keyring) verify(ctx context.Context, jwt *compactJWT) (*keySet, error) {
	var fetched <-chan struct{}
	for {
		set := k.current.Load()
		err := set.verify(jwt)
		if err == nil {
			return set, nil
		}
		if fetched == nil {
			fetched = k.askForFetch()
		}
		select {
		case <-set.replaced:
		case <-fetched:
		case <-ctx.Done():
		case <-k.ended:
		}
		if k.current.Load() == set {
			return nil, err
		}
	}
}

func (k *keyring) askForFetch() <-chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next == nil {
		k.next = make(chan struct{})
		k.wanted <- struct{}{}
	}
	return k.next
}

// keepFresh makes every fetch after the first.
func (k *keyring) keepFresh(ctx context.Context) {
	var warned time.Time
	for ticks := time.Tick(refreshEvery); ; {
		var waiting chan struct{}
		select {
		case <-ticks:
		case <-k.wanted:
			k.mu.Lock()
			waiting, k.next = k.next, nil
			k.mu.Unlock()
		case <-ctx.Done():
			return
		}
		if err := k.load(ctx); err == nil {
			warned = time.Time{}
		} else if ctx.Err() == nil && time.Since(warned) >= refreshEvery {
			warned = time.Now()
			k.log.Warn("cannot refresh the issuer's keys", "error", err, "keysInUse", len(k.current.Load().keys))
		}
		if waiting != nil {
			close(waiting)
		}
		select {
		case <-time.After(k.gap):
		case <-ctx.Done():
		}
	}
}

func fromFile(path string) func(context.Context) ([]byte, error) {
	return func(context.Context) ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		data, err := readBounded(file)
		if err != nil {
			return nil, err
		}
		return userfile.Text(data)
	}
}

func fromURL(url string, roots *x509.CertPool) func(context.Context) ([]byte, error) {
	client := &http.Client{
		// Fetches are rare, and a kept connection that has died would cost one its whole timeout.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
		// A redirect could lead from https to http.
		CheckRedirect: outbound.NoRedirect,
	}
	return func(ctx context.Context) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, err
		}
		response, err := client.Do(request)
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			return nil, fmt.Errorf("%w; for a private CA, set VERAX_JWKS_CA_FILE", err)
		} else if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("the JWKS URL answered %s; it must answer 200, with no redirect", response.Status)
		}
		return readBounded(response.Body)
	}
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxKeySetBytes+1))
	if len(data) > maxKeySetBytes {
		return nil, fmt.Errorf("the JWKS is longer than %d bytes", maxKeySetBytes)
	}
	return data, err
}
