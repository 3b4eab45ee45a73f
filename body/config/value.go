package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"verax/checkpoint"
	"verax/checkpoint/loopback"
	"verax/watcher/statedir"
)

const endpointPath = "/mcp"

var errNotURL = errors.New("not a URL such as https://example.com")

// A value is a setting as it was typed. Its methods read it as one type each.
type value struct {
	text       string
	base       string // the directory that a relative path starts from
	place      string // "file:line: ", or empty for the environment
	unreadable bool
}

func (v value) word() (string, error) {
	if strings.ContainsFunc(v.text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) || strings.ContainsRune(`"'“”‘’`, r) }) {
		return "", fmt.Errorf("%q holds a space, a quotation mark or an invisible character", v.text)
	}
	return v.text, nil
}

func listOf(parse func(value) (string, error)) func(value) ([]string, error) {
	return func(v value) (list []string, _ error) {
		for text := range strings.SplitSeq(v.text, ",") {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			item, err := parse(value{text: text})
			if err != nil {
				return nil, fmt.Errorf("%w (commas separate several)", err)
			}
			list = append(list, item)
		}
		if list == nil {
			return nil, errors.New("the list is empty")
		}
		return list, nil
	}
}

func (v value) flag() (bool, error) {
	on, err := strconv.ParseBool(v.text)
	if err != nil {
		return false, fmt.Errorf("%q is neither 1 nor 0", v.text)
	}
	return on, nil
}

func (v value) isJSON() (bool, error) {
	format := strings.ToLower(v.text)
	if format != "json" && format != "text" {
		return false, fmt.Errorf("%q is neither json nor text", v.text)
	}
	return format == "json", nil
}

func (v value) file() (string, error) {
	path, info, err := v.stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory, not a file", path)
	}
	return path, err
}

func (v value) dir() (Dir, error) {
	path, info, err := v.stat()
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a directory", path)
	}
	return Dir(path), err
}

func (v value) stat() (string, os.FileInfo, error) {
	path, err := statedir.Absolute(v.base, v.text)
	if err != nil {
		return "", nil, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s does not exist", path)
	}
	return path, info, err
}

func (v value) address() (string, error) {
	_, port, err := net.SplitHostPort(v.text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not a host and a port, such as 127.0.0.1:%d", v.text, DefaultPort)
	}
	return v.word()
}

// webURL keeps the text out of its errors, since a URL may hold a password.
func (v value) webURL() (*url.URL, error) {
	u, err := url.Parse(v.text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(v.text, " ") {
		return nil, errNotURL
	}
	if u.User != nil || u.Fragment != "" {
		return nil, errors.New("the URL must have no user name, password or #fragment")
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u, nil
}

func (v value) secureURL() (string, error) {
	u, err := v.webURL()
	if err != nil {
		return "", err
	}
	if u.Scheme != "https" && !loopback.Is(u.Hostname()) {
		return "", fmt.Errorf("%s is not loopback, so the URL must be https", u.Hostname())
	}
	return v.text, nil
}

func (v value) origin() (string, error) {
	u, err := v.webURL()
	if err != nil {
		return "", err
	}
	origin := u.Scheme + "://" + u.Host
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || strings.Contains(u.Host, "*") {
		return "", fmt.Errorf("%s: an origin has no path, query or wildcard", origin)
	}
	return origin, nil
}

func (v value) endpoint() (*url.URL, error) {
	if _, err := v.secureURL(); err != nil {
		return nil, err
	}
	u, _ := v.webURL()
	if u.RawQuery != "" {
		return nil, errors.New("the URL must have no query")
	}
	if strings.ContainsAny(u.Path, "{}* \t") {
		return nil, errors.New("the URL's path must be written out, with no {placeholder}, * or space")
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = endpointPath
	}
	return u, nil
}

func number(least, most int64) func(value) (int64, error) {
	return func(v value) (int64, error) {
		n, err := strconv.ParseInt(v.text, 10, 64)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d, with no unit or separator", v.text, least, most)
		}
		return n, nil
	}
}

func milliseconds(least, most time.Duration) func(value) (time.Duration, error) {
	return func(v value) (time.Duration, error) {
		n, err := number(least.Milliseconds(), most.Milliseconds())(v)
		return time.Duration(n) * time.Millisecond, err
	}
}

func (v value) certificates() (*x509.CertPool, error) {
	if v.text == "" {
		return nil, errors.New("name a PEM file, or leave the key out to trust the system's roots")
	}
	file, err := v.file()
	if err != nil {
		return nil, err
	}
	text, err := ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("the certificates must be PEM: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(checkpoint.CleanLines(text)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}
