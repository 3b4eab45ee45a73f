package config

import (
	"crypto/x509"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"verax/checkpoint"
	"verax/policy/userfile"
)

const maxWatchers = 16

// A Watcher is a watchtower, or any C2SP witness, that the body pushes to.
type Watcher struct {
	URL   *url.URL // may hold a password
	Key   checkpoint.VerifierKey
	Roots *x509.CertPool // nil for the system's
}

type watcherEntry struct {
	URL string  `json:"url"`
	Key string  `json:"key"`
	CA  *string `json:"ca"`
}

func (s *Settings) storeWatchers(v value) (err error) {
	if s.WatchersFile, err = v.file(); err != nil {
		return err
	}
	text, err := ReadText(s.WatchersFile)
	if err != nil {
		return err
	}
	if s.Watchers, err = parseWatchers(text, filepath.Dir(s.WatchersFile)); err != nil {
		return fmt.Errorf("%s: %w", s.WatchersFile, err)
	}
	return nil
}

// parseWatchers repeats no URL or key in its errors: either may be a secret.
func parseWatchers(text []byte, dir string) (watchers []Watcher, err error) {
	var entries []watcherEntry
	if err := userfile.DecodeJSON(text, &entries); err != nil {
		return nil, err
	}
	for i, entry := range entries {
		mistake := func(key string, err error) error {
			return userfile.At(text, jsontext.Pointer("/"+strconv.Itoa(i)).AppendToken(key), "%v", err)
		}
		if i == maxWatchers {
			return nil, mistake("url", fmt.Errorf("a body pushes to at most %d watchers", maxWatchers))
		}
		var w Watcher
		if w.URL, err = watcherURL(entry.URL); err != nil {
			return nil, mistake("url", err)
		}
		if slices.ContainsFunc(watchers, func(earlier Watcher) bool { return earlier.URL.String() == w.URL.String() }) {
			return nil, mistake("url", errors.New("an earlier watcher has this URL; keep one"))
		}
		if w.Key, err = watcherKey(entry.Key); err != nil {
			return nil, mistake("key", err)
		}
		if entry.CA != nil {
			if w.URL.Scheme != "https" {
				return nil, mistake("ca", errors.New("applies only to an https URL; change the URL, or remove it"))
			}
			if w.Roots, err = (value{text: strings.TrimSpace(*entry.CA), base: dir}).certificates(); err != nil {
				return nil, mistake("ca", err)
			}
		}
		watchers = append(watchers, w)
	}
	return watchers, nil
}

func watcherURL(text string) (*url.URL, error) {
	text, err := value{text: strings.TrimSpace(text)}.word()
	if err != nil {
		return nil, errors.New("the URL holds a space, a quotation mark or an invisible character")
	}
	typed, err := url.Parse(text)
	if err != nil {
		return nil, errNotURL
	}
	user := typed.User
	typed.User = nil
	if typed.RawQuery != "" || typed.Fragment != "" {
		return nil, errors.New("the URL must have no ?query or #fragment")
	}
	bare := value{text: strings.TrimRight(typed.String(), "/")}
	if _, err := bare.secureURL(); err != nil {
		return nil, err
	}
	u, _ := bare.webURL()
	if call := path.Base(u.Path); call == "heartbeat" || call == "add-checkpoint" {
		return nil, fmt.Errorf("the body adds /%s itself; leave it out", call)
	}
	u.User = user
	return u, nil
}

func watcherKey(text string) (checkpoint.VerifierKey, error) {
	const wanted = "give the line in the watcher's watchtower.vkey, of the form name+hash+key"
	key, err := checkpoint.ParseVerifierKey(strings.TrimSpace(text))
	switch {
	case err != nil:
		return key, errors.New("not a whole verifier key; " + wanted)
	case !key.Cosigner:
		return key, errors.New("this is the key of a body or a log, not of a cosigner; " + wanted)
	}
	return key, nil
}
