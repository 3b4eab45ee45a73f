package bench

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
)

// entriesPerBeat is by how much a ledger grows between two beats.
const entriesPerBeat = 100

// A history is a tree's stored hashes. Every body has the same one, which saves
// the benchmark work and the watchtower none.
type history []tlog.Hash

func newHistory(b *testing.B, size int64) (h history) {
	for n := range size {
		more, err := tlog.StoredHashes(n, fmt.Append(nil, n), h)
		check(b, err)
		h = append(h, more...)
	}
	return h
}

func (h history) ReadHashes(indexes []int64) (found []tlog.Hash, _ error) {
	for _, i := range indexes {
		found = append(found, h[i])
	}
	return found, nil
}

// A body pushes as a real one does, with a key and an HTTP/1.1 connection of its own, but has no ledger.
type body struct {
	origin, url string
	key         checkpoint.PrivateKey
	client      *http.Client
	history     history
	cosigned    int64
	// checkpoint is the last that was cosigned, with the watchtower's answer.
	checkpoint []byte
	// stopsAfter is the number of beats after which it falls silent, or zero.
	stopsAfter int64
	// lastBeat is when it began to send its last heartbeat.
	lastBeat time.Time
	// failures counts its calls that were not answered in time, or with an error.
	failures int
}

func newBody(url string, roots *x509.CertPool, h history) *body {
	key := checkpoint.GenerateKey()
	return &body{origin: "verax/" + key.Public().ID().String(), url: url, key: key, history: h, client: &http.Client{
		Timeout:   period / 2,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: period, DisableCompression: true},
	}}
}

func (s *body) run(first, until time.Time) error {
	for sequence, due := int64(1), first; due.Before(until); sequence, due = sequence+1, due.Add(period) {
		time.Sleep(time.Until(due))
		if err := s.push(sequence); err != nil || sequence == s.stopsAfter {
			return err
		}
	}
	return nil
}

// push leaves a call that fails to the next beat, where a real body would try again sooner.
func (s *body) push(sequence int64) error {
	size, now := sequence*entriesPerBeat, time.Now().UnixMilli()
	root, rootErr := tlog.TreeHash(size, s.history)
	beat := checkpoint.Heartbeat{
		Origin: s.origin, Size: size, Root: root, Sequence: sequence, AtMs: now, PeriodMs: period.Milliseconds(),
		Policy: fmt.Sprintf("%x", sha256.Sum256(nil)), WatchdogSeenAtMs: now,
	}
	note, noteErr := beat.Head.Sign(s.key)
	file, fileErr := beat.Sign(s.key)
	if err := errors.Join(rootErr, noteErr, fileErr); err != nil {
		return err
	}
	if s.prove(size, note) != http.StatusOK {
		s.failures++
	}
	s.lastBeat = time.Now()
	if code, _ := s.post("/heartbeat", "application/json", file); code != http.StatusOK {
		s.failures++
	}
	return nil
}

func (s *body) prove(size int64, note []byte) int {
	request := fmt.Appendf(nil, "old %d\n", s.cosigned)
	proof, _ := tlog.ProveTree(size, s.cosigned, s.history) // None leads from the empty tree.
	for _, hash := range proof {
		request = fmt.Appendf(request, "%s\n", hash)
	}
	code, text := s.post("/add-checkpoint", "text/plain; charset=utf-8", fmt.Appendf(request, "\n%s", note))
	if code == http.StatusOK {
		s.cosigned, s.checkpoint = size, fmt.Appendf(nil, "%s%s", note, text)
	} else if held, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && held != s.cosigned {
		s.cosigned = held
		return s.prove(size, note)
	}
	return code
}

// post gives the code zero if there was no whole answer.
func (s *body) post(path, contentType string, content []byte) (code int, text string) {
	answer, err := s.client.Post(s.url+path, contentType, bytes.NewReader(content))
	if err != nil {
		return 0, ""
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	if err != nil {
		return 0, ""
	}
	return answer.StatusCode, string(data)
}
