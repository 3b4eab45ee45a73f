// Package outbound holds what every HTTP request to a configured URL has in common.
package outbound

import (
	"errors"
	"net/http"
	"net/url"
)

// NoRedirect, as a client's CheckRedirect, keeps a request at the URL that was configured.
func NoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// WithoutURL gives the cause of a client's error, since the URL may hold a secret.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
